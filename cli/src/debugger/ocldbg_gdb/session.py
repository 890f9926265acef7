"""The extension's start, and who hears of each of gdb's events."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import gdb

from . import commands, conditions, expressions, ids, launches, libraries, marks, reload, stand_ins, stops, values
from .breakpoints import Trap, resolve, user_breakpoints
from .builds import builds
from .focus import focus
from .frames import attempt, each_thread, is_stopped, quietly, quoted, say
from .kernels import RUNTIMES, current_kernel, is_kernel_code
from .settings import padded, settings
from .steps import stepper


def on_breakpoint(point: gdb.Breakpoint) -> None:
    builds.note(point)
    reload.note(point)
    conditions.restrict(point)
    stand_ins.place(point)


def on_load(event: gdb.NewObjFileEvent) -> None:
    """gdb has the symbols. It may or may not have put breakpoints in the code."""
    if is_kernel_code(event.new_objfile):
        builds.refresh()
        for runtime in RUNTIMES:
            runtime.on_load(event.new_objfile.filename or "")
        conditions.take_over_pending(only_found=True)
        focus.revive_markers()
        stand_ins.place_all()
    reload.on_load()


def on_free(event: gdb.FreeObjFileEvent) -> None:
    for runtime in RUNTIMES:
        runtime.on_free(event.objfile.filename or "")
    reload.on_free(event.objfile)
    stand_ins.on_free(event.objfile)


def ready_variables() -> None:
    """Also a hook that runs before gdb prints the frame of a stop, with its arguments."""
    values.printers.forget()
    kernel = current_kernel() if is_stopped() else None
    for frame in kernel.user_frames if kernel else []:
        with suppress(gdb.error, RuntimeError):
            assert kernel is not None
            kernel.doubts(frame)


def on_thread() -> None:
    """The user is to look at the selected thread."""
    if is_stopped():
        libraries.read_for_stack()
        ready_variables()
        values.enter(current_kernel())


def on_stop(event: gdb.StopEvent) -> None:
    # An editor shows every thread, and runs no hook of ours first. A GPU's waves need nothing.
    if settings.in_editor and settings.spares_libraries:
        for _ in each_thread():
            libraries.read_for_stack()
            ready_variables()
    stops.watcher.on_stop(event, stepper.step is not None)
    on_thread()
    focus.on_stop()
    is_at_stand_in = stand_ins.on_stop(event)
    builds.on_stop(event)
    marks.on_stop(event, not is_at_stand_in and stepper.step is None)
    stepper.on_stop(event, is_at_stand_in)


def on_resume(_: object) -> None:
    values.printers.forget()
    expressions.macros.define({})
    focus.on_resume()


def on_exit(event: gdb.ExitedEvent) -> None:
    # A process that the user has killed proves nothing.
    if hasattr(event, "exit_code"):
        builds.on_exit()
        focus.on_exit()
    focus.reset()
    if not any(other.pid for other in gdb.inferiors() if other != event.inferior):
        launches.count_afresh()
    stepper.abandon()
    values.enter(None)


def before_prompt(*_: object) -> None:
    """A command that fails runs no hook afterwards."""
    stepper.abandon()
    expressions.macros.take_back()
    marks.displays.mark()


def start() -> None:
    """`run`, without gdb's remarks on the command line and the thread library."""
    settings.program = gdb.selected_inferior().progspace.filename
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


def before_run() -> None:
    """After an `exec`, gdb would start the new program with the arguments of the first."""
    program = settings.program
    if program is not None and gdb.selected_inferior().progspace.filename != program:
        with commands.plain_errors():
            if gdb.selected_inferior().pid:
                gdb.execute("kill", from_tty=True)
            quietly(f"with confirm off -- file {quoted(program)}")


def look_around() -> None:
    """After attaching, or opening a core."""
    if is_stopped():
        if not stops.turn_to_kernel(any_thread=True, is_shown=False):
            say("no thread is in a kernel that has debug information; was the program under `run --debuggable`?")
        on_thread()


def opened() -> None:
    """After a code object has been opened for reading."""
    for runtime in RUNTIMES:
        runtime.on_open()


def offer_entry() -> None:
    """Unless `main` is hit, VS Code takes the first breakpoint that it does not know for the entry, and continues."""
    if settings.launch is not None or not resolve("main"):
        attempt("tbreak -qualified __libc_start_main")


def hook(name: str, call: str) -> None:
    quietly(f"define {name}\npython ocldbg_gdb.{call}\nend")


def install(given: dict[str, Any]) -> None:
    vars(settings).update(given)
    builds.all.extend(settings.builds)
    commands.install()
    ids.install()
    for function in [
        conditions.ItemFunction,
        conditions.StandInFunction,
        marks.MarkFunction,
        values.ValueFunction,
        values.VariableFunction,
    ]:
        function()
    gdb.pretty_printers.append(values.printers)
    if not settings.in_editor:
        gdb.frame_filters[stops.Folder.name] = stops.Folder()
    for name in ["next", "step"]:
        hook(f"hook-{name}", f"steps.stepper.before('{name}')")
        hook(f"hookpost-{name}", "steps.stepper.after()")
    for name in marks.COMMANDS:
        hook(f"hook-{name}", f"marks.before('{name}')")
        hook(f"hookpost-{name}", "marks.after()")
    hook("hook-display", "marks.displays.note()")
    hook("hookpost-display", "marks.displays.mark()")
    hook("hook-stop", "session.ready_variables()")
    hook("hookpost-thread", "session.on_thread()")
    hook("hook-run", "session.before_run()")
    quietly("skip -rfunction ^__ocldbg_")

    gdb.events.breakpoint_created.connect(on_breakpoint)
    gdb.events.breakpoint_modified.connect(on_breakpoint)
    gdb.events.breakpoint_deleted.connect(stand_ins.forget)
    gdb.events.new_objfile.connect(on_load)
    # It came with gdb 13.
    with suppress(AttributeError):
        gdb.events.free_objfile.connect(on_free)
    gdb.events.stop.connect(on_stop)
    gdb.events.cont.connect(on_resume)
    gdb.events.exited.connect(on_exit)
    gdb.events.before_prompt.connect(before_prompt)

    if settings.spares_libraries:
        libraries.install()
    Trap(reload.REGISTER, reload.before_load)
    if settings.stop_launch is not None:
        Trap(launches.CHANGE, focus.on_launch)
    if settings.work_item is not None:
        focus.choose(padded(settings.work_item, 0))
    for point in user_breakpoints():
        on_breakpoint(point)
