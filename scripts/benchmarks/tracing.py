"""`trace` beside the sanitiser, the cost of its probes, and its memory as a launch grows."""

import json
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import INTEL, NO_CACHE, OCLDBG, POCL, REPO, Command, Row, medians, peak_memory, product, run

MATMUL = REPO / "fixtures" / "trace" / "matmul.cl"


def measure(work: Path) -> Iterator[Row]:
    # The kernel writes past the end, and without its last barrier it races too. The sanitiser ends neither.
    before, _, after = MATMUL.read_text().rpartition("barrier(CLK_LOCAL_MEM_FENCE)")
    (work / "racing.cl").write_text(before + after)
    sanitise: Command = [OCLDBG, "replay", MATMUL, *product(256), "--sanitize"]
    [theirs] = medians(1, partial(run, sanitise, work, status=1))
    for name, env in [("PoCL", POCL), ("Intel CPU", INTEL)]:
        for what, file, share in [("`trace` of", str(MATMUL), 1 / 25), ("Finding a race in", "racing.cl", 1 / 100)]:
            trace: Command = [OCLDBG, "trace", file, *product(256)]
            [ours] = medians(5, partial(run, trace, work, {**env, **NO_CACHE}, status=1))
            yield Row(f"{what} a 256 by 256 product, on {name}", ours, "`replay --sanitize`", theirs, limit=share)

    # The plain kernel runs only if it stays in bounds.
    (work / "mended.cl").write_text(MATMUL.read_text().replace("x + 1]", "x]"))
    mended: Command = [OCLDBG, "trace", "mended.cl", *product(256), "--format", "json"]
    for name, env, limit in [("PoCL", POCL, 10), ("Intel CPU", INTEL, None)]:
        traces = [json.loads(run(mended, work, {**env, **NO_CACHE})) for _ in range(7)]
        probed, plain = (
            1e3 * statistics.median(trace[key] for trace in traces) for key in ["seconds", "plain_seconds"]
        )
        yield Row(f"That kernel with probes, on {name}", probed, "without", plain, limit=limit, unit="ms")

    # Every work-item has a fault, and the one buffer stays small.
    (work / "many.cl").write_text("kernel void many(global int *a) { a[get_global_id(0) + 64] = 1; }\n")
    many: Command = [OCLDBG, "trace", "many.cl", "--arg", "a[64]=fill:0", "--local", "64", "--global"]
    large, small = (peak_memory([*many, str(items)], work, INTEL | NO_CACHE, status=1) for items in [1 << 26, 1 << 10])
    yield Row("Memory of a trace of 67 million work-items", large, "of 1,024", small, limit=1.1, unit="MB")
