"""The user's breakpoints, and our own. One of the user's is never deleted or replaced: an editor holds on to it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import gdb

from .frames import without_output

WRAPPED = re.compile(r'\$_ocl_item\(\d+(?:, (".*"))?\)$')
EXPLICIT = re.compile(r"-source (.*) -line (\d+)$")
FUNCTION = re.compile(r"(?:-qualified |-function )*([A-Za-z_]\w*)$")


class Hidden(gdb.Breakpoint):
    """A breakpoint of our own, which the user does not see."""

    def __init__(self, location: str, thread: int | None = None) -> None:
        # gdb remarks on a pending breakpoint, even a hidden one.
        without_output(lambda: gdb.Breakpoint.__init__(self, location, internal=True))
        self.silent = True
        if thread is not None:
            self.thread = thread


class Trap(Hidden):
    """It asks a function whether to stop. A GPU's debugger asks once for the whole wave."""

    def __init__(self, location: str, stops: Callable[[], bool], thread: int | None = None) -> None:
        super().__init__(location, thread)
        self.stops = stops

    def stop(self) -> bool:
        return self.stops()


def is_users(point: gdb.Breakpoint) -> bool:
    return point.visible and point.type == gdb.BP_BREAKPOINT


def user_breakpoints() -> list[gdb.Breakpoint]:
    return [point for point in gdb.breakpoints() if is_users(point)]


def numbered(number: int) -> gdb.Breakpoint | None:
    return next((point for point in gdb.breakpoints() if point.number == number), None)


def locations(point: gdb.Breakpoint) -> list[Any]:
    """Before gdb 13 there is no way to ask."""
    return [] if point.pending else [place for place in getattr(point, "locations", ()) if place.address]


def function_name(point: gdb.Breakpoint) -> str | None:
    """The name that a breakpoint was set on, if it is a bare one."""
    name = FUNCTION.match(point.location or "")
    return name[1] if name else None


def resolve(location: str) -> list[gdb.Symtab_and_line]:
    """The places in loaded code that a breakpoint's location names."""
    # gdb takes only the short forms here.
    if explicit := EXPLICIT.match(location):
        location = f"'{explicit[1]}':{explicit[2]}"
    try:
        return list(gdb.decode_line(re.sub(r"^(-qualified |-function )+", "", location))[1] or ())
    except gdb.error:
        return []


def own_condition(point: gdb.Breakpoint) -> str | None:
    wrapped = WRAPPED.match(point.condition or "")
    return json.loads(wrapped[1] or "null") if wrapped else point.condition


def wrapped(number: int, condition: str | None) -> str:
    """Our condition. The user's rides along as text, so that we can read it for the work-item that has come."""
    return f"$_ocl_item({number}{f', {json.dumps(condition, ensure_ascii=False)}' if condition else ''})"
