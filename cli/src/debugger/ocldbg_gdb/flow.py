"""Finds where a line begins in x86 code, and each copy of it in code that runs a work-group's items in turn.

A line has many rows in the line table, and a breakpoint belongs only at those where a work-item comes to it afresh. So
the code is followed from each place where a work-item's turn begins, up to the first row of the line on every path.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Optional, Tuple

import gdb

from .frames import blocks_at, code_at, disassemble

JUMP = re.compile(r"(?:notrack\s+)?(j\w+)\s+(?:0x([0-9a-f]+)|\*)")
LOAD = re.compile(r"\w+\s.*,%\w+\s*(#.*)?$")
SPILL = re.compile(r"v?mov\w*\s+%\w+,\S*\(%r[sb]p\)$")
# The marker calls this after each barrier, on the barrier's own line.
RESUMED = "<__ocldbg_resumed"

# A file and a number.
Line = Tuple[Optional[str], int]


class Flow:
    """One function's code."""

    def __init__(self, listing: list[tuple[int, str]], turns: Iterable[int]) -> None:
        self.text = dict(listing)
        addresses = list(self.text)
        self.following = dict(zip(addresses, addresses[1:]))
        self.entry = min(addresses, default=0)
        self.turns = {self.entry, *turns, *(address for address, text in listing if RESUMED in text)}
        symtabs = {symtab.filename: symtab for address in addresses if (symtab := gdb.find_pc_line(address).symtab)}
        rows = {row.pc for symtab in symtabs.values() for row in symtab.linetable() if row.line}
        # Code with no line of its own has no row, and gdb takes it for more of whatever lies before it.
        self.rows = {address: line_at(address) for address in rows if address in self.text}
        self.callers = {address: calling_lines(address) for address in self.rows}

    def successors(self, address: int) -> list[int]:
        text, following = self.text[address], self.following.get(address)
        jump = JUMP.match(text)
        if jump and jump[2] is None:
            # A switch, which may lead to any code that nothing falls into.
            return [after for before, after in self.following.items() if self.text[before].startswith("jmp")]
        targets = [int(jump[2], 16)] if jump else []
        targets += [following] if following and not text.startswith(("jmp", "ret", "ud2")) else []
        return [target for target in targets if target in self.text]

    def reached(self, start: int, ends: set[int]) -> set[int]:
        """The code that is reached from `start` without going past any of `ends`."""
        seen, waiting = set(), [start]
        while waiting:
            address = waiting.pop()
            if address not in seen:
                seen.add(address)
                waiting += [] if address in ends else self.successors(address)
        return seen

    def is_on(self, address: int, line: Line) -> bool:
        return line == self.rows[address] or line in self.callers[address]

    def starts(self, chosen: int) -> set[int]:
        """Where the line of `chosen` begins. That is `chosen` itself wherever it will do."""
        return {chosen if leads_on else row for row, leads_on in self.first_rows(chosen).items()} or {chosen}

    def optimised_starts(self, chosen: int) -> set[int]:
        """The same where blocks are in any order, so that `chosen` may be on a branch of the line that is not taken."""
        rows = self.first_rows(chosen) if line_at(chosen) != line_at(self.entry) else {}
        return set(rows) if any(rows.values()) else {chosen, *rows}

    def first_rows(self, chosen: int) -> dict[int, bool]:
        """The first row of the line of `chosen` on each path, and whether it leads to `chosen` within the line."""
        line, found = line_at(chosen), {}
        elsewhere = self.turns | {address for address in self.rows if not self.is_on(address, line)}
        # With each address goes whether the turn began in the middle of the line.
        waiting = [(turn, RESUMED in self.text[turn] and line in lines_at(turn)) for turn in self.turns - {self.entry}]
        # The function's own line begins before its parameters are in place.
        waiting.append((self.entry, True))
        seen = set()
        while waiting:
            address, midway = state = waiting.pop()
            if state in seen:
                continue
            seen.add(state)
            if address in self.rows and not self.is_on(address, line):
                midway = False
            elif address in self.rows and not midway:
                if not self.resumes(address):
                    found[address] = chosen in self.reached(address, elsewhere - {address})
                continue
            waiting += [(target, midway) for target in self.successors(address) if RESUMED not in self.text[target]]
        return found

    def precedes_test(self, address: int, line: Line, name: str) -> bool:
        """Whether code can be come to from outside a loop's scope, with the loop's test still ahead.

        `line` is the loop's head, which declares `name`.
        """

        def is_inside(row: int) -> bool:
            return any(symbol.name == name and symbol.line == line[1] for block in blocks_at(row) for symbol in block)

        waiting = [(row, False) for row in self.rows if not self.is_on(row, line) and not is_inside(row)]
        seen = set(waiting)
        while waiting:
            at, has_begun = waiting.pop()
            if at == address:
                return True
            targets = self.successors(at)
            for target in targets if len(targets) == 1 or not has_begun else []:
                is_row = target in self.rows
                state = (target, has_begun or is_row)
                if state not in seen and (not is_row or self.is_on(target, line)):
                    seen.add(state)
                    waiting.append(state)
        return False

    def resumes(self, address: int | None) -> bool:
        """Whether code only leads up to the marker after a barrier."""
        seen = set()
        while address is not None and address not in seen and "<__ocldbg_" not in self.text[address]:
            seen.add(address)
            targets = self.successors(address)
            address = targets[0] if len(targets) == 1 else None
        return address is not None and RESUMED in self.text[address]


def line_at(address: int) -> Line:
    place = gdb.find_pc_line(address)
    return (place.symtab.filename if place.symtab else None, place.line)


def true_start(address: int) -> int:
    """Where a line begins, if its row at `address` lies in the middle of an earlier line, and else `address`.

    Even without optimisation, a constant that two lines need is loaded once, and may be put down to the later one.
    """
    line, before, end = line_at(address), line_at(address - 1), address
    if before[0] != line[0] or not 0 < before[1] < line[1]:
        return address
    while line_at(end) == line and (last := gdb.find_pc_line(end).last):
        end = last + 1
    if line_at(end) != before:
        return address
    for at, text in disassemble(range(address, code_at(address).stop)):
        if at >= end and line_at(at) == line:
            return true_start(at)
        is_harmless = at >= end or LOAD.match(text) or (at > address and SPILL.match(text))
        if JUMP.match(text) or text.startswith("ret") or not is_harmless:
            break
    return address


def calling_lines(address: int) -> set[Line]:
    """The lines that call the inlined functions which the code is in. gdb gives such a function its caller's line."""
    inlined = (block.function for block in blocks_at(address)[:-1] if block.function is not None)
    return {(function.symtab.filename, function.line) for function in inlined}


def lines_at(address: int) -> set[Line]:
    return {line_at(address), *calling_lines(address)}
