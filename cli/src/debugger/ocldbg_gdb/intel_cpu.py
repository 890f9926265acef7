"""Intel's CPU runtime keeps the variables of a function with barriers in a buffer, with a part for each work-item.

The debug information reaches a variable through a pointer in the frame. The code sets that pointer only just before it
uses the variable, so after a barrier it can still lead to another work-item's. We work out the address as the code
would, and write it to the kernel's stack early. That changes nothing for the kernel.

The runtime leaves out of the buffer what it sees no use of after a barrier. The marker prevents that.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import gdb

from . import launches
from .builds import builds
from .flow import Flow
from .frames import OURS, address_of, code_at, disassemble, file_at, function_at, objfile_at, quietly, symbols, value_at
from .ids import ZERO, records
from .kernels import RUNTIMES, Item, Kernel, Runtime, variables
from .stores import Place, Store, Terms, read_stores

IDS = [f"__ocl_dbg_gid{axis}" for axis in range(3)]
SYMBOL = re.compile(r"^Symbol (\w+) is (.*?), length", re.MULTILINE | re.DOTALL)
POINTER = re.compile(r"DW_OP_breg\d+ (-?\d+) \[\$(\w+)\]\s+\d+: DW_OP_deref\s*\.?\s*$")
IN_PLACE = re.compile(r"DW_OP_breg\d+ (-?\d+) \[\$(\w+)\]\s*$")

_id_stores: dict[tuple[gdb.Objfile | None, int], int] = {}
_flows: dict[tuple[gdb.Objfile | None, int], Flow] = {}
_scopes: dict[tuple[gdb.Objfile | None, int, int], dict[str, str]] = {}


@dataclass
class Buffer:
    """How one function's code finds the current work-item's variables."""

    # The word that has the work-item's offset in the buffer, if the function has barriers.
    offset: Place | None
    # The words that are set to the buffer, plus that offset, plus a constant.
    sums: dict[Place, Terms]


_buffers: dict[tuple[gdb.Objfile | None, int], Buffer] = {}


def buffer_of(frame: gdb.Frame) -> Buffer:
    code = code_at(frame.pc())
    key = (objfile_at(frame.pc()), code.start)
    if key not in _buffers:
        _buffers[key] = read_buffer(read_stores(code))
    return _buffers[key]


def read_buffer(stores: list[Store]) -> Buffer:
    writes = Counter(at for _, at, _ in stores)
    # The offset is the word that grows by a constant, and the buffer's address is written once.
    growing = {at for _, at, value in stores if value and at in value}
    spilled: dict[Place | int, Terms] = {
        at: value for _, at, value in stores if value and writes[at] == 1 and at not in growing
    }

    def expanded(terms: Terms, depth: int = 0) -> Terms:
        """With what each register was in place of the word that it was spilled to."""
        parts = (expanded(spilled[term], depth + 1) if term in spilled and depth < 8 else (term,) for term in terms)
        return tuple(term for part in parts for term in part)

    found = Buffer(None, {})
    for _, at, written in stores:
        value = expanded(written or ())
        words = [term for term in value if not isinstance(term, int)]
        kinds = {"offset" if word in growing else "buffer" if writes[word] == 1 else "other": word for word in words}
        if value and len(words) == 2 and kinds.keys() == {"offset", "buffer"}:
            found.offset, found.sums[at] = kinds["offset"], value
    return found


def address(frame: gdb.Frame, at: Place) -> int:
    return int(frame.read_register(at[0])) + at[1]


def word(frame: gdb.Frame, at: Place) -> int:
    return int.from_bytes(bytes(gdb.selected_inferior().read_memory(address(frame, at), 8)), "little")


def write(at: int, value: int) -> bool:
    """Whether the word has this value afterwards. A core cannot be written to."""
    inferior, data = gdb.selected_inferior(), value.to_bytes(8, "little")
    try:
        if bytes(inferior.read_memory(at, 8)) != data:
            inferior.write_memory(at, data)
    except gdb.error:
        return False
    return True


def location(frame: gdb.Frame, symbol: gdb.Symbol) -> str:
    """What the debug information says of where a variable is."""
    key = (objfile_at(frame.pc()), frame.block().start, frame.block().end)
    if key not in _scopes:
        _scopes[key] = dict(
            reversed(SYMBOL.findall(quietly(f"info scope *{frame.pc() - (frame.newer() is not None):#x}")))
        )
    return _scopes[key].get(symbol.name, "")


def is_private(frame: gdb.Frame, symbol: gdb.Symbol) -> bool:
    # Those that move about are __local, which the whole group shares anyway.
    return symbol.needs_frame and "multi-location" not in location(frame, symbol)


def pointer_to(frame: gdb.Frame, symbol: gdb.Symbol) -> Place | None:
    """The word of the frame that the debug information takes for a variable's address."""
    pointer = POINTER.search(location(frame, symbol))
    return (pointer[2], int(pointer[1])) if pointer else None


