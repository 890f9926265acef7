"""What `run` costs a program that launches many kernels, and what recording a large buffer costs. Both on PoCL."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import KERNELS, OCLDBG, POCL, Command, Row, compile_host, medians, peak_memory, run


def measure(work: Path) -> Iterator[Row]:
    host = compile_host("launches", work)
    shutil.copy(KERNELS / "arguments.cl", work)
    # With no cache to find it in, the program is built in every run, as it is under ocldbg.
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache"), "POCL_KERNEL_CACHE": "0"}

    # The host times its own loop, so the build is left out. On one core the loop is not at the scheduler's mercy.
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    plain: Command = [*core, host, "many"]
    under: Command = [*core, OCLDBG, "run"]
    counting: Command = [*under, "--record", "increment", "--", host, "many"]
    loops: list[Command] = [[*under, "--", host, "many"], counting, plain, plain]
    samples = [[min(map(float, run(command, work, env).split())) for command in loops] for _ in range(10)]
    # Single loops vary by far more than the target, and only ever upwards, so each side gives its fastest.
    ours, counted, without, again = (min(column) for column in zip(*samples, strict=True))
    yield Row("100,000 launches under `run`", ours, "without ocldbg", without, 1.03)
    yield Row("The same, counted for `--record`", counted, "without ocldbg", without, 1.03)
    yield Row("The same without ocldbg, as a measure of the noise", again, "without ocldbg", without)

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
