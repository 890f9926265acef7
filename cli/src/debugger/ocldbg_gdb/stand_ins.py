"""Hidden breakpoints that stop for one of the user's, where gdb has not put it.

gdb gives a line one place in each block, but a runtime may run several copies of it. And newer compilers give a
kernel's name to a wrapper, which has none of its variables.
"""

from __future__ import annotations

from typing import Any

import gdb

from .breakpoints import Hidden, function_name, is_users, locations, resolve, user_breakpoints
from .builds import builds
from .flow import true_start
from .frames import function_at, objfile_at, show_frame
from .kernels import runtime_at
from .libraries import is_of_a_runtime
from .settings import settings


class StandIn(Hidden):
    """It has a condition and no `stop` method, as only a condition can choose a GPU's lane."""

    def __init__(self, point: gdb.Breakpoint, address: int, thread: int | None = None, remark: str = "") -> None:
        super().__init__(f"*{address:#x}", thread)
        self.point, self.address, self.home, self.remark = point, address, objfile_at(address), remark
        # An editor takes a stop with no reason for a crash.
        self.silent = not settings.in_editor
        self.condition = f"$_ocl_stand_in({point.number})"
        _all.append(self)
        self.follow()

    def follow(self) -> None:
        if self.enabled != self.point.enabled:
            self.enabled = self.point.enabled
        if self.commands != self.point.commands:
            self.commands = self.point.commands or ""
        if not self.remark and self.thread != self.point.thread:
            self.thread = self.point.thread

    def remove(self) -> None:
        _all.remove(self)
        self.delete()


_all: list[StandIn] = []
# For each of the user's breakpoints, the addresses that it had when it was given its stand-ins.
_placed: dict[int, set[int]] = {}
_unused: set[tuple[int, int]] = set()
_hit: list[gdb.Breakpoint] = []


def starts(point: gdb.Breakpoint, address: int) -> set[int]:
    """Where a breakpoint is to stop, given that gdb has put it at this address."""
    name, runtime = function_name(point), runtime_at(address)
    if runtime is None:
        is_ours = name is not None and (bool(builds.first_lines_of(name)) or function_at(address) != name)
        return set() if is_ours and is_of_a_runtime(address) else {address}
    if (point.location or "").startswith("*"):
        return {address}
    # Beside its twin lies the program's own build, which has no lines and never runs.
    if objfile_at(address) is None and builds.first_lines_of(name or ""):
        return set()
    body = [first for line in builds.first_lines_of(name or "") for first in first_addresses(line, address)]
    found = {start for place in body or [address] for start in runtime.line_starts(place)}
    return found if runtime.has_lanes else set(map(true_start, found))


def first_addresses(line: str, neighbour: int) -> list[int]:
    """The first address of a line in each function of the object that `neighbour` is in."""
    found: dict[str | None, int] = {}
    for place in resolve(line):
        if place.symtab is not None and place.symtab.objfile == objfile_at(neighbour):
            for row in sorted(row.pc for row in place.symtab.linetable() if row.line == place.line):
                found.setdefault(function_at(row), row)
    return list(found.values())


def use(location: Any, is_used: bool) -> None:
    """Disables one of a breakpoint's locations, or enables it if it was we who disabled it."""
    key = (location.owner.number, location.address)
    if not is_used and location.enabled:
        _unused.add(key)
        location.enabled = False
    elif is_used and key in _unused:
        _unused.remove(key)
        location.enabled = True


def place_all() -> None:
    """Anew, as more is known of the kernels."""
    _placed.clear()
    for point in user_breakpoints():
        place(point)


def place(point: gdb.Breakpoint) -> None:
    if not is_users(point):
        return
    own = locations(point)
    addresses = {location.address for location in own}
    if _placed.get(point.number) != addresses:
        _placed[point.number] = addresses
        wanted = {start for address in addresses for start in starts(point, address)}
        present = {other.address: other for other in _all if other.point is point and not other.remark}
        for address in present.keys() - wanted:
            present[address].remove()
        for address in wanted - addresses - present.keys():
            StandIn(point, address)
        for location in own:
            use(location, location.address in wanted)
    for stand_in in _all:
        if stand_in.point is point:
            stand_in.follow()


def forget(point: gdb.Breakpoint) -> None:
    for stand_in in [stand_in for stand_in in _all if stand_in.point is point]:
        stand_in.remove()
    _placed.pop(point.number, None)


def on_free(file: gdb.Objfile) -> None:
    for stand_in in [stand_in for stand_in in _all if stand_in.home == file]:
        stand_in.remove()
    # gdb would leave a breakpoint in the memory that is about to go, and then fail to take it out.
    for point in user_breakpoints() if (file.filename or "").startswith("<in-memory") else []:
        for location in locations(point):
            if objfile_at(location.address) == file:
                use(location, False)


def count_hit(point: gdb.Breakpoint) -> bool:
    """Whether a stand-in stops, as it does unless its breakpoint is still to be ignored."""
    if point.ignore_count > 0:
        point.ignore_count -= 1
        return False
    _hit.append(point)
    return True


def on_stop(event: gdb.StopEvent) -> bool:
    """Reports a stop at a stand-in as gdb would have, and says whether this is one."""
    here = [point for point in getattr(event, "breakpoints", ()) if isinstance(point, StandIn)]
    stand_in = next((stand_in for stand_in in here if stand_in.point in _hit), None)
    _hit.clear()
    if stand_in is None:
        return False
    point = stand_in.point
    if stand_in.silent and not point.silent:
        kind = "Temporary breakpoint" if point.temporary else "Breakpoint"
        remark = f" ({point.location}), {stand_in.remark}:\n" if stand_in.remark else ", "
        gdb.write(f"\n{kind} {point.number}{remark}")
        show_frame()
        gdb.execute("display")
    if point.temporary:
        point.delete()
    return True
