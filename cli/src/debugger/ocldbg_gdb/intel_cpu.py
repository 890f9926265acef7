"""Intel's CPU runtime keeps the variables of a function with barriers in a buffer, with a part for each work-item.

The debug information reaches a variable through a pointer in the frame. The code sets that pointer only just before it
uses the variable, so after a barrier it can still lead to another work-item's. We work out the address as the code
would, and write it to the kernel's stack early. That changes nothing for the kernel.
"""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from typing import Tuple, Union

import gdb

from .frames import OURS, code_range, disassemble, objfile, quietly, symbols
from .ids import ZERO, padded, records
from .kernels import RUNTIMES, Item, Kernel, Runtime
from .settings import settings

POINTER = re.compile(r"DW_OP_breg\d+ (-?\d+) \[\$(\w+)\]\s+\d+: DW_OP_deref\s*\.?\s*$")
INSTRUCTION = re.compile(r"(\w+)\s+(\S+),(%\w+|[^,(]*\(.*\))$")
IN_FRAME = re.compile(r"(-?0x\w+)?\(%(r[sb]p)\)$")
INDEXED = re.compile(r"(-?0x\w+)?\((%\w+)(?:,(%\w+),1)?\)$")

# A word of the frame: a register and an offset.
Place = Tuple[str, int]
# A sum of such words and of constants.
Terms = Tuple[Union[Place, int], ...]
_sums: dict[tuple[str | None, int], dict[Place, Terms]] = {}


def place(operand: str) -> Place | None:
    found = IN_FRAME.match(operand)
    return (found[2], int(found[1] or "0", 16)) if found else None


def read_stores(frame: gdb.Frame) -> list[tuple[Place, Terms | None]]:
    """Each write to the frame in the function's code, with what is written if that is a simple sum."""
    stores: list[tuple[Place, Terms | None]] = []
    registers: dict[str, Terms | None] = {}

    def terms(operand: str) -> Terms | None:
        if operand.startswith("$"):
            return (int(operand[1:], 16),)
        return (at,) if (at := place(operand)) else registers.get(operand)

    def total(*parts: Terms | None) -> Terms | None:
        return None if None in parts else tuple(term for part in parts for term in part or ())

    for _, text in disassemble(frame, code_range(frame)):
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
            stores.append((at, value))
    return stores


def widen(name: re.Match[str]) -> str:
    return "%r" + (name[1] or name[3] or name[4] or name[2] + "x")


def read_sums(frame: gdb.Frame) -> dict[Place, Terms]:
    """The words that are set to the buffer, plus the current work-item's offset in it, plus a constant."""
    stores = read_stores(frame)
    writes = Counter(at for at, _ in stores)
    # The offset is the word that grows by a constant, and the buffer's address is written once.
    growing = {at for at, value in stores if value and at in value}
    sums = {}
    for at, value in stores:
        words = [term for term in value or () if not isinstance(term, int)]
        kinds = {"offset" if word in growing else "buffer" if writes[word] == 1 else "other" for word in words}
        if value and len(words) == 2 and kinds == {"offset", "buffer"}:
            sums[at] = value
    return sums


def address(frame: gdb.Frame, at: Place) -> int:
    return int(frame.read_register(at[0])) + at[1]


def word(frame: gdb.Frame, at: Place) -> int:
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(address(frame, at), 8)), "little")


def repair(kernel: Kernel) -> dict[str, str]:
    """Sets the selected frame's pointers. Gives the variables that may still be another work-item's, and why."""
    frame = gdb.selected_frame()
    if frame not in kernel.frames or frame.function() is None:
        return {}
    variables = {symbol.name: symbol for symbol in reversed(list(symbols(frame)))}
    places = {name: quietly(f"info address {name}") for name in variables}
    # Those that move about are __local arrays, which the whole group shares anyway.
    pointers = {name: POINTER.search(text) for name, text in places.items() if "multi-location" not in text}
    if not any(pointers.values()):
        return {}
    file = objfile(frame)
    key = (file.filename if file else None, code_range(frame).start)
    if key not in _sums:
        _sums[key] = read_sums(frame)

    doubts = {}
    for name, pointer in pointers.items():
        if pointer is None:
            if not variables[name].is_argument:
                doubts[name] = "not kept across barriers, after which it is another work-item's"
        elif terms := _sums[key].get(at := (pointer[2], int(pointer[1]))):
            right = sum(term if isinstance(term, int) else word(frame, term) for term in terms) % 2**64
            if right != word(frame, at):
                gdb.selected_inferior().write_memory(address(frame, at), right.to_bytes(8, "little"))
        else:
            doubts[name] = "perhaps another work-item's, unless the kernel has used it since the last barrier"
    return doubts


def has_ids(frame: gdb.Frame) -> bool:
    return any(symbol.name == "__ocl_dbg_gid0" for symbol in symbols(frame))


class IntelCpu(Runtime):
    def runs(self, frame: gdb.Frame) -> bool:
        return not (frame.name() or "").startswith(OURS) and has_ids(frame)

    def holds_kernels(self, file_name: str) -> bool:
        return file_name.startswith("<in-memory")

    def announces_kernels(self, file_name: str) -> bool:
        return re.search(r"/lib(intelocl|OclCpuBackEnd)[^/]*$", file_name) is not None

    def identity(self, kernel: Kernel) -> tuple[int, ...] | None:
        try:
            frame = next(frame for frame in kernel.user_frames if has_ids(frame))
            return tuple(int(frame.read_var(f"__ocl_dbg_gid{axis}")) for axis in range(3))
        except gdb.error:
            return None

    def item(self, kernel: Kernel) -> Item:
        ids = self.identity(kernel)
        if ids is None:
            return Item()
        launch = settings.launch
        offset = padded(launch and launch["offset"] or None, 0)
        if ids == offset:
            return Item(ids, ZERO, ZERO)
        if launch and launch["local"]:
            size = padded(launch["local"], 1)
            group, local = zip(*(divmod(ids[axis] - offset[axis], size[axis]) for axis in range(3)))
            return Item(ids, group, local)
        fitting = [item for _, item in records(kernel) if item.global_id == ids]
        # Records that disagree come from different launches.
        return fitting[0] if fitting and all(item == fitting[0] for item in fitting) else Item(ids)

    def calls_marker(self, kernel: Kernel) -> bool:
        return next(records(kernel), None) is not None

    def check_variables(self, kernel: Kernel) -> dict[str, str]:
        return repair(kernel)

    def on_stop(self, kernel: Kernel) -> None:
        selected = gdb.selected_frame()
        try:
            for frame in kernel.user_frames:
                frame.select()
                with suppress(gdb.error, RuntimeError):
                    repair(kernel)
        finally:
            selected.select()


RUNTIMES.append(IntelCpu())