def repair(kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
    """Sets a frame's pointers. Gives the variables that may still be another work-item's, and why."""
    if frame.function() is None:
        return {}
    private = {name: symbol for name, symbol in variables(frame).items() if is_private(frame, symbol)}
    pointers = {name: pointer_to(frame, symbol) for name, symbol in private.items()}
    buffer = buffer_of(frame) if any(pointers.values()) else None
    if buffer is None or buffer.offset is None:
        return {}
    # The innermost function with barriers is the one that takes the work-items in turn.
    inner = next(inner for inner in kernel.user_frames if inner.function() and buffer_of(inner).offset)
    offset = word(inner, buffer_of(inner).offset or buffer.offset)

    if frame != inner and has_ids(frame):
        for name in IDS:
            write(address_of(frame.read_var(name)), int(inner.read_var(name)))

    doubts = {}
    for name, pointer in pointers.items():
        if pointer is None:
            doubts[name] = "not kept across barriers, after which it may be another work-item's"
        elif terms := buffer.sums.get(pointer):
            parts = (offset if term == buffer.offset else term for term in terms)
            right = sum(part if isinstance(part, int) else word(frame, part) for part in parts) % 2**64
            if not write(address(frame, pointer), right):
                doubts[name] = "perhaps another work-item's, as the process cannot be written to"
        else:
            doubts[name] = "perhaps another work-item's, unless the kernel has used it since the last barrier"
    return doubts


def is_passed_by_address(kind: gdb.Type) -> bool:
    """The runtime follows x86-64, where a struct goes in registers if it fits in two and is not packed."""
    kind = kind.strip_typedefs()
    if kind.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return False
    fields = ((field.bitpos or 0, field.type) for field in kind.fields() if field.type is not None)
    return kind.sizeof > 16 or any(
        at // 8 % (inner.alignof or 1) or is_passed_by_address(inner) for at, inner in fields
    )


def has_ids(frame: gdb.Frame) -> bool:
    return any(symbol.name == IDS[0] for symbol in symbols(frame))


def ids_set_at(frame: gdb.Frame) -> int:
    """The address by which a function has first set its ids. Before that, they are whatever was on the stack."""
    key = (objfile_at(frame.pc()), code_at(frame.pc()).start)
    if key not in _id_stores:
        slots = (IN_PLACE.search(location(frame, symbol)) for symbol in symbols(frame) if symbol.name in IDS)
        firsts = {at: address for address, at, _ in reversed(read_stores(code_at(frame.pc())))}
        _id_stores[key] = max((firsts.get((slot[2], int(slot[1])), 0) for slot in slots if slot), default=0)
    return _id_stores[key]


class IntelCpu(Runtime):
    def runs(self, frame: gdb.Frame) -> bool:
        if (frame.name() or "").startswith(OURS):
            return False
        # Optimised code may have lost its ids.
        return has_ids(frame) or (builds.any_optimised_has(frame) and self.holds_kernels(file_at(frame.pc())))

    def holds_kernels(self, file_name: str) -> bool:
        return file_name.startswith("<in-memory")

    def announces_kernels(self, file_name: str) -> bool:
        return re.search(r"/lib(intelocl|OclCpuBackEnd)[^/]*$", file_name) is not None

    def identity(self, kernel: Kernel) -> tuple[int, ...] | None:
        try:
            frame = next(frame for frame in kernel.user_frames if has_ids(frame))
            return tuple(int(frame.read_var(name)) for name in IDS) if frame.pc() > ids_set_at(frame) else None
        except (gdb.error, StopIteration):
            return None

    def item(self, kernel: Kernel) -> Item:
        ids, launch = self.identity(kernel), launches.of_kernel(kernel.name)
        if ids is None:
            return Item()
        if launch.offset and launch.local:
            group, local = zip(*(divmod(ids[axis] - launch.offset[axis], launch.local[axis]) for axis in range(3)))
            return Item(ids, group, local)
        fitting = [item for _, item in records(kernel) if item.global_id == ids]
        # Records that disagree come from different launches.
        if fitting and all(item == fitting[0] for item in fitting):
            return fitting[0]
        return Item(ids, ZERO, ZERO) if ids == launch.offset else Item(ids)

    def calls_marker(self, kernel: Kernel) -> bool:
        return next(records(kernel), None) is not None

    def line_starts(self, address: int) -> set[int]:
        code = code_at(address)
        if not code or not builds.is_optimised(function_at(address) or "", []):
            return {address}
        key = (objfile_at(address), code.start)
        if key not in _flows:
            _flows[key] = Flow(disassemble(code), [])
        return _flows[key].optimised_starts(address)

    def check_variables(self, kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
        return repair(kernel, frame)

    def is_misplaced(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> bool:
        """Of a struct that is passed by its address, that is what the buffer has in its place."""
        if (
            not symbol.is_argument
            or symbol.type is None
            or not is_passed_by_address(symbol.type)
            or kernel.is_optimised
        ):
            return False
        return pointer_to(frame, symbol) in buffer_of(frame).sums

    def locate(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> gdb.Value:
        value = symbol.value(frame)
        return value_at(address_of(value), value.type.pointer()).dereference()

    def on_free(self, file_name: str) -> None:
        if self.holds_kernels(file_name):
            _buffers.clear()
            _flows.clear()
            _scopes.clear()
            _id_stores.clear()


RUNTIMES.append(IntelCpu())
