"""Stops at the user's breakpoints for one work-item alone, and in one launch alone.

Each breakpoint gets a condition that asks `admits`, which is exact but costs a stop of the process. So a breakpoint
that others keep hitting is parked: disabled until the marker compiled into the kernel says that our work-item is near,
or the program makes our launch.
"""

from __future__ import annotations

import math
import re
import struct

import gdb

from . import launches
from .breakpoints import Trap, numbered, user_breakpoints
from .frames import objfile, say, source, thread_number
from .ids import ZERO, spell
from .kernels import Item, Kernel, current_kernel, is_kernel_code
from .settings import settings
from .stand_ins import StandIn

# A hit in our work-item's group spends 1 of this, as the runtime may come back to ours with no marker. Others spend more.
PATIENCE, OTHER_GROUP = 2048, 32
# No marker comes before a kernel's first id call. In a launch of at most so many work-items, breakpoints up to there are
# therefore not parked, until others have hit them so often.
SMALL_LAUNCH, EARLY_HITS = 1024, 4096
ID_CALL = re.compile(rb"\bget_(global|local|group)_(linear_)?id\b")
NOT_REACHED = "was never reached: it is outside the range of every launch with a breakpoint, or had run already"
OPTIMISED = "optimised code runs several work-items at once, and moves their lines"


def is_early_in_a_small_launch(kernel: Kernel) -> bool:
    size = launches.of_kernel(kernel.name).size
    if size is None or math.prod(size) > SMALL_LAUNCH:
        return False
    bodies = [frame for frame in kernel.user_frames if frame.function() is not None]
    return all(
        not any(map(ID_CALL.search, source(frame)[frame.function().line - 1 : frame.find_sal().line - 1]))
        for frame in bodies
    )


