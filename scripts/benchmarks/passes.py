"""What `prepare --passes` costs on darktable's basic.cl, and the views of the code that ships beside its bare build."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import DARKTABLE, OCLDBG, WITH_AMD, Row, compile_host, medians, run

SOURCE = DARKTABLE / "basic.cl"
TARGET = "gfx1030"
KERNEL = "colorzones_v3"


def measure(work: Path) -> Iterator[Row]:
    def prepare(*flags: str) -> None:
        run(
            [WITH_AMD, OCLDBG, "prepare", SOURCE, "-d", TARGET, "-I", DARKTABLE, "-D", "AMD=1", "--force", *flags], work
        )

    for kind in [[], ["--release"]]:
        plain, with_passes = medians(3, partial(prepare, *kind), partial(prepare, *kind, "--passes"))
        yield Row(f"`{' '.join(['prepare basic.cl', *kind])} --passes`", with_passes, "without `--passes`", plain, 3)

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
