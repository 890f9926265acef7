"""How recording and replaying grow with the buffers, and comparing beside `numpy.allclose`. All on PoCL."""

import math
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import OCLDBG, POCL, Command, Row, compile_host, medians, peak_memory, run

SMALL, LARGE = 250, 2000
FLOATS = 100_000_000
# Every number is a little out, so that no run of equal bytes can be passed over.
MAKE_FILES = f"""import numpy as np
now = np.random.default_rng(1).random({FLOATS}, 'f4') + 1
np.save('now.npy', now); np.save('right.npy', now * np.float32(1.000002))"""
ALLCLOSE = """import time, numpy as np
start = time.perf_counter()
assert np.allclose(np.load('now.npy'), np.load('right.npy'), 1e-5, 0)
print(time.perf_counter() - start)"""


def growth(work: Path, env: dict[str, str]) -> Iterator[Row]:
    host = compile_host("stencil", work)

    def costs(megabytes: int) -> list[float]:
        side = math.isqrt(megabytes * 10**6 // 8) // 16 * 16
        commands: list[Command] = [
            [OCLDBG, "run", "--record", "relax", "--", host, str(side), "1"],
            [OCLDBG, "replay", "ocldbg-out"],
        ]
        figures = []
        for command in commands:
            peaks: list[float] = []
            figures += [*medians(1, lambda: peaks.append(peak_memory(command, work, env))), *peaks]  # noqa: B023
        shutil.rmtree(work / "ocldbg-out")
        return figures

    names = [
        (f"{kind} {verb}", unit)
        for verb in ("record", "replay")
        for kind, unit in (("Time to", "s"), ("Memory to", "MB"))
    ]
    for (name, unit), small, large in zip(names, costs(SMALL), costs(LARGE), strict=True):
        yield Row(f"{name} 2 GB of buffers", large, f"{SMALL} MB", small, 1.25 * LARGE / SMALL, unit)


def comparing(work: Path, env: dict[str, str]) -> Iterator[Row]:
    run([sys.executable, "-c", MAKE_FILES], work)
    (work / "keep.cl").write_text("kernel void keep(global float *v) {}")
    run([OCLDBG, "replay", "keep.cl", "--global", "1", "--arg", "v=@now.npy"], work, env)
    bare: Command = [OCLDBG, "replay", "ocldbg-out/debug/keep.launch.json"]
    compared, without = medians(
        5, lambda: run([*bare, "--expect", "v=@right.npy", "--rtol", "1e-5"], work, env), lambda: run(bare, work, env)
    )
    numpy = min(float(run([sys.executable, "-c", ALLCLOSE], work)) for _ in range(3))
    yield Row("Comparing 100 million floats", compared - without, "`numpy.load` and `allclose`", numpy, 1)


def measure(work: Path) -> Iterator[Row]:
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache")}
    yield from growth(work, env)
    yield from comparing(work, env)
