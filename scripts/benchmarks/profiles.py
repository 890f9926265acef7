"""What timing adds to a program, and a profile by line beside `trace`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import INTEL, NO_CACHE, OCLDBG, POCL, REPO, Command, Row, compile_host, medians, peak_memory, product, run


def measure(work: Path) -> Iterator[Row]:
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache")}
    plain: Command = [compile_host("stencil", work), "1024", "2001"]
    commands: list[Command] = [plain, [OCLDBG, "profile", "--", *plain]]
    # The host times its own loop, and prints that first. Loops vary only upwards, so each side gives its fastest.
    samples = [[float(run(command, work, env).split()[0]) for command in commands] for _ in range(7)]
    without, timed = (min(column) for column in zip(*samples, strict=True))
    yield Row("2,000 stencil launches under `profile`", timed, "without ocldbg", without, 1.1)

    matmul = (REPO / "fixtures" / "trace" / "matmul.cl").read_text()
    (work / "mended.cl").write_text(matmul.replace("x + 1]", "x]"))
    for name, vendors in [("PoCL", POCL), ("Intel CPU", INTEL)]:
        both: list[Command] = [[OCLDBG, command, "mended.cl", *product(256)] for command in ["profile", "trace"]]
        ours, theirs = medians(3, *(partial(run, command, work, vendors | NO_CACHE) for command in both))
        yield Row(f"`profile` of a 256 by 256 product, on {name}", ours, "`trace`", theirs, 2)

    (work / "many.cl").write_text("kernel void many(global int *a) { a[get_local_id(0)] = 1; }\n")
    many: Command = [OCLDBG, "profile", "many.cl", "--arg", "a[64]=fill:0", "--local", "64", "--global"]
    large, small = (peak_memory([*many, str(items)], work, INTEL | NO_CACHE) for items in [1 << 26, 1 << 16])
    yield Row("Memory of a profile of 67 million work-items", large, "of 65,536", small, 1.1, "MB")
