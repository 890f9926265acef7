"""The current work-item's variables, where plain `print` would show the whole group's or another's."""

from __future__ import annotations

import re

import gdb

from . import intel, pocl
from .frames import OURS, Kernel, Runtime, current_kernel, say, symbols

# Literals and members are matched too, so that no name is found inside them.
TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\.|->|\$)\s*\w+|\d[\w.]*)|([A-Za-z_]\w*)""")
BETTER = "Intel's CPU runtime (-d intel-cpu) shows every variable"


def slot_of(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str:
    """The subscripts, if any, that pick the current work-item's value out of a variable."""
    if kernel.runtime is not Runtime.POCL or symbol.type is None or not pocl.is_per_item(kernel, frame, symbol.type):
        return ""
    local = pocl.local_id(kernel)
    if local is None:
        raise gdb.GdbError(f"PoCL's code does not show which work-item is running. Try a local size of 1. {BETTER}.")
    return "".join(f"[{index}]" for index in reversed(local))


def require_sound_layout(kernel: Kernel) -> None:
    if kernel.runtime is Runtime.POCL:
        layout = pocl.layout(kernel)
        if layout is None or layout.size is None:
            raise gdb.GdbError(f"This code of PoCL's does not keep the work-items' variables apart. {BETTER}.")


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
    variables, doubts = visible(frame), intel.repair(kernel)

    def replace(token: re.Match[str]) -> str:
        symbol = variables.get(token[2])
        if symbol is None:
            return token[0]
        if warn and symbol.name in doubts:
            say(f"{symbol.name} is {doubts[symbol.name]}")
        return token[0] + slot_of(kernel, frame, symbol)

    return TOKEN.sub(replace, expression)


def describe_locals(kernel: Kernel) -> list[str]:
    require_sound_layout(kernel)
    frame, doubts = gdb.selected_frame(), intel.repair(kernel)
    function, line = frame.function(), frame.find_sal().line
    lines = []
    for name, symbol in sorted(visible(frame).items(), key=lambda entry: (entry[1].line, entry[0])):
        try:
            text = str(gdb.parse_and_eval(name + slot_of(kernel, frame, symbol)))
        except gdb.error as error:
            text = f"<{error}>"
        # PoCL makes parameters into local variables.
        if not symbol.is_argument and symbol.line >= line and function is not None and symbol.line > function.line:
            doubts[name] = "not set yet" if symbol.line > line else "declared on this line"
        lines.append(f"{name} = {text}" + (f"  ({doubts[name]})" if name in doubts else ""))
    return lines


class ValueFunction(gdb.Function):
    """$_ocl("EXPR"): the value of EXPR for the current work-item, for conditions and printf on PoCL."""

    def __init__(self) -> None:
        super().__init__("_ocl")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        return gdb.parse_and_eval(translate(arguments[0].string()))
