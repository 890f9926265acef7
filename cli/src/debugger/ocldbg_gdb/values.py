"""The current work-item's variables, where plain `print` would show the whole group's or another's."""

from __future__ import annotations

import re

import gdb

from . import pocl
from .frames import OURS, Kernel, Runtime, current_kernel, say, symbols

# Literals and members are matched too, so that no name is found inside them.
TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\.|->|\$)\s*\w+|\d[\w.]*)|([A-Za-z_]\w*)""")
BETTER = "Intel's CPU runtime (-d intel-cpu) shows every variable"


def slot(kernel: Kernel) -> str:
    local = pocl.local_id(kernel)
    if local is None:
        raise gdb.GdbError(f"PoCL's code does not show which work-item is running. Try a local size of 1. {BETTER}.")
    return "".join(f"[{index}]" for index in reversed(local))


def require_sound_layout(kernel: Kernel) -> None:
    if kernel.runtime is Runtime.POCL:
        layout = pocl.layout(kernel)
        if layout is None or layout.size is None:
            raise gdb.GdbError(f"This code of PoCL's does not keep the work-items' variables apart. {BETTER}.")


def doubt(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str | None:
    """Why a variable's value may be another work-item's.

    In a function with barriers, Intel's runtime moves variables out of the frame, into a slot for each work-item. It
    leaves those that no later code reads, and then all work-items of the group write to the same place.
    """
    caller = frame.older()
    if kernel.runtime is not Runtime.INTEL_CPU or caller is None or symbol.is_argument:
        return None
    own = range(int(frame.read_register("sp")) - 128, int(caller.read_register("sp")))

    def in_frame(variable: gdb.Symbol) -> bool:
        address = variable.value(frame).address
        return address is None or int(address) in own

    scalars = (other for other in visible(frame).values() if other.type and other.type.code != gdb.TYPE_CODE_ARRAY)
    if in_frame(symbol) and symbol.value(frame).address is not None and not all(map(in_frame, scalars)):
        return "shared by the work-group: after a barrier it holds the last work-item's value"
    return None


def visible(frame: gdb.Frame) -> dict[str, gdb.Symbol]:
    found: dict[str, gdb.Symbol] = {}
    for symbol in symbols(frame):
        if not symbol.name.startswith((OURS, "__ocl_dbg_")):
            found.setdefault(symbol.name, symbol)
    return found


def translate(expression: str, warn: bool = False) -> str:
    """The expression that gives the current work-item's value."""
    kernel = current_kernel()
    frame = gdb.selected_frame() if kernel else None
    if kernel is None or frame is None or frame not in kernel.frames:
        return expression
    require_sound_layout(kernel)
    variables = visible(frame)

    def replace(token: re.Match[str]) -> str:
        symbol = variables.get(token[2])
        if symbol is None or symbol.type is None:
            return token[0]
        if warn and (reason := doubt(kernel, frame, symbol)):
            say(f"{symbol.name} is {reason}")
        per_item = kernel.runtime is Runtime.POCL and pocl.is_per_item(kernel, frame, symbol.type)
        return token[0] + slot(kernel) if per_item else token[0]

    return TOKEN.sub(replace, expression)


def describe_locals(kernel: Kernel) -> list[str]:
    require_sound_layout(kernel)
    frame = gdb.selected_frame()
    lines = []
    for name, symbol in sorted(visible(frame).items(), key=lambda entry: (entry[1].line, entry[0])):
        try:
            text = str(gdb.parse_and_eval(translate(name)))
            reason = doubt(kernel, frame, symbol)
        except gdb.error as error:
            text, reason = f"<{error}>", None
        if not symbol.is_argument and symbol.line >= frame.find_sal().line and symbol.line > first_line(frame):
            reason = "not set yet"
        lines.append(f"{name} = {text}" + (f"  ({reason})" if reason else ""))
    return lines


def first_line(frame: gdb.Frame) -> int:
    function = frame.function()
    return function.line if function else 0


class ValueFunction(gdb.Function):
    """$_ocl("EXPR"): the value of EXPR for the current work-item, for conditions and printf on PoCL."""

    def __init__(self) -> None:
        super().__init__("_ocl")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        return gdb.parse_and_eval(translate(arguments[0].string()))
