"""`trace` of long kernels and of libraries' kernels, beside `replay` of the same launch."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import INTEL, OCLDBG, POCL, REPO, Command, Row, medians, run

HOSTS = REPO / "fixtures" / "hosts"


def long_kernel(work: Path, shape: str, length: int) -> Path:
    file = work / f"{shape}-{length}.cl"
    file.write_text(run([sys.executable, REPO / "fixtures" / "long_kernel.py", shape, str(length)]))
    return file


def recorded(work: Path, env: dict[str, str], kernel: str, program: Command) -> Path:
    shutil.rmtree(work / kernel, ignore_errors=True)
    run([OCLDBG, "run", "-o", kernel, "--record", kernel, "--", *program], work, env)
    return work / kernel / f"{kernel}.launch.json"


def first_trace(work: Path, env: dict[str, str], launch: Path, status: int = 0) -> None:
    shutil.rmtree(work / "cache" / "ocldbg", ignore_errors=True)
    run([OCLDBG, "trace", launch], work, env, status)


def measure(work: Path) -> Iterator[Row]:
    run(["cc", "-O2", HOSTS / "clblast.c", "-o", work / "clblast", "-lclblast", "-lOpenCL"])
    scan: Command = ["/usr/bin/python3", HOSTS / "pyopencl_library.py", "scan"]
    # CLBlast chooses its kernel by the device.
    for runtime, vendors, gemm in [("Intel CPU", INTEL, "Xgemm"), ("PoCL", POCL, "XgemmDirectNT")]:
        env = {**vendors, "XDG_CACHE_HOME": str(work / "cache")}
        long, short = (long_kernel(work, "statements", length) for length in [1000, 100])
        for name, launch, status in [
            ("1,000 statements", long, 0),
            ("CLBlast's GEMM", recorded(work, env, gemm, [work / "clblast", "large"]), 0),
            # It has a race.
            ("pyopencl's scan", recorded(work, env, "scan_lev1", scan), 1),
        ]:
            replay, first, second = medians(
                3,
                partial(run, [OCLDBG, "replay", launch], work, env),
                partial(first_trace, work, env, launch, status),
                partial(run, [OCLDBG, "trace", launch, "--work-item", "5"], work, env, status),
            )
            yield Row(f"`trace` of {name}, on {runtime}", first, "`replay`", replay, limit=8)
            yield Row("A second one, for another work-item", second, "`replay`", replay, limit=1.5)
            if launch == long:
                [tenth] = medians(3, partial(first_trace, work, env, short))
                yield Row(f"`trace` of 1,000 statements, on {runtime}", first, "of 100", tenth, limit=12)

    sums = [long_kernel(work, "sum", length) for length in [10000, 1000]]
    many, few = medians(3, *(partial(run, [OCLDBG, "trace", file, "--emit", "out.cl"], work, INTEL) for file in sums))
    yield Row("`trace --emit` of a sum of 10,000 terms", many, "of 1,000", few, limit=12)
