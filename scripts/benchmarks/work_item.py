"""Reaching a distant work-item, beside reaching the first, and beside a plain conditional breakpoint."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from harness import INTEL, KERNELS, OCLDBG, POCL, Row, medians, run

FAR = 1_000_003
# A conditional breakpoint would take many minutes to get as far.
NEAR = 20_000


def reach(work: Path, runtime: Mapping[str, str], item: int, *flags: str) -> None:
    launch = ["--global", "1048576", "--local", "8", "--arg", "in=iota"]
    session = [*flags, "--batch", "--ex", "ocl print gid"]
    printed = run([OCLDBG, "debug", KERNELS / "barrier.cl", *launch, *session], work, runtime)
    if f"$1 = {item}\n" not in printed:
        raise SystemExit(f"the session did not stop in work-item {item}:\n{printed}")


def by_marker(work: Path, runtime: Mapping[str, str], item: int) -> None:
    reach(work, runtime, item, "-b", "barrier.cl:9", "--work-item", str(item))


def measure(work: Path) -> Iterator[Row]:
    for name, runtime in [("Intel CPU", INTEL), ("PoCL", POCL)]:
        far, first = medians(5, partial(by_marker, work, runtime, FAR), partial(by_marker, work, runtime, 0))
        yield Row(f"`--work-item {FAR}` on {name}", far, "`--work-item 0`", first, limit=1.5)
    conditional = partial(reach, work, INTEL, NEAR, "--no-marker", "-b", f"barrier.cl:9 if gid == {NEAR}")
    ours, plain = medians(3, partial(by_marker, work, INTEL, NEAR), conditional)
    yield Row(f"`--work-item {NEAR}` on Intel CPU", ours, f"`break if gid == {NEAR}`", plain)
