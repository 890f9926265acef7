"""PoCL 3 runs a work-group as loops over its work-items, and makes each variable an array `[z][y][x]`.

The loops' counters have no debug information. They are found from the kernel's first instructions, which store the
group's size, if the kernel needs it, and then three zeros. The group's id is an argument of the runtime's call.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

import gdb

from . import launches
from .breakpoints import Trap, resolve
from .flow import Flow
from .frames import address_of, code_at, disassemble, source, thread_number, value_at
from .ids import ZERO, records
from .kernels import RUNTIMES, Item, Kernel, Runtime, variables
from .settings import settings
from .stores import Place
from .strides import outer_strides

ENTRY = "_pocl_kernel_"
# Each kernel's code is kept in a folder named after the work-group's size.
LIBRARY = re.compile(r"/([^/]+)/(\d+)-(\d+)-(\d+)(?:-[a-z0-9]+)*/\1\.so$")
BETTER = "Intel's CPU runtime (-d intel-cpu) shows every variable"
STORE = re.compile(r"movq\s+\$(0x[0-9a-f]+),((-?0x[0-9a-f]+)?\(%(r[sb]p|rbx)\))")
MARKER = "<__ocldbg_seen"
# How many groups may begin, with nobody asking for an id, before they are no longer watched.
PATIENCE = 64
# On x86-64, an array of at least so many bytes is aligned to as many, and PoCL pads each work-item's to match.
LARGE_ARRAY = 16
# A struct is aligned to this if it is passed by value. An attribute may ask for more.
BY_VALUE, ALIGNMENTS = 8, [1 << power for power in range(8)]


@dataclass
class Counter:
    register: str
    offset: int
    operand: str
    first_set: int


class Layout:
    """What is known of one compiled kernel."""

    def __init__(self, path: str, code: range) -> None:
        folder = LIBRARY.search(path)
        size = tuple(int(side) for side in folder.groups()[1:]) if folder else ZERO
        self.code, self.size = code, None if 0 in size else size
        self.listing = disassemble(code)
        self.counters = find_counters(self.listing, self.size) if self.size else []
        self.markers = {address for address, text in self.listing if MARKER in text}
        targets = tuple(f",{counter.operand}" for counter in self.counters)
        # Where a work-item's turn begins, and where it begins after another's.
        writes = {at: text for at, text in self.listing if text.endswith(targets) and not text.startswith("cmp")}
        self.turns, self.later_turns = set(writes), {at for at, text in writes.items() if "$0x0," not in text}
        self.loop_starts: dict[tuple[int, str], bool] = {}

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.listing, self.turns)

    @cached_property
    def planes(self) -> dict[Place, set[int]]:
        return outer_strides(self.listing)

    def stride(self, frame: gdb.Frame, first: gdb.Value) -> int | None:
        """The bytes from one work-item's variable to the next one's, if they are known. `first` is the first's."""
        size, kind = first.type.sizeof, first.type.strip_typedefs().code
        if self.size is None or kind not in (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            return size
        places = [(name, address_of(first) - int(frame.read_register(name))) for name in ["rsp", "rbp", "rbx"]]
        planes = {plane for place in places for plane in self.planes.get(place, ())}
        padded = {size + -size % alignment for alignment in ALIGNMENTS}
        fitting = [stride for stride in padded if stride * self.size[0] * self.size[1] in planes]
        if len(fitting) == 1:
            return fitting[0]
        if kind == gdb.TYPE_CODE_ARRAY:
            return size + -size % LARGE_ARRAY if size >= LARGE_ARRAY else size
        return None if size % BY_VALUE else size

    @cached_property
    def unmarked(self) -> set[int]:
        """The code that a group can come to before any of its work-items has called the marker."""
        return self.flow.reached(self.code.start, self.markers)


_layouts: dict[tuple[str, int], Layout] = {}


def layout_at(address: int) -> Layout | None:
    code = code_at(address)
    key = (gdb.solib_name(address) or "", code.start)
    if code and key not in _layouts:
        _layouts[key] = Layout(key[0], code)
    return _layouts.get(key)


def layout(kernel: Kernel) -> Layout | None:
    return layout_at(kernel.frames[-1].pc())


def find_counters(listing: list[tuple[int, str]], size: tuple[int, ...]) -> list[Counter]:
    stores = [(match, address) for address, text in listing if (match := STORE.match(text))][:6]
    zeros = list(dropwhile(lambda store: int(store[0][1], 16) in size, stores))[:3]
    if [match[1] for match, _ in zeros] != ["0x0"] * 3:
        return []
    # Each loop ends by comparing its counter with the size.
    code = {" ".join(text.split()) for _, text in listing}
    if any(size[axis] > 1 and f"cmpq ${size[axis]:#x},{match[2]}" not in code for axis, (match, _) in enumerate(zeros)):
        return []
    return [Counter(match[4], int(match[3] or "0", 16), match[2], address) for match, address in zeros]


def local_id(kernel: Kernel) -> tuple[int, ...] | None:
    found, frame = layout(kernel), kernel.frames[-1]
    if found is None or found.size is None:
        return None
    if found.size == (1, 1, 1):
        return ZERO
    if not found.counters:
        return None
    if frame.pc() <= found.counters[-1].first_set:
        return ZERO
    read = gdb.selected_inferior().read_memory
    addresses = (int(frame.read_register(counter.register)) + counter.offset for counter in found.counters)
    ids = tuple(int.from_bytes(bytes(read(address, 8)), "little") for address in addresses)
    return ids if all(ids[axis] < found.size[axis] for axis in range(3)) else None


class Groups:
    """Notes the group that each thread begins. That costs a stop, so it lapses when nobody asks."""

    def __init__(self) -> None:
        self.traps: dict[str, Trap] = {}
        self.begun: dict[int, tuple[int, ...]] = {}
        self.unasked = 0
        self.is_only_source = False

    def watch(self, path: str) -> None:
        folder = LIBRARY.search(path)
        if folder and path not in self.traps and "x86-64" in gdb.selected_inferior().architecture().name():
            for place in resolve(f"{ENTRY}{folder[1]}_workgroup"):
                if gdb.solib_name(place.pc) == path:
                    self.traps[path] = Trap(f"*{place.pc:#x}", self.begin)

    def begin(self) -> bool:
        frame = gdb.newest_frame()
        self.begun[thread_number()] = tuple(int(frame.read_register(name)) for name in ["rdx", "rcx", "r8"])
        self.unasked += 1
        if self.unasked > PATIENCE and not (self.is_only_source and settings.work_item is not None):
            self.begun.clear()
            for trap in self.traps.values():
                trap.enabled = False
        return False

    def current(self, found: Layout) -> tuple[int, ...] | None:
        self.unasked, self.is_only_source = 0, not found.markers
        for trap in self.traps.values():
            if not trap.enabled:
                trap.enabled = True
        return self.begun.get(thread_number())


class Pocl(Runtime):
    def __init__(self) -> None:
        self.groups = Groups()

    def runs(self, frame: gdb.Frame) -> bool:
        # The entry function may have left the stack by a tail call.
        return self.holds_kernels(gdb.solib_name(frame.pc()) or "") or self.is_entry(frame)

    def is_entry(self, frame: gdb.Frame) -> bool:
        return (frame.name() or "").startswith(ENTRY)

    def holds_kernels(self, file_name: str) -> bool:
        return LIBRARY.search(file_name) is not None

    def on_load(self, file_name: str) -> None:
        self.groups.watch(file_name)

    def on_free(self, file_name: str) -> None:
        if trap := self.groups.traps.pop(file_name, None):
            trap.delete()

    def kernel_name(self, function: str) -> str:
        if function.startswith(ENTRY):
            return function[len(ENTRY) :].rpartition("_workgroup")[0] or function
        return super().kernel_name(function)

    def item(self, kernel: Kernel) -> Item:
        found, local = layout(kernel), local_id(kernel)
        if found is None:
            return Item()
        group, offset, size = self.groups.current(found), launches.of_kernel(kernel.name).offset, found.size
        if group and offset and size and local:
            return Item(
                tuple(offset[axis] + group[axis] * size[axis] + local[axis] for axis in range(3)), group, local, size
            )
        # The marker's last record is of this group if every way here passes the marker.
        is_later = local not in (None, ZERO) and not found.later_turns & found.unmarked
        is_fresh = is_later or kernel.frames[-1].pc() not in found.unmarked
        last = next((item for caller, item in records(kernel) if caller in found.code), None) if is_fresh else None
        if last is None or last.global_id is None or last.local_id is None:
            return Item(None, group, local, size)
        if local is None:
            # Optimised code has no counters to read.
            return last if self.optimises(kernel) else Item(None, last.group_id, None, size)
        ids = tuple(last.global_id[axis] - last.local_id[axis] + local[axis] for axis in range(3))
        return Item(ids, last.group_id, local, size)

    def identity(self, kernel: Kernel) -> tuple[int, ...] | None:
        if found := layout(kernel):
            self.groups.current(found)
        return local_id(kernel)

    def calls_marker(self, kernel: Kernel) -> bool:
        found = layout(kernel)
        return found is not None and bool(found.markers)

    def line_starts(self, address: int) -> set[int]:
        found = layout_at(address)
        return found.flow.starts(address) if found else {address}

    def may_begin_loop(self, frame: gdb.Frame, counter: gdb.Symbol) -> bool:
        found, key = layout_at(frame.pc()), (frame.pc(), counter.name)
        if found is None:
            return super().may_begin_loop(frame, counter)
        if key not in found.loop_starts:
            line = (counter.symtab.filename, counter.line)
            found.loop_starts[key] = found.flow.precedes_test(frame.pc(), line, counter.name)
        return found.loop_starts[key]

    def optimises(self, kernel: Kernel) -> bool:
        # The releases that do also inline the kernel into their own function.
        return any((frame.name() or "").startswith(ENTRY) for frame in (kernel.frames[-1], inlined_in(kernel)))

    def require_variables(self, kernel: Kernel) -> None:
        found = layout(kernel)
        if found is None or found.size is None:
            raise gdb.GdbError(f"This code of PoCL's does not keep the work-items' variables apart. {BETTER}.")

    def check_variables(self, kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
        found = layout(kernel)
        if found is None or frame.pc() not in found.code or found.size == (1, 1, 1):
            return {}
        whole = (symbol for symbol in variables(frame).values() if not self.is_misplaced(kernel, frame, symbol))
        shared = (symbol.name for symbol in whole if symbol.needs_frame and not is_only_read(kernel, frame, symbol))
        doubts = dict.fromkeys(shared, "not kept apart by this code of PoCL's, so perhaps another work-item's")
        for name, symbol in variables(frame).items():
            with suppress(gdb.error):
                if self.is_misplaced(kernel, frame, symbol) and not found.stride(frame, symbol.value(frame)[0][0][0]):
                    doubts[name] = "perhaps misread, as this code of PoCL's does not show whether it is padded"
        return doubts

    def is_misplaced(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> bool:
        found, kind = layout(kernel), symbol.type
        # Helper functions that were not inlined have ordinary variables.
        if found is None or kind is None or found.size in (None, (1, 1, 1)) or frame.pc() not in found.code:
            return False
        for side in reversed(found.size or ()):
            if kind.code != gdb.TYPE_CODE_ARRAY or kind.range() != (0, side - 1):
                return False
            kind = kind.target()
        return True

    def locate(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> gdb.Value:
        found, local = layout(kernel), local_id(kernel)
        if found is None or found.size is None or local is None:
            raise gdb.GdbError(
                f"PoCL's code does not show which work-item is running. Try a local size of 1. {BETTER}."
            )
        first = symbol.value(frame)[0][0][0]
        stride = found.stride(frame, first) or first.type.sizeof
        index = local[0] + found.size[0] * (local[1] + found.size[1] * local[2])
        return value_at(address_of(first) + index * stride, first.type)


def is_only_read(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> bool:
    """Whether this is a parameter of the kernel's that its source neither assigns to nor takes the address of."""
    text, name = b"\n".join(source(frame)[symbol.line - 1 :]), re.escape(symbol.name.encode())
    before, after = (
        rb"(?:[(,=]\s*&|\+\+|--)\s*",
        rb"(?:\s*\.\s*\w+|\s*\[[^;]*?\])*\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)",
    )
    is_written = re.search(rb"%s\b%s\b|\b%s\b%s" % (before, name, name, after), text)
    return symbol.is_argument and frame == kernel.frames[-1] and bool(text) and not is_written


def inlined_in(kernel: Kernel) -> gdb.Frame:
    frame = kernel.frames[-1]
    return (frame.older() if frame.type() == gdb.INLINE_FRAME else None) or frame


RUNTIMES.append(Pocl())
