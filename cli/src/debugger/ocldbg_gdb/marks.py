"""Has gdb's other commands name a doubtful variable, as `print` does.

Our printers mark only a whole variable that is shown with no format. A command of gdb's cannot be wrapped, and its hook
is not given its arguments. So while one runs, each doubtful variable is a macro that gives the reason when it is read.
"""

from __future__ import annotations

import re

import gdb

from .builds import builds
from .expressions import macros, names_in, typed_variable
from .frames import is_our_command, quietly, say
from .kernels import Kernel, selected_kernel, variables
from .values import can_be_macros, language, printers, remarks, variable_macros

# `dprintf` runs `printf` or `call` each time that it is passed.
COMMANDS = ["output", "printf", "eval", "call", "x", "whatis", "ptype"]
DISPLAY = re.compile(r"^\d+:\s+y\s+(.*)$", re.MULTILINE)

# The reasons that the running command has yet to give.
_unsaid: dict[str, str] = {}


def reasons(kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
    try:
        kernel.runtime.require_variables(kernel)
    except gdb.GdbError as error:
        return dict.fromkeys(variables(frame), f"not to be trusted. {error}")
    return remarks(kernel, frame)


def misplaced(kernel: Kernel, frame: gdb.Frame) -> set[str]:
    return {name for name, symbol in variables(frame).items() if kernel.runtime.is_misplaced(kernel, frame, symbol)}


def say_out_of_reach(command: str, name: str) -> None:
    say(f'`{command}` cannot find this work-item\'s {name}, as a member has that name too; write $_ocl("{name}")')


def before(command: str) -> None:
    """Also readies the variables, as `dprintf` reads them with no stop."""
    kernel = None if is_our_command() else selected_kernel()
    if kernel is None:
        return
    frame = gdb.selected_frame()
    printers.forget()
    language.choose(True)
    notes, moved = reasons(kernel, frame), misplaced(kernel, frame)
    free = can_be_macros(kernel, moved | notes.keys(), has_components=gdb.parameter("language") != "c")
    for name in sorted(moved - free):
        say_out_of_reach(command, name)
    for name in sorted(notes.keys() - free):
        say(f"`{command}` cannot mark {name}, which is {notes[name]}")
    _unsaid.clear()
    _unsaid.update(notes)
    # A macro is not expanded inside itself.
    bodies = {name: typed_variable(kernel, frame, variables(frame)[name]) if name in moved else name for name in free}
    marked = {name: f'($_ocl_mark("{name}"), {body})' for name, body in bodies.items()}
    macros.lend({**builds.defines(kernel.name, kernel.frames), **marked})


def after() -> None:
    if not is_our_command():
        macros.take_back()


class MarkFunction(gdb.Function):
    """$_ocl_mark("NAME"): says why this variable may be wrong, if it may."""

    def __init__(self) -> None:
        super().__init__("_ocl_mark")

    def invoke(self, *arguments: gdb.Value) -> int:
        name = arguments[0].string()
        if name in _unsaid:
            say(f"{name} is {_unsaid.pop(name)}")
        return 0


def mark_standing(command: str, expressions: list[str]) -> None:
    """For the expressions that gdb has parsed once, and shows again and again."""
    kernel = selected_kernel() if expressions else None
    if kernel is None:
        return
    frame = gdb.selected_frame()
    # A variable that is displayed alone has the remark beside its value.
    parts = (text for text in expressions if not (command == "display" and text.isidentifier()))
    used = {name for text in parts for name in names_in(re.sub(r"^/\w+", "", text))}
    for name in sorted(used & misplaced(kernel, frame) - variable_macros(kernel).keys()):
        say_out_of_reach(command, name)
    for name, reason in sorted(reasons(kernel, frame).items()):
        if name in used:
            say(f"{name} is {reason}")


class Displays:
    """At a prompt gdb runs no hook after `display`, so the next prompt stands in for it."""

    def __init__(self) -> None:
        self.are_unmarked = False

    def note(self) -> None:
        self.are_unmarked = True

    def mark(self) -> None:
        if self.are_unmarked:
            self.are_unmarked = False
            mark_standing("display", DISPLAY.findall(quietly("info display")))


displays = Displays()


def on_stop(event: gdb.StopEvent, is_shown_by_gdb: bool) -> None:
    """After any other stop, we run `display` ourselves."""
    if is_shown_by_gdb:
        displays.note()
        displays.mark()
    mark_standing("watch", [point.expression for point in getattr(event, "breakpoints", ()) if point.expression])
