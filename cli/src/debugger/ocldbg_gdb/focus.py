"""Stops at the user's breakpoints for one work-item alone.

Each breakpoint gets the condition `$_ocl_item(N)`, which is exact but costs a stop of the process. So a breakpoint that
other work-items keep hitting is parked: disabled until the marker compiled into the kernel says that ours is running.
"""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable
from contextlib import suppress

import gdb

from .frames import objfile, quietly, say, show_frame, thread_number, without_output
from .ids import spell
from .kernels import Item, Kernel, current_kernel, in_c, is_kernel_code

# A hit in our work-item's group spends 1 of this, as the runtime may come back to ours with no marker. Others spend more.
PATIENCE, OTHER_GROUP = 2048, 32
NOT_REACHED = "was never reached: it is outside the range of every launch with a breakpoint, or had run already"
CONDITION = re.compile(r'\$_ocl_item\(\d+(?:, (".*"))?\)$')


class Trap(gdb.Breakpoint):
    """A breakpoint of our own, which the user does not see."""

    def __init__(self, location: str, stops: Callable[[], bool], thread: int | None = None) -> None:
        # gdb remarks on a pending breakpoint, even a hidden one.
        without_output(lambda: gdb.Breakpoint.__init__(self, location, internal=True))
        self.silent = True
        self.stops = stops
        if thread is not None:
            self.thread = thread

    def stop(self) -> bool:
        return self.stops()


def user_breakpoints() -> list[gdb.Breakpoint]:
    return [point for point in gdb.breakpoints() if point.visible and point.type == gdb.BP_BREAKPOINT]


def own_condition(point: gdb.Breakpoint) -> str | None:
    wrapped = CONDITION.match(point.condition or "")
    return json.loads(wrapped[1] or "null") if wrapped else point.condition


