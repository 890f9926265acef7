"""Makes an expression mean what it would in the kernel's source, for the current work-item."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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


def names_in(expression: str) -> set[str]:
    return {token[2] for token in NAME.finditer(expression) if token[2]}


class Macros:
    """Our macros in gdb. A key may have parameters."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        # Those of the stop, and those that are in their place for one of the user's commands.
        self.standing: dict[str, str] = {}
        self.lent: dict[str, str] | None = None

    def put(self, bodies: dict[str, str]) -> None:
        while self.names:
            quietly(f"macro undef {self.names.pop()}")
        for head, body in bodies.items():
            with suppress(gdb.error):
                quietly(f"macro define {head} {body}")
                self.names.add(head.partition("(")[0])

    def define(self, bodies: dict[str, str]) -> None:
        self.standing, self.lent = bodies, None
        self.put(bodies)

    def lend(self, bodies: dict[str, str]) -> None:
        self.lent = bodies
        self.put(bodies)

    def take_back(self) -> None:
        if self.lent is not None:
            self.define(self.standing)

    @contextmanager
    def without_lent(self) -> Iterator[None]:
        lent = self.lent
        self.take_back()
        try:
            yield
        finally:
            if lent is not None:
                self.lend(lent)


macros = Macros()


@contextmanager
def build_macros(kernel: Kernel, expression: str) -> Iterator[None]:
    """At a stop they are defined already. In a condition they are not."""
    defines = builds.defines(kernel.name, kernel.frames)
    missing = not macros.names and bool(names_in(expression) & {head.partition("(")[0] for head in defines})
    if missing:
        macros.define(defines)
    try:
        yield
    finally:
        if missing:
            macros.define({})


def own_variable(name: str) -> str:
    return f'$_ocl_variable("{name}")'


def read_variable(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> gdb.Value:
    value = kernel.value(frame, symbol)
    gdb.set_convenience_variable(f"_ocl_at_{symbol.name}", value.address)
    return value


def typed_variable(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str:
    """A misplaced variable of one frame. Under `sizeof` and `whatis`, gdb calls no function and takes it for an int."""
    with suppress(gdb.error, gdb.GdbError):
        read_variable(kernel, frame, symbol)
    return f"({own_variable(symbol.name)}, *$_ocl_at_{symbol.name})"


def translate(expression: str) -> tuple[str, set[str]]:
    """The expression for gdb's OpenCL language, and the names of the variables in it."""
    kernel = selected_kernel()
    if kernel is None:
        return expression, set()
    frame = gdb.selected_frame()
    known, used = variables(frame), names_in(expression)
    with build_macros(kernel, expression):
        if used & macros.names - known.keys():
            expression = quietly(f"macro expand {expression}").partition("expands to: ")[2].strip()
            used |= set(re.findall(r"\w+", expression))
    if used & known.keys():
        kernel.runtime.require_variables(kernel)

    def replace(token: re.Match[str]) -> str:
        symbol = known.get(token[2])
        if symbol and kernel.runtime.is_misplaced(kernel, frame, symbol):
            return typed_variable(kernel, frame, symbol)
        return token[0]

    return without_and(NAME.sub(replace, expression)), used & known.keys()


def in_opencl(command: str) -> str:
    """gdb's C has no `v.x`, and is what a stop in a kernel may have set."""
    is_ours = gdb.parameter("language") == "c" and selected_kernel() is not None
    return f"with language opencl -- {command}" if is_ours else command


def evaluate(expression: str) -> tuple[gdb.Value, dict[str, str]]:
    """The value, and why any of the variables in it may be wrong."""
    kernel = selected_kernel()
    doubts = kernel.doubts(gdb.selected_frame()) if kernel else {}
    with macros.without_lent():
        text, used = translate(expression)
        quietly(in_opencl(f"set var $_ocl_result = ({text})"))
    value = gdb.parse_and_eval("$_ocl_result")
    value.fetch_lazy()
    return value, {name: doubts[name] for name in sorted(used & doubts.keys())}
