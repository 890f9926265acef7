"""The time to a first stop in a program's kernel, beside gdb by hand, and to a stop in a late launch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from shutil import copy

from harness import INTEL, KERNELS, OCLDBG, Command, Row, compile_host, medians, run


def stop(work: Path, command: Command, expected: str) -> None:
    printed = run(command, work, INTEL)
    if expected not in printed:
        raise SystemExit(f"the session did not show {expected!r}:\n{printed}")


def measure(work: Path) -> Iterator[Row]:
    copy(KERNELS / "tick.cl", work)
    host = compile_host("ticks", work)
    ours: Command = [OCLDBG, "debug", "--batch", "--ex", "print t", "--", host, "1"]
    commands = ["set breakpoint pending on", "break __clang_ocl_kern_imp_tick", "run", "print t"]
    flags = [word for command in commands for word in ["-ex", command]]
    by_hand: Command = ["gdb", "-nx", "-batch", *flags, "--args", host, "1", "-g -cl-opt-disable"]
    with_us, without = medians(5, partial(stop, work, ours, "$1 = 1\n"), partial(stop, work, by_hand, "$1 = 1\n"))
    yield Row("The first stop in a program's kernel, on Intel CPU", with_us, "gdb by hand", without, limit=0.5)

    def launch(number: int) -> None:
        flags = ["--launch", f"tick:{number}", "--batch", "--ex", "print t"]
        stop(work, [OCLDBG, "debug", *flags, "--", host, "10000"], f"$1 = {number}\n")

    late, first = medians(5, partial(launch, 5000), partial(launch, 1))
    yield Row("`--launch tick:5000` of 10,000, on Intel CPU", late, "`--launch tick:1`", first, limit=1.5)
