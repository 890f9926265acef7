"""What `run` costs a program that launches many kernels, and what recording a large buffer costs. Both on PoCL."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import median
from subprocess import DEVNULL, PIPE, Popen

from harness import KERNELS, OCLDBG, POCL, Command, Row, compile_host, medians, peak_memory, run


def turn(process: Popen[bytes]) -> float:
    """The seconds that a host takes for 1,000 launches."""
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return float(process.stdout.readline())


def in_turns(commands: Sequence[Command], work: Path, env: Mapping[str, str], order: Random) -> list[float]:
    """Each host's time for 100,000 launches. A machine's speed drifts within seconds, so their turns are short."""
    with ExitStack() as stack:
        hosts = [
            stack.enter_context(
                Popen(command, 0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd=work, env=os.environ | env)
            )
            for command in commands
        ]
        # The first turn builds the kernel, and records a launch.
        for host in hosts:
            turn(host)
        turns = [{host: turn(host) for host in order.sample(hosts, len(hosts))} for _ in range(50)]
        for host in hosts:
            host.communicate()
            if host.returncode:
                raise SystemExit(f"{host.args!r} ended with {host.returncode}")
    return [100 * median(times[host] for times in turns) for host in hosts]


def launches(work: Path, host: Path, env: Mapping[str, str]) -> Iterator[Row]:
    # On one core the loop is not at the scheduler's mercy, and whatever ocldbg does meanwhile is counted.
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    plain: Command = [*core, host, "many"]
    under: Command = [*core, OCLDBG, "run", "-o", "watched", "--", host, "many"]
    counting: Command = [*core, OCLDBG, "run", "-o", "counted", "--record", "increment", "--", host, "many"]
    order = Random(1)
    # One process is some 4% faster or slower than the next, so each round has new ones.
    rounds = [in_turns([under, counting, plain, plain], work, env, order) for _ in range(51)]
    without = median(times[3] for times in rounds)
    ours, counted, again = (without * median(times[side] / times[3] for times in rounds) for side in range(3))
    yield Row("100,000 launches under `run`", ours, "without ocldbg", without, 1.03)
    yield Row("The same, counted for `--record`", counted, "without ocldbg", without, 1.03)
    yield Row("The same without ocldbg, as a measure of the noise", again, "without ocldbg", without)


def measure(work: Path) -> Iterator[Row]:
    host = compile_host("launches", work)
    shutil.copy(KERNELS / "arguments.cl", work)
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache")}

    yield from launches(work, host, env)

    def timed(command: Command) -> None:
        run(command, work, env)
        shutil.rmtree(work / "ocldbg-out", ignore_errors=True)
        (work / "copy.bin").unlink(missing_ok=True)

    record: Command = [OCLDBG, "run", "--record", "increment", "--", host, "large"]
    recorded, watched, copied, bare = medians(
        5,
        lambda: timed(record),
        lambda: timed([OCLDBG, "run", "--", host, "large"]),
        lambda: timed([host, "large", "copy.bin"]),
        lambda: timed([host, "large"]),
    )
    yield Row("Recording 1 GB, before and after", recorded - watched, "reading it back to a file", copied - bare, 2)
    added = peak_memory(record, work, env) - peak_memory([host, "large"], work, env)
    yield Row("Memory that recording adds", added, "the allowance", 200, 1, "MB")
