"""The `ocl` commands, and the extension's start."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import gdb

from . import libraries, reload
from .builds import builds
from .focus import ItemFunction, Trap, focus, user_breakpoints
from .frames import is_stopped, quietly, thread_number
from .ids import padded, spell
from .kernels import Kernel, current_kernel, in_c
from .settings import settings
from .steps import stepper
from .values import ValueFunction, describe_locals, translate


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
    if kernel.runtime.has_lanes:
        if focus.wanted is not None and focus.owner == thread_number():
            lines.append(f"global id {spell(focus.wanted)}")
        # The debugger's own name for a lane holds its group and local id.
        return [*lines, quietly("lane" if focus.lane is not None else "thread").strip()]
    item = kernel.item()
    for name, ids in [("global", item.global_id), ("local", item.local_id), ("group", item.group_id)]:
        lines.append(f"{name} id {spell(ids) if ids else 'not known here'}")
    return lines


def print_value(argument: str) -> list[str]:
    """ocl print[/FMT] EXPR: as `print`, with the current work-item's variables."""
    words = re.match(r"(/\w*)?\s*(.*)", argument, re.DOTALL)
    if words is None or not words[2]:
        raise gdb.GdbError("Usage: ocl print[/FMT] EXPR")
    gdb.execute(in_c(f"print{words[1] or ' --'} {translate(words[2], warn=True)}"))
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


class Command(gdb.Command):
    def __init__(self, name: str, action: Callable[[str], list[str]]) -> None:
        self.__doc__ = action.__doc__
        self.action = action
        super().__init__(
            name, gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION if action is print_value else gdb.COMPLETE_NONE
        )

    def invoke(self, argument: str, from_tty: bool) -> None:
        try:
            gdb.write("".join(f"{line}\n" for line in self.action(argument.strip())))
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


class Prefix(gdb.Command):
    """Look at OpenCL work-items. `ocl help` lists the commands."""

    def __init__(self) -> None:
        super().__init__("ocl", gdb.COMMAND_DATA, gdb.COMPLETE_COMMAND, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            raise gdb.GdbError(f"There is no `ocl {argument}`; `ocl help` lists the commands.")
        gdb.execute("ocl help")


def on_breakpoint(point: gdb.Breakpoint) -> None:
    builds.note(point)
    focus.restrict(point)


def on_stop(event: gdb.StopEvent) -> None:
    libraries.on_stop()
    if kernel := current_kernel():
        kernel.runtime.on_stop(kernel)
    focus.on_stop(event)
    builds.on_stop(event)
    stepper.on_stop(event)


def on_exit(event: gdb.ExitedEvent) -> None:
    # A process that the user has killed proves nothing.
    if hasattr(event, "exit_code"):
        builds.on_exit()
        focus.on_exit()
    focus.reset()


def start() -> None:
    """`run`, without gdb's remarks on the command line and the thread library."""
    trap = Trap("-qualified __libc_start_main", lambda: True)
    try:
        printed = quietly("run")
        ours = is_stopped() and trap in getattr(stepper.stop, "breakpoints", ())
    finally:
        trap.delete()
    if ours:
        gdb.execute("continue")
    else:
        gdb.write(printed)


def install(given: dict[str, Any]) -> None:
    vars(settings).update(given)
    builds.all.extend(settings.builds)
    Prefix()
    for name, action in COMMANDS.items():
        Command(f"ocl {name}", action)
    ItemFunction()
    ValueFunction()
    for name in ["next", "step"]:
        quietly(f"define hook-{name}\npython ocldbg_gdb.steps.stepper.before('{name}')\nend")
        quietly(f"define hookpost-{name}\npython ocldbg_gdb.steps.stepper.after()\nend")
    quietly("skip -rfunction ^__ocldbg_")

    gdb.events.breakpoint_created.connect(on_breakpoint)
    gdb.events.breakpoint_modified.connect(on_breakpoint)
    reload.install()
    if settings.spares_libraries:
        libraries.install()
    gdb.events.stop.connect(on_stop)
    gdb.events.exited.connect(on_exit)
    gdb.events.before_prompt.connect(lambda *_: stepper.abandon())
    for point in user_breakpoints():
        builds.note(point)
    if settings.builds_file is not None:
        builds.watch()
    if settings.work_item is not None:
        focus.choose(padded(settings.work_item, 0))
