"""Reads from x86 code how far apart the elements of the arrays in its frame are.

The debug information has an element's type, but not the padding that a runtime adds where the compiler has aligned it.
"""

from __future__ import annotations

import re
from collections import defaultdict

from .stores import Place

ARRAY = re.compile(r"lea\s+(-?0x\w+)?\(%(r[sb]p|rbx)(?:,(%\w+),1)?\),(%\w+)$")
SCALE = re.compile(r"(shl|imul)\s+\$(0x\w+),(?:\S+,)?(%\w+)$")
ADD = re.compile(r"add\s+(%\w+),(%\w+)$")


def scale(text: str, register: str) -> int | None:
    """What an instruction multiplies by, if the product goes to this register."""
    found = SCALE.match(text)
    if found is None or found[3] != register:
        return None
    return 1 << int(found[2], 16) if found[1] == "shl" else int(found[2], 16)


def outer_strides(listing: list[tuple[int, str]]) -> dict[Place, set[int]]:
    """For each array, the factors of the first index that the code adds to its address."""
    code = [text.strip() for _, text in listing]
    found: dict[Place, set[int]] = defaultdict(set)
    for at, text in enumerate(code):
        if (array := ARRAY.match(text)) is None:
            continue
        # The index is part of the address, or else is scaled and added next, perhaps after it is fetched.
        uses = [(at, array[3])] if array[3] else []
        for later in range(at + 2, min(at + 4, len(code))):
            if (add := ADD.match(code[later])) and add[2] == array[4]:
                uses.append((later, add[1]))
        for use, register in uses[:1]:
            if factor := scale(code[use - 1], register):
                found[array[2], int(array[1] or "0", 16)].add(factor)
    return found
