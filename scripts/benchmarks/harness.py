"""What the benchmarks share: paths, timing, and rows that set ocldbg beside a peer measured in the same run."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPO / "target"))
OCLDBG = Path(os.environ.get("OCLDBG", TARGET / "release" / "ocldbg"))
ASSETS = Path(os.environ["OCLDBG_TEST_ASSETS"])
KERNELS = REPO / "fixtures" / "kernels"
DARKTABLE = ASSETS / "packages/darktable/usr/share/darktable/kernels"

WITH_AMD = REPO / "scripts" / "with-amd"
INTEL = {"OCL_ICD_VENDORS": str(ASSETS / "intel" / "vendors")}
POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
# No folder can be made there, so each trace is a first one.
NO_CACHE = {"XDG_CACHE_HOME": "/dev/null"}

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Row:
    """One comparison. `limit` is the largest ratio of ours to the peer's that meets the target, if there is one."""

    what: str
    ours: float
    peer_name: str
    peer: float
    limit: float | None = None
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.limit is None or self.ours <= self.limit * self.peer


def run(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None, status: int = 0) -> str:
    """Runs a command that must end with `status`, and gives its standard output."""
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode != status:
        raise SystemExit(f"{command} ended with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def medians(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The median wall time of each job. They take turns, so that a drift in the machine's speed hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, samples in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            samples.append(time.perf_counter() - start)
    return [statistics.median(samples) for samples in times]


def peak_memory(
    command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None, status: int = 0
) -> float:
    """The peak resident size in MB of the largest process under a command."""
    with tempfile.NamedTemporaryFile("r") as report:
        run(["/usr/bin/time", "-qf", "%M", "-o", report.name, *command], cwd, env, status)
        return int(report.read()) * 1024 / 1e6


def compile_host(name: str, work: Path) -> Path:
    """Builds `fixtures/hosts/NAME.c` in `work`."""
    run(["cc", "-O2", "-pthread", REPO / "fixtures" / "hosts" / f"{name}.c", "-o", work / name, "-lOpenCL"])
    return work / name


def darktable_programs() -> list[Path]:
    """The files that darktable builds."""
    listed = [line.split()[0] for line in (DARKTABLE / "programs.conf").read_text().splitlines() if ".cl" in line]
    return [DARKTABLE / name for name in listed if not name.startswith("#")]


def product(side: int) -> list[str]:
    """The flags that launch `fixtures/trace/matmul.cl`."""
    buffers = [
        f"--arg={name}[{side * side}]={value}" for name, value in [("a", "fill:1"), ("b", "fill:2"), ("c", "fill:0")]
    ]
    return ["--global", f"{side},{side}", "--local", "16,16", f"--arg=n={side}", *buffers]
