"""What `--find differs` costs beside the two plain runs, and how far a reduction gets in five minutes."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import INTEL, KERNELS, OCLDBG, POCL, REPO, Command, Row, compile_host, medians, run


def measure(work: Path) -> Iterator[Row]:
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache")}
    plain: Command = [compile_host("stencil", work), "1024", "500"]
    optimised, unoptimised, searched = medians(
        3,
        partial(run, plain, work, env),
        partial(run, plain, work, {**env, "POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}),
        partial(run, [OCLDBG, "run", "--find", "differs", "--", *plain], work, env),
    )
    yield Row("500 stencil launches under `--find differs`", searched, "both plain runs", optimised + unoptimised, 3)

    shutil.copy(KERNELS / "butterfly.cl", work)
    program: Command = ["/usr/bin/python3", REPO / "fixtures" / "hosts" / "miscompiled.py"]
    run([OCLDBG, "run", "--find", "differs", "--", *program], work, INTEL, status=1)
    run([OCLDBG, "export", "ocldbg-out", "-o", "report", "--reduce", "--timeout", "300"], work, INTEL)
    lines = len((work / "report" / "kernel.cl").read_text().strip().splitlines())
    yield Row("Intel's miscompile, reduced for at most 300 s", lines, "the allowance", 20, 1, "lines")
