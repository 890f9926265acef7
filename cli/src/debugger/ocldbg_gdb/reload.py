"""Keeps breakpoints for code in memory that goes away and comes back, as on a second `run` or a second build.

gdb does that for shared libraries. Here it would report an error and disable them for good. It says nothing of one
that is disabled already, so each is put to sleep until there is code for it again.
"""

from __future__ import annotations

import gdb

from . import conditions
from .breakpoints import is_users, locations, resolve, user_breakpoints
from .focus import focus
from .frames import file_at

REGISTER = "-qualified __jit_debug_register_code"

_homes: dict[int, set[str]] = {}
_addresses: dict[int, set[int]] = {}
_asleep: set[int] = set()


def note(point: gdb.Breakpoint) -> None:
    if is_users(point) and (places := locations(point)) and point.number not in _asleep:
        addresses = {place.address for place in places}
        if _addresses.get(point.number) != addresses:
            _addresses[point.number], _homes[point.number] = addresses, {file_at(address) for address in addresses}


def put_to_sleep(point: gdb.Breakpoint) -> None:
    if point.enabled:
        _asleep.add(point.number)
        point.enabled = False


def before_load() -> bool:
    """gdb parses conditions before it tells us of code in memory. With ours, it would no longer wait for code."""
    for point in conditions.take_over_pending(only_found=False):
        put_to_sleep(point)
    return False


def on_free(file: gdb.Objfile) -> None:
    if not (file.filename or "").startswith("<in-memory"):
        return
    focus.unpark()
    focus.silence_markers()
    for point in user_breakpoints():
        homes = _homes.get(point.number, set())
        if file.filename in homes:
            homes.remove(file.filename)
            _addresses.pop(point.number, None)
            if not homes:
                put_to_sleep(point)


def on_load() -> None:
    for point in user_breakpoints() if _asleep else []:
        if point.number in _asleep and resolve(point.location or ""):
            _asleep.remove(point.number)
            point.enabled = True
            note(point)
