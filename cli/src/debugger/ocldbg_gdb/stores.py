"""Reads what unoptimised x86 code writes to its own frame."""

from __future__ import annotations

import re
from typing import Optional, Tuple, Union

from .frames import disassemble

INSTRUCTION = re.compile(r"(\w+)\s+(\S+),(%\w+|[^,(]*\(.*\))$")
IN_FRAME = re.compile(r"(-?0x\w+)?\(%(r[sb]p)\)$")
INDEXED = re.compile(r"(-?0x\w+)?\((%\w+)(?:,(%\w+),1)?\)$")

# A word of the frame: a register and an offset.
Place = Tuple[str, int]
# A sum of such words and of constants.
Terms = Tuple[Union[Place, int], ...]
Store = Tuple[int, Place, Optional[Terms]]


def place(operand: str) -> Place | None:
    found = IN_FRAME.match(operand)
    return (found[2], int(found[1] or "0", 16)) if found else None


def read_stores(code: range) -> list[Store]:
    """Each write to the frame in a function's code: its address, the word, and what is written if that is a simple sum."""
    stores: list[Store] = []
    registers: dict[str, Terms | None] = {}

    def terms(operand: str) -> Terms | None:
        if operand.startswith("$"):
            return (int(operand[1:], 16),)
        return (at,) if (at := place(operand)) else registers.get(operand)

    def total(*parts: Terms | None) -> Terms | None:
        return None if None in parts else tuple(term for part in parts for term in part or ())

    for address, text in disassemble(code):
        parts = INSTRUCTION.match(text.strip())
        if parts is None:
            registers.clear()
            continue
        operation, source, target = parts.groups()
        value = None
        if operation in ("mov", "movq"):
            value = terms(source)
        elif operation in ("add", "addq"):
            value = total(terms(target), terms(source))
        elif operation in ("sub", "subq") and source.startswith("$"):
            value = total(terms(target), (-int(source[1:], 16),))
        elif operation == "lea" and (indexed := INDEXED.match(source)):
            value = total((int(indexed[1] or "0", 16),), *(terms(name) for name in indexed.groups()[1:] if name))
        if target.startswith("%"):
            # A write to %eax, %al or %r8d spoils %rax or %r8.
            whole = re.sub(r"^%(?:e(\w\w)|([a-d])[lhx]|(si|di)l?|r(\d+)[dwb])$", widen, target)
            registers[whole] = value if whole == target else None
        elif not operation.startswith(("cmp", "test")) and (at := place(target)):
            stores.append((address, at, value))
    return stores


def widen(name: re.Match[str]) -> str:
    return "%r" + (name[1] or name[3] or name[4] or name[2] + "x")
