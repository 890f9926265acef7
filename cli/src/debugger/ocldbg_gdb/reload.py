"""Keeps breakpoints for code in memory that goes away and comes back, as on a second `run` or a second build.

gdb does that for shared libraries. Here it would report an error and disable them, so they are set anew, as pending.
"""

from __future__ import annotations

from contextlib import suppress

import gdb

from .focus import focus, own_condition, user_breakpoints
from .frames import attempt

_homes: dict[int, set[gdb.Objfile]] = {}
_orphans: list[gdb.Breakpoint] = []


def note(point: gdb.Breakpoint) -> None:
    if point.visible and point.type == gdb.BP_BREAKPOINT and not point.pending:
        places = (gdb.find_pc_line(location.address or 0).symtab for location in point.locations)
        if homes := {symtab.objfile for symtab in places if symtab is not None}:
            _homes[point.number] = homes


def on_free(event: gdb.FreeObjFileEvent) -> None:
    if not (event.objfile.filename or "").startswith("<in-memory"):
        return
    focus.unpark()
    if focus.marker is not None:
        focus.marker.enabled = False
    for point in user_breakpoints():
        homes = _homes.get(point.number, set())
        if event.objfile in homes:
            homes.remove(event.objfile)
            if not homes and point.enabled:
                point.enabled = False
                _orphans.append(point)


def on_load(_: object) -> None:
    if focus.marker is not None and not focus.marker.enabled:
        focus.marker.delete()
        focus.set_marker()
    while _orphans:
        old = _orphans.pop(0)
        if old.is_valid() and not old.enabled:
            condition, commands = own_condition(old), old.commands
            before = user_breakpoints()
            attempt(f"{'tbreak' if old.temporary else 'break'} {old.location}" + f" if {condition}" * bool(condition))
            for new in user_breakpoints():
                if commands and new not in before:
                    new.commands = commands
            old.delete()


def install() -> None:
    # The first of these came with gdb 13.
    with suppress(AttributeError):
        gdb.events.free_objfile.connect(on_free)
        gdb.events.new_objfile.connect(on_load)
        gdb.events.breakpoint_created.connect(note)
        gdb.events.breakpoint_modified.connect(note)