class Focus:
    def __init__(self) -> None:
        self.wanted: tuple[int, ...] | None = None
        self.marker: Trap | None = None
        self.editing = False
        self.parked: set[int] = set()
        # The late stop that is on its way: its trap, and the breakpoint that it stands in for.
        self.late: tuple[Trap, gdb.Breakpoint] | None = None
        self.reset()

    def reset(self) -> None:
        if self.late is not None and self.late[0].is_valid():
            self.late[0].delete()
        self.late = None
        self.reached = self.stopped = False
        # The thread that runs our work-item, the item's kernel and group, and on a GPU its lane.
        self.owner: int | None = None
        self.kernel: str | None = None
        self.group: tuple[int, ...] | None = None
        self.lane: int | None = None
        self.spent = 0
        # The function and line of breakpoints that our work-item may have passed unrecognised.
        self.blind: dict[int, tuple[str | None, int]] = {}
        self.unpark()

    def choose(self, wanted: tuple[int, ...] | None) -> None:
        self.wanted = wanted
        self.reset()
        if wanted is not None and self.marker is None:
            self.set_marker()
        for point in user_breakpoints():
            self.restrict(point)
        for file in gdb.objfiles():
            if is_kernel_code(file):
                self.tell_marker(file)

    def set_marker(self) -> None:
        self.marker = Trap("__ocldbg_found", self.found)

    def restrict(self, point: gdb.Breakpoint) -> None:
        """Gives a breakpoint our condition, or takes it away. A pending one has yet to parse its own."""
        if self.editing or not point.visible or point.type != gdb.BP_BREAKPOINT or point.pending:
            return
        condition = own_condition(point)
        if self.wanted is not None or "&&" in (condition or ""):
            # The user's condition rides along as text, since `&&` cannot be trusted: see `in_c`.
            text = f", {json.dumps(condition, ensure_ascii=False)}" if condition else ""
            condition = f"$_ocl_item({point.number}{text})"
        if condition != point.condition:
            self.editing = True
            try:
                point.condition = condition
            finally:
                self.editing = False

    def tell_marker(self, file: gdb.Objfile | None) -> bool:
        symbol = file and (file.lookup_global_symbol("__ocldbg_wanted") or file.lookup_static_symbol("__ocldbg_wanted"))
        if not symbol:
            return False
        try:
            words = struct.pack("<3Q", *(self.wanted or [2**64 - 1] * 3))
            gdb.selected_inferior().write_memory(int(symbol.value().address or 0), words)
        except (gdb.error, TypeError):
            return False
        return True

    def admits(self, number: int) -> bool:
        """Whether breakpoint `number` stops here."""
        kernel = current_kernel()
        if kernel is None or self.wanted is None:
            return True
        item, thread = kernel.item(), thread_number()
        on_gpu = kernel.runtime.has_lanes
        if item.global_id == self.wanted or (on_gpu and thread == self.owner) or self.stands_in(kernel, item):
            self.arrive(kernel, item)
            self.stopped = True
            return True

        # Our work-item has ended if its thread is in another group.
        if thread == self.owner and None not in (item.group_id, self.group) and item.group_id != self.group:
            self.owner = None
        # So it has if another kernel runs, or if its thread begins a group.
        if kernel.name != self.kernel or (thread == self.owner and item == Item(local_id=(0, 0, 0))):
            self.owner = None
        self.spent += OTHER_GROUP if self.owner is None else thread == self.owner
        frame = kernel.frames[0]
        told = self.tell_marker(objfile(frame))
        park = (
            told and (self.spent >= PATIENCE or (on_gpu and self.owner is None)) and kernel.runtime.calls_marker(kernel)
        )
        if park or item.global_id is None:
            self.blind[number] = (frame.name(), frame.find_sal().line)
        elif number not in self.parked:
            self.blind.pop(number, None)
        if park:
            self.parked.add(number)
            next(point for point in user_breakpoints() if point.number == number).enabled = False
        return False

    def stands_in(self, kernel: Kernel, item: Item) -> bool:
        """Where groups cannot be told apart, the work-item's place in its group must do."""
        local = kernel.runtime.local_stand_in(kernel, self.wanted) if self.wanted else None
        if local is None:
            return False
        if item.local_id == local and not self.stopped:
            say(f"this kernel asks for no id, so on this runtime it stops for local id {spell(local)} in every group")
        return item.local_id == local

    def arrive(self, kernel: Kernel, item: Item) -> None:
        self.reached, self.owner, self.spent = True, thread_number(), 0
        self.kernel, self.group = kernel.name, item.group_id
        self.blind.clear()
        self.unpark()

    def unpark(self) -> None:
        for point in user_breakpoints():
            if point.number in self.parked:
                point.enabled = True
        self.parked.clear()

    def found(self) -> bool:
        kernel = current_kernel()
        if kernel is not None and self.wanted is not None:
            if self.owner != thread_number():
                self.stop_late(kernel)
            self.arrive(kernel, kernel.item())
            with suppress(gdb.error):
                self.lane = int(gdb.parse_and_eval("$_lane")) if kernel.runtime.has_lanes else None
        return False

    def stop_late(self, kernel: Kernel) -> None:
        """Stops on return from the first marker, if a breakpoint lay before it. Up to there all work-items do alike."""
        frames = kernel.user_frames
        for point in user_breakpoints():
            function, line = self.blind.get(point.number, (None, 0))
            if function and any(frame.name() == function and frame.find_sal().line >= line for frame in frames):
                self.late = (Trap(f"*{frames[0].pc():#x}", lambda: holds(point), thread_number()), point)  # noqa: B023
                return

    def on_stop(self, event: gdb.StopEvent) -> None:
        self.unpark()
        if self.lane is not None and thread_number() == self.owner:
            with suppress(gdb.error):
                quietly(f"lane {self.lane}")
        if self.late is None or self.late[0] not in getattr(event, "breakpoints", ()):
            return
        (trap, point), self.late, self.stopped = self.late, None, True
        trap.enabled = False
        gdb.write(f"\nBreakpoint {point.number} ({point.location}), at the work-item's first id call:\n")
        show_frame()
        if point.temporary:
            point.delete()

    def on_exit(self) -> None:
        if self.wanted is not None and not self.stopped:
            reason = "ran, but came to no breakpoint" if self.reached else NOT_REACHED
            say(f"work-item {spell(self.wanted)} {reason}")


def holds(point: gdb.Breakpoint) -> bool:
    """Whether the user's own condition holds. As in gdb, one that cannot be tested stops."""
    condition = own_condition(point) if point.is_valid() else "0"
    if condition is None:
        return True
    try:
        if kernel := current_kernel():
            kernel.runtime.check_variables(kernel)
        quietly(in_c(f"set var $_ocl_holds = ({condition})"))
    except gdb.error as error:
        say(f"the condition of breakpoint {point.number} cannot be tested: {error}")
        return True
    return bool(gdb.convenience_variable("_ocl_holds"))


focus = Focus()


class ItemFunction(gdb.Function):
    """$_ocl_item(N[, "CONDITION"]): whether breakpoint N stops, given the work-item that `ocl item` chose."""

    def __init__(self) -> None:
        super().__init__("_ocl_item")

    def invoke(self, *arguments: gdb.Value) -> int:
        number = int(arguments[0])
        return int(focus.admits(number) and all(holds(p) for p in user_breakpoints() if p.number == number))
