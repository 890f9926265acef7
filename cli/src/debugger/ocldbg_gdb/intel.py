"""Intel's CPU runtime keeps the variables of a function with barriers in a buffer, with a part for each work-item.

The debug information reaches a variable through a pointer in the frame. The code sets that pointer only just before it
uses the variable, so after a barrier it can still lead to another work-item's. We work out the address as the code
would, and set the pointer early. That changes nothing for the kernel.
"""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from .frames import Kernel, Runtime, code_range, disassemble, objfile, quietly, symbols

POINTER = re.compile(r"DW_OP_(?:breg\d+|fbreg) (-?\d+) \[\$(\w+)\]\s+\d+: DW_OP_deref\s*\.?\s*$")
INSTRUCTION = re.compile(r"(\w+)\s+(?:(.*),)?(%\w+|(?:-?0x\w+)?\(%r[sb]p\)|.*)$")
IN_FRAME = re.compile(r"(-?0x\w+)?\(%(r[sb]p)\)$")
KEPT = ("%rbx", "%r12", "%r13", "%r14", "%r15")
# No work-group's buffer is larger.
SPAN = 1 << 26

_sums: dict[tuple[str | None, int], dict[tuple[str, int], tuple[str, ...]]] = {}


def place(operand: str) -> tuple[str, int] | None:
    found = IN_FRAME.match(operand)
    return (found[2], int(found[1] or "0", 16)) if found else None


def read_sums(frame: gdb.Frame) -> dict[tuple[str, int], tuple[str, ...]]:
    """The places in the frame that are set to a sum of other places and constants, and each sum's operands."""
    sums: dict[tuple[str, int], tuple[str, ...]] = {}
    registers: dict[str, tuple[str, ...] | None] = {}

    def terms(operand: str) -> tuple[str, ...] | None:
        if operand.startswith("%"):
            return registers.get(operand, (operand,) if operand in KEPT else None)
        return (operand,) if operand.startswith("$") or place(operand) else None

    for _, text in disassemble(frame, code_range(frame)):
        parts = INSTRUCTION.match(text.strip())
        if parts is None or parts[2] is None:
            registers.clear()
            continue
        operation, source, target = parts[1], terms(parts[2]), parts[3]
        if target.startswith("%"):
            old = terms(target)
            added = old + source if old and source and operation == "add" else None
            # A write to %eax or %r8d spoils %rax or %r8.
            registers[re.sub(r"(?<=\d)[dwb]$", "", target.replace("%e", "%r"))] = None
            registers[target] = source if operation == "mov" else added
        elif operation == "mov" and source and len(source) > 1 and (stored := place(target)):
            # Operands in memory outlast those in registers.
            if stored not in sums or not any(term in KEPT for term in source):
                sums[stored] = source
    return sums


def word(frame: gdb.Frame, at: tuple[str, int]) -> int:
    address = int(frame.read_register(at[0])) + at[1]
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(address, 8)), "little")


def evaluate(frame: gdb.Frame, term: str) -> int:
    if at := place(term):
        return word(frame, at)
    return int(term[1:], 16) if term.startswith("$") else int(frame.read_register(term[1:]))


def pointer_of(symbol: gdb.Symbol) -> tuple[str, int] | None:
    """Where the selected frame holds the pointer to a variable, if it is reached through one."""
    found = POINTER.search(quietly(f"info address {symbol.name}"))
    return (found[2], int(found[1])) if found else None


def repair(kernel: Kernel) -> dict[str, str]:
    """Sets the selected frame's pointers. Gives the variables that may still be another work-item's, and why."""
    frame = gdb.selected_frame()
    if kernel.runtime is not Runtime.INTEL_CPU or frame not in kernel.frames or frame.function() is None:
        return {}
    variables = {symbol.name: symbol for symbol in reversed(list(symbols(frame)))}
    pointers = {name: at for name, symbol in variables.items() if (at := pointer_of(symbol))}
    if not pointers:
        return {}
    file = objfile(frame)
    key = (file and file.filename, code_range(frame).start)
    if key not in _sums:
        _sums[key] = read_sums(frame)
    shared = "shared by the work-group: after a barrier it is the last work-item's"
    doubts = {
        name: shared
        for name, symbol in variables.items()
        if name not in pointers and not symbol.is_argument and "multi-location" not in quietly(f"info address {name}")
    }
    for name, at in pointers.items():
        doubts[name] = "perhaps another work-item's, unless the kernel has used it since the last barrier"
        with suppress(KeyError, gdb.error):
            right = sum(evaluate(frame, term) for term in _sums[key][at]) % 2**64
            # The buffer is on the stack, above the frame.
            if 0 < right - int(frame.read_register("sp")) < SPAN:
                if right != word(frame, at):
                    address = int(frame.read_register(at[0])) + at[1]
                    gdb.selected_inferior().write_memory(address, right.to_bytes(8, "little"))
                del doubts[name]
    return doubts


def repair_all(kernel: Kernel) -> None:
    if kernel.runtime is not Runtime.INTEL_CPU:
        return
    selected = gdb.selected_frame()
    try:
        for frame in kernel.user_frames:
            frame.select()
            with suppress(gdb.error, RuntimeError):
                repair(kernel)
    finally:
        selected.select()
