"""PoCL 3 runs a work-group as loops over its work-items, and makes each variable an array `[z][y][x]`.

The loops' counters have no debug information. They are found from the kernel's first instructions, which store the
group's size, if the kernel needs it, and then three zeros.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import dropwhile

import gdb

from .frames import code_range, disassemble, objfile
from .ids import ZERO, padded, records
from .kernels import RUNTIMES, Item, Kernel, Runtime
from .settings import settings

ENTRY = "_pocl_kernel_"
# Each kernel's code is kept in a folder named after the work-group's size.
LIBRARY = re.compile(r"/([^/]+)/(\d+)-(\d+)-(\d+)(?:-[a-z0-9]+)*/\1\.so$")
BETTER = "Intel's CPU runtime (-d intel-cpu) shows every variable"
STORE = re.compile(r"movq\s+\$(0x[0-9a-f]+),(-?0x[0-9a-f]+)?\(%(r[sb]p)\)")


@dataclass
class Layout:
    """What is known of one compiled kernel."""

    code: range
    size: tuple[int, ...] | None
    # For each dimension: the register that the counter's address is relative to, the offset, and where it is first set.
    counters: list[tuple[str, int, int]]
    first_marker: int | None


_layouts: dict[tuple[str, int], Layout] = {}


def layout(kernel: Kernel) -> Layout | None:
    frame = kernel.frames[-1]
    function, file = frame.function(), objfile(frame)
    if function is None or file is None:
        return None
    code = code_range(frame)
    key = (file.filename or "", code.start)
    if key not in _layouts:
        _layouts[key] = read_layout(frame, key[0], code)
    return _layouts[key]


def read_layout(frame: gdb.Frame, path: str, code: range) -> Layout:
    folder = LIBRARY.search(path)
    size = tuple(int(side) for side in folder.groups()[1:]) if folder else None
    if size is not None and 0 in size:
        size = None
    listing = disassemble(frame, code)
    counters = find_counters(listing, size) if size else []
    first_marker = next((address for address, text in listing if "<__ocldbg_seen" in text), None)
    return Layout(code, size, counters, first_marker)


def find_counters(listing: list[tuple[int, str]], size: tuple[int, ...]) -> list[tuple[str, int, int]]:
    stores = [(match, address) for address, text in listing if (match := STORE.match(text))][:6]
    zeros = list(dropwhile(lambda store: int(store[0][1], 16) in size, stores))[:3]
    if [match[1] for match, _ in zeros] != ["0x0"] * 3:
        return []
    # Each loop ends by comparing its counter with the size.
    code = {" ".join(text.split()) for _, text in listing}
    for axis, (match, _) in enumerate(zeros):
        if size[axis] > 1 and f"cmpq ${size[axis]:#x},{match[2] or ''}(%{match[3]})" not in code:
            return []
    return [(match[3], int(match[2] or "0", 16), address) for match, address in zeros]


def local_id(kernel: Kernel) -> tuple[int, ...] | None:
    found, frame = layout(kernel), kernel.frames[-1]
    if found is None or found.size is None:
        return None
    if found.size == (1, 1, 1):
        return (0, 0, 0)
    if not found.counters:
        return None
    if frame.pc() <= found.counters[-1][2]:
        return (0, 0, 0)
    read = gdb.selected_inferior().read_memory
    addresses = (int(frame.read_register(register)) + offset for register, offset, _ in found.counters)
    ids = tuple(int.from_bytes(bytes(read(address, 8)), "little") for address in addresses)
    return ids if all(ids[axis] < found.size[axis] for axis in range(3)) else None


def is_per_item(kernel: Kernel, frame: gdb.Frame, kind: gdb.Type) -> bool:
    """Whether a variable of this type, in this frame, is one of PoCL's arrays."""
    found = layout(kernel)
    # Helper functions that were not inlined have ordinary variables.
    if found is None or found.size in (None, (1, 1, 1)) or frame.pc() not in found.code:
        return False
    for side in reversed(found.size or ()):
        if kind.code != gdb.TYPE_CODE_ARRAY or kind.range() != (0, side - 1):
            return False
        kind = kind.target()
    return True


class Pocl(Runtime):
    def runs(self, frame: gdb.Frame) -> bool:
        # The entry function may have left the stack by a tail call.
        return self.holds_kernels(gdb.solib_name(frame.pc()) or "") or self.is_entry(frame)

    def is_entry(self, frame: gdb.Frame) -> bool:
        return (frame.name() or "").startswith(ENTRY)

    def holds_kernels(self, file_name: str) -> bool:
        return LIBRARY.search(file_name) is not None

    def kernel_name(self, function: str) -> str:
        if function.startswith(ENTRY):
            return function[len(ENTRY) :].rpartition("_workgroup")[0] or function
        return super().kernel_name(function)

    def item(self, kernel: Kernel) -> Item:
        found, local = layout(kernel), local_id(kernel)
        if found is None or found.first_marker is None:
            return Item(local_id=local)
        last = next((item for caller, item in records(kernel) if caller in found.code), None)
        before_marker = kernel.frames[-1].pc() <= found.first_marker
        if local is None:
            # Optimised code has no counters to read.
            return Item() if last is None or before_marker else last
        if local == ZERO and before_marker:
            # The group has only begun, so any record is another's. With none, it is the thread's first group.
            if last is None and settings.launch and settings.launch["in_order"]:
                return Item(padded(settings.launch["offset"], 0), ZERO, ZERO)
            return Item(local_id=local)
        if last is None or last.global_id is None or last.local_id is None:
            return Item(local_id=local)
        ids = tuple(last.global_id[axis] - last.local_id[axis] + local[axis] for axis in range(3))
        return Item(ids, last.group_id, local)

    def identity(self, kernel: Kernel) -> tuple[int, ...] | None:
        return local_id(kernel)

    def calls_marker(self, kernel: Kernel) -> bool:
        found = layout(kernel)
        return found is not None and found.first_marker is not None

    def local_stand_in(self, kernel: Kernel, wanted: tuple[int, ...]) -> tuple[int, ...] | None:
        found = None if self.calls_marker(kernel) else layout(kernel)
        if found is None or found.size is None:
            return None
        offset = padded(settings.launch["offset"] if settings.launch else None, 0)
        return tuple((wanted[axis] - offset[axis]) % found.size[axis] for axis in range(3))

    def require_variables(self, kernel: Kernel) -> None:
        found = layout(kernel)
        if found is None or found.size is None:
            raise gdb.GdbError(f"This code of PoCL's does not keep the work-items' variables apart. {BETTER}.")

    def subscripts(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str:
        if symbol.type is None or not is_per_item(kernel, frame, symbol.type):
            return ""
        local = local_id(kernel)
        if local is None:
            raise gdb.GdbError(
                f"PoCL's code does not show which work-item is running. Try a local size of 1. {BETTER}."
            )
        return "".join(f"[{index}]" for index in reversed(local))


RUNTIMES.append(Pocl())
