"""The current work-item's variables, where plain `print` would show the whole group's or another's."""

from __future__ import annotations

import re

import gdb

from .frames import OURS, say, symbols
from .kernels import Kernel, current_kernel

# Literals and members are matched too, so that no name is found inside them.
TOKEN = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\.|->|\$)\s*\w+|\d[\w.]*)|([A-Za-z_]\w*)""")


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
    kernel.runtime.require_variables(kernel)
    variables, doubts = visible(frame), kernel.runtime.check_variables(kernel)

    def replace(token: re.Match[str]) -> str:
        symbol = variables.get(token[2])
        if symbol is None:
            return token[0]
        if warn and symbol.name in doubts:
            say(f"{symbol.name} is {doubts[symbol.name]}")
        return token[0] + kernel.runtime.subscripts(kernel, frame, symbol)

    return TOKEN.sub(replace, expression)


def describe_locals(kernel: Kernel) -> list[str]:
    kernel.runtime.require_variables(kernel)
    frame, doubts = gdb.selected_frame(), kernel.runtime.check_variables(kernel)
    function, line = frame.function(), frame.find_sal().line
    lines = []
    for name, symbol in sorted(visible(frame).items(), key=lambda entry: (entry[1].line, entry[0])):
        try:
            text = str(gdb.parse_and_eval(name + kernel.runtime.subscripts(kernel, frame, symbol)))
        except gdb.error as error:
            text = f"<{error}>"
        # A runtime may make parameters into local variables.
        if not symbol.is_argument and symbol.line >= line and function is not None and symbol.line > function.line:
            doubts[name] = "not set yet" if symbol.line > line else "declared on this line"
        lines.append(f"{name} = {text}" + (f"  ({doubts[name]})" if name in doubts else ""))
    return lines


class ValueFunction(gdb.Function):
    """$_ocl("EXPR"): the value of EXPR for the current work-item, for conditions and printf."""

    def __init__(self) -> None:
        super().__init__("_ocl")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        return gdb.parse_and_eval(translate(arguments[0].string()))
