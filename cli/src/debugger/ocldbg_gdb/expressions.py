"""Makes an expression mean what it would in the kernel's source, for the current work-item."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import gdb

from .builds import builds
from .frames import quietly
from .kernels import Kernel, selected_kernel, variables

# Literals and members are matched too, so that no name is found inside them.
LITERAL = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
NAME = re.compile(rf"({LITERAL}|(?:\.|->|\$)\s*\w+|\d[\w.]*)|([A-Za-z_]\w*)")
TOKEN = re.compile(rf"{LITERAL}|&&|\|\||::|<<=|>>=|[-+*/%&|^<>!=]=|.", re.DOTALL)
# What binds less tightly than `&&`.
LOOSER = {"||", "?", ":", ",", "=", "<<=", ">>=", *(f"{operator}=" for operator in "+-*/%&|^")}

_macros: set[str] = set()


def without_and(expression: str) -> str:
    """In gdb's OpenCL language, `&&` gives the opposite of the right answer. So `a && b` becomes `!(!(a) || !(b))`."""
    tokens: Iterator[str] = iter(TOKEN.findall(expression))

    def joined(operands: list[str]) -> str:
        return operands[0] if len(operands) == 1 else f"!({' || '.join(f'!({operand})' for operand in operands)})"

    def bracket() -> str:
        done, operands = "", [""]
        for token in tokens:
            if token in (")", "]", "}"):
                return done + joined(operands) + token
            if token in LOOSER:
                done, operands = f"{done}{joined(operands)}{token}", [""]
            elif token == "&&":
                operands.append("")
            else:
                operands[-1] += token + (bracket() if token in ("(", "[", "{") else "")
        return done + joined(operands)

    return bracket() + "".join(tokens) if "&&" in expression else expression


def define(macros: dict[str, str]) -> None:
    """Makes these our macros in gdb, in place of those that were. A key may have parameters."""
    while _macros:
        quietly(f"macro undef {_macros.pop()}")
    for head, body in macros.items():
        try:
            quietly(f"macro define {head} {body}")
            _macros.add(head.partition("(")[0])
        except gdb.error:
            continue


@contextmanager
def build_macros(kernel: Kernel, expression: str) -> Iterator[None]:
    """At a stop they are defined already. In a condition they are not."""
    defines = builds.defines(kernel.name, kernel.frames)
    names = {head.partition("(")[0] for head in defines}
    missing = not _macros and any(token[2] in names for token in NAME.finditer(expression))
    if missing:
        define(defines)
    try:
        yield
    finally:
        if missing:
            define({})


def own_variable(name: str) -> str:
    return f'$_ocl_variable("{name}")'


def translate(expression: str) -> tuple[str, set[str]]:
    """The expression for gdb's OpenCL language, and the names of the variables in it."""
    kernel = selected_kernel()
    if kernel is None:
        return expression, set()
    frame = gdb.selected_frame()
    known, used = variables(frame), {token[2] for token in NAME.finditer(expression)}
    with build_macros(kernel, expression):
        if used & _macros - known.keys():
            expression = quietly(f"macro expand {expression}").partition("expands to: ")[2].strip()
            used |= set(re.findall(r"\w+", expression))
    if used & known.keys():
        kernel.runtime.require_variables(kernel)

    def replace(token: re.Match[str]) -> str:
        symbol = known.get(token[2])
        return own_variable(token[2]) if symbol and kernel.runtime.is_misplaced(kernel, frame, symbol) else token[0]

    return without_and(NAME.sub(replace, expression)), used & known.keys()


def in_opencl(command: str) -> str:
    """gdb's C has no `v.x`, and is what a stop in a kernel may have set."""
    is_ours = gdb.parameter("language") == "c" and selected_kernel() is not None
    return f"with language opencl -- {command}" if is_ours else command


def evaluate(expression: str) -> tuple[gdb.Value, dict[str, str]]:
    """The value, and why any of the variables in it may be wrong."""
    kernel = selected_kernel()
    doubts = kernel.doubts(gdb.selected_frame()) if kernel else {}
    text, used = translate(expression)
    quietly(in_opencl(f"set var $_ocl_result = ({text})"))
    value = gdb.parse_and_eval("$_ocl_result")
    value.fetch_lazy()
    return value, {name: doubts[name] for name in sorted(used & doubts.keys())}
