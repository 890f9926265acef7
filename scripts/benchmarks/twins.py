"""What the twins of `run` cost a program that builds: its time on AMD, and our own CPU time on Intel's runtime."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import DARKTABLE, INTEL, OCLDBG, WITH_AMD, Row, compile_host, medians, run

PROGRAMS = ["atrous.cl", "bilateral.cl", "demosaic_ppg.cl", "gaussian.cl", "nlmeans.cl", "sharpen.cl"]
HEADERS = 50_000


def own_cpu(work: Path, builds: int, sources: Path) -> float:
    """The CPU time of ocldbg's own process, without its workers, while a program builds so many different variants."""
    command: list[str | Path] = [OCLDBG, "run", "--debuggable", "--source-dir", sources, "--", "./twins", "many"]
    env = {**os.environ, **INTEL, "BUILDS": str(builds), "VARIANTS": str(builds)}
    with subprocess.Popen(command, cwd=work, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        # It is left a zombie, whose times can still be read apart from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        if b"the context is gone: 1" not in process.communicate()[0] or process.returncode != 0:
            raise SystemExit(f"{builds} builds failed, or their twins kept the context alive")
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def build_time(work: Path, rounds: int) -> Iterator[Row]:
    host = compile_host("build", work)
    options = f"-I {DARKTABLE} -D AMD=1"
    files = [str(DARKTABLE / name) for name in PROGRAMS]
    builds = "; ".join(shlex.join([str(host), "source", file, options, "own.bin"]) for file in files)

    def on_amd(*command: str | Path) -> None:
        run([WITH_AMD, *command], work, {"HOST_DEVICE": "gfx1030"})

    watched, plain, prepared, entering = medians(
        rounds,
        lambda: on_amd(OCLDBG, "run", "--source-dir", DARKTABLE, "--", "sh", "-ec", builds),
        lambda: on_amd("sh", "-ec", builds),
        lambda: on_amd(
            "sh",
            "-ec",
            'rm -r ocldbg-out; exec "$@"',
            "sh",
            OCLDBG,
            "prepare",
            *files,
            "-d",
            "gfx1030",
            f"--options={options}",
        ),
        lambda: on_amd("true"),
    )
    both = plain + prepared - 2 * entering
    yield Row(f"{len(files)} builds under `run`", watched - entering, "plain, and then `prepare`", both, 1.15)


def cpu_time(work: Path) -> Iterator[Row]:
    compile_host("twins", work)
    empty, full = work / "empty", work / "full"
    empty.mkdir()
    few = own_cpu(work, 50, empty)
    yield Row("Our own CPU time for 500 builds", own_cpu(work, 500, empty), "for 50", few, 12)
    for number in range(HEADERS):
        folder = full / str(number // 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.h").write_text(f"#define HEADER_NUMBER_{number} {number}\n")
    what = f"The same for 50 builds beside {HEADERS:,} headers"
    yield Row(
        what, own_cpu(work, 50, full), "1 build beside them, and 50 beside none", own_cpu(work, 1, full) + few, 1.5
    )


def measure(work: Path) -> Iterator[Row]:
    yield from build_time(work, rounds=3)
    yield from cpu_time(work)
