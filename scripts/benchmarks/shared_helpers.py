"""How `diff` and `report` grow with a program of N kernels that all reach the same N helpers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import OCLDBG, WITH_AMD, Row, medians, run

FEW, MANY = 100, 1000
# Ten times the work, and a fifth more for noise and for longer names.
LINEAR = 12


def program(count: int, added: int) -> str:
    helpers = (f"int h{i}(int x) {{\n  int y = x * {i + 2};\n  return y + {added};\n}}\n" for i in range(count))
    calls = "".join(f"  x = h{i}(x);\n" for i in range(count))
    body = "  int g = get_global_id(0);\n  a[g] = all_(a[g]) + g;\n"
    kernels = (f"kernel void k{i}(global int *a) {{\n{body}}}\n" for i in range(count))
    return "".join([*helpers, f"int all_(int x) {{\n{calls}  return x;\n}}\n", *kernels])


def measure(work: Path) -> Iterator[Row]:
    for count in (FEW, MANY):
        (work / str(count)).mkdir()
        for capture, added in [("a", 1), ("b", 2)]:
            (work / str(count) / "k.cl").write_text(program(count, added))
            run([WITH_AMD, OCLDBG, "prepare", "k.cl", "-d", "gfx942", "-o", capture], work / str(count))

    for name, arguments, status in [("diff", ["a", "b"], 1), ("report", ["a", "-o", "-"], 0)]:
        jobs = [partial(run, [OCLDBG, name, *arguments], work / str(count), status=status) for count in (MANY, FEW)]
        many, few = medians(5, *jobs)
        yield Row(f"`{name}` of {MANY:,} kernels that share {MANY:,} helpers", many, f"{FEW} of each", few, LINEAR)
        many, few = (len(job()) / 1e3 for job in jobs)
        yield Row(f"The size of that `{name}`", many, f"{FEW} of each", few, LINEAR, "kB")
