"""The `ocl` commands, and `print`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gdb

from . import conditions, launches
from .builds import builds
from .expressions import in_opencl, macros, translate
from .focus import focus
from .frames import our_command, say
from .ids import spell
from .kernels import Kernel, current_kernel, selected_kernel
from .settings import padded, settings
from .values import ValueFunction, describe_locals, remarks


def require_kernel() -> Kernel:
    kernel = current_kernel()
    if kernel is None:
        raise gdb.GdbError("This thread is not in a kernel.")
    return kernel


def where(_: str) -> list[str]:
    """ocl where: the kernel, and the work-item's global, local and group id."""
    kernel = require_kernel()
    place = gdb.selected_frame().find_sal()
    lines = [f"kernel {kernel.name}" + (f" at {place.symtab.filename}:{place.line}" if place.symtab else "")]
    item = kernel.item()
    for name, ids in [("global", item.global_id), ("local", item.local_id), ("group", item.group_id)]:
        lines.append(f"{name} id {spell(ids) if ids else 'not known here'}")
    if numbers := launches.of_kernel(kernel.name).numbers:
        lines.append(launches.describe(numbers))
    return [*lines, kernel.runtime.lane()] if kernel.runtime.has_lanes else lines


def show(argument: str) -> None:
    """gdb's own `print`, which is left to us under the name `call`."""
    parts = re.fullmatch(r"((?:--\s+|-[a-z].*?\s--(?:\s+|$))?(?:/\w*)?)\s*(.*)", argument, re.DOTALL)
    options, expression = parts.groups() if parts else ("", argument)
    kernel = selected_kernel()
    notes = remarks(kernel, gdb.selected_frame()) if kernel else {}
    # A command that has failed has not given them back.
    macros.take_back()
    text, used = translate(expression)
    # A variable that is printed alone has the remark beside its value, unless an option takes it past the printers.
    for name in sorted(used & notes.keys() - ({expression} if options.strip() in ("", "--") else set())):
        say(f"{name} is {notes[name]}")
    before = gdb.history_count()
    with our_command():
        gdb.execute(in_opencl(f"call {options} {text}"))
    if gdb.history_count() == before:
        gdb.write(f"${gdb.add_history(gdb.parse_and_eval('$_ocl_void'))} = void\n")


def print_value(argument: str) -> list[str]:
    """ocl print[/FMT] EXPR: as `print`, with the current work-item's variables."""
    if re.fullmatch(r"(/\w*)?\s*", argument):
        raise gdb.GdbError("Usage: ocl print[/FMT] EXPR")
    show(argument if argument.startswith("/") else f"-- {argument}")
    return []


def show_locals(_: str) -> list[str]:
    """ocl locals: the current work-item's parameters and variables."""
    return describe_locals(require_kernel()) or ["The runtime has kept no variables here."]


def item(argument: str) -> list[str]:
    """ocl item X[,Y,Z] | any: stop at breakpoints for this work-item alone, or again for any."""
    if argument == "any":
        focus.choose(None)
    elif argument:
        if not re.fullmatch(r"\d{1,19}(\s*,\s*\d{1,19}){0,2}", argument):
            raise gdb.GdbError("Usage: ocl item X[,Y,Z] | any")
        wanted = padded([int(word) for word in argument.split(",")], 0)
        if settings.launch:
            first, size = padded(settings.launch["offset"], 0), padded(settings.launch["global"], 1)
            last = [first[axis] + size[axis] - 1 for axis in range(3)]
            if any(not first[axis] <= wanted[axis] <= last[axis] for axis in range(3)):
                raise gdb.GdbError(f"The launch's work-items go from {spell(first)} to {spell(last)}.")
        focus.choose(wanted)
    conditions.restrict_all()
    if focus.wanted is None:
        return ["Breakpoints stop for any work-item."]
    return [f"Breakpoints stop for work-item {spell(focus.wanted)}. If it has had its turn, `run` starts again."]


def kernels(_: str) -> list[str]:
    """ocl kernels: the kernels that have been built, and how far each can be debugged."""
    return builds.describe()


def show_help(_: str) -> list[str]:
    """ocl help: this list."""
    return [function.__doc__ or "" for function in [*COMMANDS.values(), ValueFunction]]


COMMANDS: dict[str, Callable[[str], list[str]]] = {
    "where": where,
    "print": print_value,
    "locals": show_locals,
    "item": item,
    "kernels": kernels,
    "help": show_help,
}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Shows an error as gdb's own commands do, with no word of Python."""
    try:
        yield
    except gdb.error as error:
        raise gdb.GdbError(str(error)) from None
    except KeyboardInterrupt:
        raise gdb.GdbError("Quit") from None


class Command(gdb.Command):
    def __init__(self, name: str, action: Callable[[str], list[str]]) -> None:
        self.__doc__ = action.__doc__
        self.action = action
        super().__init__(
            name, gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION if action is print_value else gdb.COMPLETE_NONE
        )

    def invoke(self, argument: str, from_tty: bool) -> None:
        with plain_errors():
            gdb.write("".join(f"{line}\n" for line in self.action(argument.strip())))


class Prefix(gdb.Command):
    """Look at OpenCL work-items. `ocl help` lists the commands."""

    def __init__(self) -> None:
        super().__init__("ocl", gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f"There is no `ocl {argument}`; `ocl help` lists the commands.")
        gdb.execute("ocl help")


class Print(gdb.Command):
    """Print the value of an expression: print [[OPTION]... --] [/FMT] [EXPR]

    This is gdb's `print`, with the options and formats that `help call` and `help x` list.
    In a kernel it reads the expression as `ocl print` does."""

    def __init__(self) -> None:
        super().__init__("print", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        with plain_errors():
            show(argument.strip())


def install() -> None:
    Prefix()
    for name, action in COMMANDS.items():
        Command(f"ocl {name}", action)
    Print()