class Focus:
    def __init__(self) -> None:
        self.wanted: tuple[int, ...] | None = None
        self.markers: list[Trap] = []
        self.parked: set[int] = set()
        self.late: StandIn | None = None
        self.reset()

    def reset(self) -> None:
        self.launched = self.reached = self.stopped = self.optimised = False
        self.unplaced: str | None = None
        self.early_hits = 0
        self.lose_sight()

    def lose_sight(self) -> None:
        self.drop_late()
        # The thread or wave that runs our work-item, and the item's kernel and group.
        self.owner: gdb.InferiorThread | None = None
        self.kernel: str | None = None
        self.group: tuple[int, ...] | None = None
        self.spent = 0
        # The function and line of breakpoints that our work-item may have passed unrecognised.
        self.blind: dict[int, tuple[str | None, int]] = {}
        self.unpark()

    def drop_late(self) -> None:
        if self.late is not None and self.late.is_valid():
            self.late.remove()
        self.late = None

    def choose(self, wanted: tuple[int, ...] | None) -> None:
        self.wanted, settings.work_item = wanted, wanted and list(wanted) or None
        self.reached = self.stopped = False
        self.lose_sight()
        self.set_markers()
        for file in gdb.objfiles():
            if is_kernel_code(file):
                self.tell_marker(file)

    def set_markers(self) -> None:
        for trap in self.markers:
            trap.delete()
        hooks = [("__ocldbg_found", self.found), ("__ocldbg_near", self.near)] if self.wanted is not None else []
        self.markers = [Trap(f"-qualified {function}", hook) for function, hook in hooks]

    def revive_markers(self) -> None:
        """After the code that they were in has gone."""
        if not all(trap.enabled for trap in self.markers):
            self.set_markers()

    def silence_markers(self) -> None:
        for trap in self.markers:
            trap.enabled = False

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

    def on_launch(self) -> bool:
        """The chosen launch is being made, or is over."""
        if launches.chosen_is_under_way():
            self.launched = True
            self.lose_sight()
            self.revive_markers()
        return False

    def admits(self, number: int) -> bool:
        """Whether breakpoint `number` stops here."""
        kernel = current_kernel()
        if kernel is None:
            return True
        if not launches.is_chosen(kernel.name):
            if not launches.chosen_is_under_way():
                self.park(number)
            return False
        if self.wanted is None:
            return True
        item = kernel.item()
        if item.global_id == self.wanted or self.stands_in(kernel):
            self.arrive(kernel, item)
            self.stopped = True
            return True
        self.pass_by(number, kernel, item)
        return False

    def pass_by(self, number: int, kernel: Kernel, item: Item) -> None:
        self.revive_markers()
        is_owner = gdb.selected_thread() is self.owner
        # Our work-item has ended if its thread has, or is in another group or at the start of one.
        moved_on = item.group_id != self.group and None not in (item.group_id, self.group)
        if is_owner and (moved_on or (item.global_id is None and item.local_id == ZERO)):
            self.owner = None
        if self.owner is not None and (kernel.name != self.kernel or not self.owner.is_valid()):
            self.owner = None
        on_gpu, frame = kernel.runtime.has_lanes, kernel.frames[0]
        if self.owner is None:
            self.spent += PATIENCE if on_gpu else OTHER_GROUP
        elif is_owner and not on_gpu:
            self.spent += 1
        told = self.tell_marker(objfile(frame))
        park = told and self.spent >= PATIENCE and kernel.runtime.calls_marker(kernel)
        if park and not on_gpu and self.early_hits < EARLY_HITS and is_early_in_a_small_launch(kernel):
            park, self.early_hits = False, self.early_hits + 1
        if item.global_id is None:
            self.unplaced = kernel.name
        if park or item.global_id is None:
            self.blind[number] = (frame.name(), frame.find_sal().line)
        elif number not in self.parked:
            self.blind.pop(number, None)
        if park:
            self.park(number)

    def stands_in(self, kernel: Kernel) -> bool:
        """Whether this is as close as we can come to a work-item in code that runs several at once."""
        is_next = not kernel.has_turns and gdb.selected_thread() is self.owner and not self.stopped
        if is_next and self.wanted is not None:
            say(f"this is the first stop after work-item {spell(self.wanted)} began, but {OPTIMISED}")
        return is_next

    def arrive(self, kernel: Kernel, item: Item) -> None:
        self.reached, self.owner, self.spent = True, gdb.selected_thread(), 0
        self.kernel, self.group, self.optimised = kernel.name, item.group_id, not kernel.has_turns
        self.blind.clear()
        self.unpark()

    def park(self, number: int) -> None:
        if (point := numbered(number)) is not None:
            self.parked.add(number)
            point.enabled = False

    def unpark(self) -> None:
        parked, self.parked = self.parked, set()
        for point in user_breakpoints():
            if point.number in parked:
                point.enabled = True

    def chosen_kernel(self) -> Kernel | None:
        kernel = current_kernel()
        if kernel is None or launches.is_chosen(kernel.name):
            return kernel
        if not launches.chosen_is_under_way():
            self.silence_markers()
        return None

    def near(self) -> bool:
        """The work-item before ours is running, so ours may be about to start."""
        if (kernel := self.chosen_kernel()) is not None:
            # The question also has the runtime's module keep track of ids again.
            kernel.identity()
            self.spent = 0
            self.unpark()
        return False

    def found(self) -> bool:
        if (kernel := self.chosen_kernel()) is not None:
            if self.owner is not gdb.selected_thread() and kernel.has_turns:
                self.stop_late(kernel)
            self.arrive(kernel, kernel.item())
        return False

    def stop_late(self, kernel: Kernel) -> None:
        """Stops on return from the first marker, if a breakpoint lay before it. Up to there all work-items do alike."""
        frames = kernel.user_frames
        passed = []
        for point in user_breakpoints():
            function, line = self.blind.get(point.number, (None, 0))
            if function and any(frame.name() == function and frame.find_sal().line >= line for frame in frames):
                passed.append(point)
        if passed:
            others = "".join(f", also for breakpoint {point.number} ({point.location})" for point in passed[1:])
            self.late = StandIn(passed[0], frames[0].pc(), thread_number(), f"at the work-item's first id call{others}")

    def on_stop(self) -> None:
        self.unpark()

    def on_resume(self) -> None:
        if self.late is not None and self.late.is_valid() and self.late.hit_count:
            self.drop_late()

    def on_exit(self) -> None:
        if settings.stop_launch is not None and not self.launched:
            kernel, number = settings.stop_launch
            times = "at all" if number == 1 else f"{number} times"
            say(
                f"the program did not launch {kernel} {times}, or made that launch in a process that gdb did not follow"
            )
        elif self.wanted is not None and not self.stopped:
            say(f"work-item {spell(self.wanted)} {self.why_no_stop()}")

    def why_no_stop(self) -> str:
        if self.reached and self.optimised:
            return f"ran, but no breakpoint was hit after it began: {OPTIMISED}. Leave out --keep-opt"
        if self.reached:
            return "ran, but came to no breakpoint"
        if self.unplaced is not None:
            return f"was never reached: it is in no launch, or cannot be told from the others in {self.unplaced}"
        return NOT_REACHED


focus = Focus()
