"""Gives the user's breakpoints a condition of ours, which asks for the work-item and then tests their own."""

from __future__ import annotations

import re
from typing import Any

import gdb

from . import stand_ins
from .breakpoints import is_users, locations, numbered, own_condition, resolve, user_breakpoints, wrapped
from .expressions import evaluate
from .focus import focus
from .frames import quietly, say
from .kernels import runtime_at
from .settings import settings

_editing: set[int] = set()
_doubted: set[str] = set()


def set_condition(point: gdb.Breakpoint, condition: str | None) -> None:
    if condition != point.condition:
        _editing.add(point.number)
        try:
            point.condition = condition
        finally:
            _editing.discard(point.number)


def restrict(point: gdb.Breakpoint) -> None:
    """Puts our condition on a breakpoint, or takes it away. A pending one has yet to parse its own."""
    if point.number in _editing or not is_users(point) or point.pending:
        return
    if hasattr(point, "stop"):
        return restrict_method(point)
    condition = own_condition(point)
    chosen = focus.wanted is not None or settings.stop_launch is not None
    # One that we have taken over stays ours, as gdb may be unable to parse it.
    is_ours = condition != point.condition or any(runtime_at(place.address) for place in locations(point))
    if chosen or (condition and is_ours):
        condition = wrapped(point.number, condition)
    set_condition(point, condition)


def restrict_method(point: Any) -> None:
    """An editor's log point has a `stop` method, beside which gdb allows no condition."""
    if "stop" not in vars(point):
        own = point.stop
        vars(point)["stop"] = lambda: focus.admits(point.number) and own()


def restrict_all() -> None:
    for point in user_breakpoints():
        restrict(point)


def pending_condition(point: gdb.Breakpoint) -> str | None:
    """Before gdb 16, the condition of a pending breakpoint is only in its listing."""
    listed = re.search(r"<PENDING>.*? if (.*)", quietly(f"info breakpoints {point.number}"))
    return own_condition(point) or (listed[1].strip() if listed else None)


def take_over_pending(only_found: bool) -> list[gdb.Breakpoint]:
    """Takes each pending condition from gdb before it is parsed, as it may name what only we know."""
    taken = []
    for point in user_breakpoints():
        condition = pending_condition(point) if point.pending else None
        if condition and (not only_found or resolve(point.location or "")):
            set_condition(point, wrapped(point.number, condition))
            taken.append(point)
    return taken


def holds(point: gdb.Breakpoint) -> bool:
    """Whether the user's own condition holds. As in gdb, one that cannot be tested stops."""
    condition = own_condition(point)
    if condition is None:
        return True
    try:
        value, doubts = evaluate(f"({condition}) ? 1 : 0")
    except (gdb.error, gdb.GdbError) as error:
        say(f"the condition of breakpoint {point.number} cannot be tested: {error}")
        return True
    for name, doubt in doubts.items():
        if (text := f"the condition of breakpoint {point.number} may be wrong, as {name} is {doubt}") not in _doubted:
            _doubted.add(text)
            say(text)
    return bool(value)


class ItemFunction(gdb.Function):
    """$_ocl_item(N[, "CONDITION"]): whether breakpoint N stops, given the work-item and the launch that are chosen."""

    def __init__(self) -> None:
        super().__init__("_ocl_item")

    def invoke(self, *arguments: gdb.Value) -> int:
        point = numbered(int(arguments[0]))
        return int(point is not None and focus.admits(point.number) and holds(point))


class StandInFunction(gdb.Function):
    """$_ocl_stand_in(N): whether breakpoint N would stop here, if it were here."""

    def __init__(self) -> None:
        super().__init__("_ocl_stand_in")

    def invoke(self, *arguments: gdb.Value) -> int:
        point = numbered(int(arguments[0]))
        if point is None:
            return 0
        method = getattr(point, "stop", None)
        stops = method() if method else focus.admits(point.number) and holds(point)
        return int(bool(stops) and stand_ins.count_hit(point))
