"""What `prepare --passes` costs on darktable's basic.cl, and the views of the code that ships beside its bare build."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import DARKTABLE, KERNELS, OCLDBG, WITH_AMD, Row, compile_host, medians, run

SOURCE = DARKTABLE / "basic.cl"
TARGET = "gfx1030"
KERNEL = "colorzones_v3"


def measure(work: Path) -> Iterator[Row]:
    def compare(source: Path, flag: str, rounds: int) -> Row:
        prepare: list[str | Path] = [WITH_AMD, OCLDBG, "prepare", source, "-d", TARGET, "--release", "--force"]
        prepare += ["-I", DARKTABLE, "-D", "AMD=1"]
        plain, with_passes = medians(rounds, partial(run, prepare, work), partial(run, [*prepare, flag], work))
        return Row(f"`prepare {source.name} --release {flag}`", with_passes, "without `--passes`", plain, 3)

    yield compare(KERNELS / "reduce.cl", "--passes", 5)
    # All kernels of basic.cl take minutes, so a smaller program stands for it.
    yield compare(DARKTABLE / "extended.cl", "--passes", 1)
    yield compare(SOURCE, f"--passes={KERNEL}", 3)

    registers = json.loads(run([OCLDBG, "show", "registers", "-k", KERNEL, "--format", "json"], work))
    place = next(it["source"] for it in registers["functions"][0]["instructions"] if it["source"])
    views = {name: [name] for name in ["binary", "registers", "cfg", "passes"]}
    views["passes --line"] = ["passes", "--line", f"{place['file']}:{place['line']}"]
    bare: list[str | Path] = [WITH_AMD, compile_host("build", work), "source", SOURCE, f"-I {DARKTABLE} -D AMD=1", "a"]
    build, *times = medians(
        3,
        lambda: run(bare, work, {"HOST_DEVICE": TARGET}),
        *(partial(run, [OCLDBG, "show", *view, "-k", KERNEL], work) for view in views.values()),
    )
    for name, time in zip(views, times, strict=True):
        yield Row(f"`show {name}` of one kernel of that `--release` build", time, "its bare build", build, 0.1)
