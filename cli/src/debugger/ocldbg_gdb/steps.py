"""Keeps `next` and `step` with the work-item that they began in.

At a barrier, and at the end of a work-item, a CPU runtime goes on with the next one in the same thread. A step that
ends there is hidden, and the thread runs on until the work-item has its turn again.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

import gdb

from .breakpoints import Hidden, Trap
from .focus import focus
from .frames import code_at, is_stopped, quietly, say, show_frame, source_line, thread_number
from .kernels import Kernel, current_kernel
from .settings import settings

# How often other work-items may hit the traps on every line before the marker takes over.
PATIENCE = 4096


@dataclass
class Step:
    command: str
    item: tuple[int, ...]
    depth: int
    line: int
    frame: gdb.Frame


class Stepper:
    def __init__(self) -> None:
        self.step: Step | None = None
        self.stop: gdb.StopEvent | None = None
        self.counts: dict[int, int] = {}
        self.is_waiting = self.is_following = self.is_at_stand_in = False
        # In gdb-oneapi the setting is a family of them, which only `show` can tell.
        self.locking = quietly("show scheduler-locking")
        mode = re.search(r'"(off|on|step|replay)"', self.locking)
        self.unlocked = mode[1] if mode else "replay"

    def lock(self, locked: bool) -> None:
        """Sets scheduler-locking, unless the user has."""
        wanted = gdb.convenience_variable("ocl_lock_steps")
        if quietly("show scheduler-locking") == self.locking and is_stopped():
            with suppress(gdb.error):
                mode = "step" if locked and (wanted is None or bool(wanted)) else self.unlocked
                quietly(f"set scheduler-locking {mode}")
                self.locking = quietly("show scheduler-locking")

    def on_stop(self, event: gdb.StopEvent, is_at_stand_in: bool) -> None:
        self.stop, self.is_at_stand_in = event, is_at_stand_in
        # Host code waits for other threads, and on a GPU so does a barrier.
        kernel = current_kernel()
        self.lock(kernel is not None and not (kernel.runtime.has_lanes and at_barrier()))
        if self.is_waiting:
            self.is_waiting = False
            self.complete()

    def before(self, command: str) -> None:
        # An editor would see each of the stops that are hidden from a terminal.
        kernel = current_kernel() if is_stopped() and not self.is_following and not settings.in_editor else None
        item = kernel.identity() if kernel else None
        if kernel is not None and item is not None and hide_stops(True):
            frame = kernel.frames[0]
            self.counts = {point.number: point.hit_count for point in gdb.breakpoints()}
            self.step = Step(command, item, len(kernel.frames), frame.find_sal().line, frame)

    def abandon(self) -> None:
        """After a step that failed, whose second hook never ran."""
        if self.step is not None:
            self.step, self.is_waiting = None, False
            hide_stops(False)

    def after(self) -> None:
        """At a prompt, gdb runs this hook as soon as the step has begun. In a script it waits for the stop."""
        thread = gdb.selected_thread()
        if self.step is not None and not self.is_following:
            self.is_waiting = thread is not None and thread.is_running()
            if not self.is_waiting:
                self.complete()

    def complete(self) -> None:
        step = self.step
        if step is None:
            return
        self.is_following = True
        try:
            finished = is_stopped() and not self.follow(step)
        finally:
            self.is_following = False
            self.abandon()
        if finished:
            say("the work-item has finished, and so has its group; `continue` goes on")
        elif is_stopped() and not self.is_at_stand_in:
            self.show(step)

    def hits(self) -> list[gdb.Breakpoint]:
        """The user's breakpoints that caused the stop. The event also has those whose conditions failed."""
        points = (point for point in getattr(self.stop, "breakpoints", ()) if not isinstance(point, Hidden))
        return [point for point in points if not point.is_valid() or point.hit_count > self.counts.get(point.number, 0)]

    def follow(self, step: Step) -> bool:
        """Completes the step. False if the work-item has ended."""
        switched = False
        while is_stopped() and not (self.hits() or self.is_at_stand_in or isinstance(self.stop, gdb.SignalEvent)):
            kernel = current_kernel()
            if kernel is None:
                return not switched
            depth, line = len(kernel.frames), kernel.frames[0].find_sal().line
            if kernel.identity() != step.item:
                switched = True
                chase(kernel, step)
            elif not switched:
                break
            elif depth > step.depth and step.command == "next" or (depth, line) == (step.depth, step.line) or not line:
                quietly(step.command)
            else:
                break
        return True

    def show(self, step: Step) -> None:
        """Prints what gdb would have."""
        hits = self.hits()
        if isinstance(self.stop, gdb.SignalEvent):
            gdb.write(f"\nStopped by {self.stop.stop_signal}.\n")
        elif hits:
            gdb.write(f"\nBreakpoint{f' {hits[0].number}' if hits[0].is_valid() else ''}, ")
        same = not hits and step.frame.is_valid() and step.frame == gdb.newest_frame()
        if same:
            gdb.execute("with print frame-info source-line -- frame")
        else:
            show_frame()
        gdb.execute("display")


def hide_stops(hidden: bool) -> bool:
    try:
        quietly(f"set suppress-cli-notifications {'on' if hidden else 'off'}")
    except gdb.error:
        return False
    return True


def at_barrier() -> bool:
    line = source_line(gdb.newest_frame())
    return b"barrier" in line or b"work_group_" in line


def line_addresses(kernel: Kernel, everywhere: bool) -> set[int]:
    """Where lines begin in the functions that are running, or in their whole files."""
    addresses = set()
    for frame in kernel.user_frames:
        symtab = frame.find_sal().symtab
        if symtab is not None:
            code = code_at(frame.pc())
            rows = (row.pc for row in symtab.linetable() if row.line)
            addresses |= {pc for pc in rows if everywhere or pc in code}
    return addresses


def chase(kernel: Kernel, step: Step) -> None:
    """Runs this thread alone until it is back in the work-item, or has left the kernel."""
    thread, hits = thread_number(), 0

    def is_back() -> bool:
        nonlocal hits
        now = current_kernel()
        if now is not None and now.identity() == step.item:
            return True
        hits += 1
        if hits == PATIENCE and focus.wanted is not None:
            for trap in lines:
                trap.enabled = False
        return False

    def wake() -> bool:
        nonlocal hits
        hits = 0
        for trap in lines:
            trap.enabled = True
        return False

    lines = [Trap(f"*{pc:#x}", is_back, thread) for pc in line_addresses(kernel, step.command == "step")]
    others = [Trap("-qualified __ocldbg_found", wake, thread)] if focus.wanted is not None else []
    outermost: gdb.Frame | None = kernel.frames[-1]
    while outermost is not None and outermost.type() == gdb.INLINE_FRAME:
        outermost = outermost.older()
    if outermost is not None and (caller := outermost.older()) is not None:
        others.append(Trap(f"*{caller.pc():#x}", lambda: True, thread))
    try:
        quietly("with scheduler-locking on -- continue")
    finally:
        for trap in lines + others:
            trap.delete()


stepper = Stepper()
