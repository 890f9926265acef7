"""Work-items' ids: the records of them that the marker leaves, and OpenCL's functions that give them."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

import gdb

from . import launches
from .frames import quietly
from .kernels import Item, Kernel, current_kernel
from .settings import settings

ZERO = (0, 0, 0)
# The marker's record, as `comgr_capture::work_item_marker` documents it.
MAGIC = b"\x7focldbg!"
RECORD = struct.Struct("<8s10Q8s3Q")
# It lies 8 KiB below the function that called the marker, which may be a helper function that has returned.
NEAREST, FARTHEST = 4096, 16384

IDS = ["get_global_id", "get_local_id", "get_group_id", "get_global_offset"]
SIZES = ["get_global_size", "get_local_size", "get_num_groups"]


def spell(ids: Sequence[int]) -> str:
    """`37` or `3,5`, as `--work-item` takes it."""
    used = max((axis for axis, value in enumerate(ids) if value), default=0) + 1
    if settings.launch:
        used = max(used, len(settings.launch["global"]))
    return ",".join(str(value) for value in ids[:used])


def records(kernel: Kernel) -> Iterator[tuple[int, Item]]:
    """What the marker has left on this thread's stack: where it was called from, and by whom."""
    top = int((kernel.user_frames or kernel.frames)[0].read_register("sp"))
    try:
        stack = bytes(gdb.selected_inferior().read_memory(top - FARTHEST, FARTHEST - NEAREST))
    except gdb.MemoryError:
        return
    at = stack.find(MAGIC)
    while 0 <= at <= len(stack) - RECORD.size:
        _, caller, *words, end, x, y, z = RECORD.unpack_from(stack, at)
        if end == MAGIC:
            yield caller, Item(tuple(words[:3]), tuple(words[3:6]), tuple(words[6:]), (x, y, z))
        at = stack.find(MAGIC, at + 8)


def answer(kernel: Kernel, function: str) -> tuple[int, ...] | None:
    """What one of `IDS` or `SIZES` gives for each dimension."""
    item, launch = kernel.item(), launches.of_kernel(kernel.name)
    size, local = launch.size, launch.local or item.group_size
    groups = tuple(-(-size[axis] // local[axis]) for axis in range(3)) if size and local else None
    known = [item.global_id, item.local_id, item.group_id, launch.offset, size, item.group_size or local, groups]
    return known[(IDS + SIZES).index(function)]


class IdFunction(gdb.Function):
    """$_ocl_id("FUNCTION", DIMENSION): what get_global_id or one of its kin gives in the current work-item."""

    def __init__(self) -> None:
        super().__init__("_ocl_id")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        function, axis, kernel = arguments[0].string(), int(arguments[1]), current_kernel()
        if kernel is None:
            raise gdb.GdbError("This thread is not in a kernel.")
        if function == "get_work_dim":
            value = launches.of_kernel(kernel.name).dimensions
        elif 0 <= axis < 3:
            value = known[axis] if (known := answer(kernel, function)) else None
        else:
            value = int(function in SIZES)
        if value is None:
            raise gdb.GdbError(f"What {function} gives is not known here.")
        return gdb.Value(value).cast(gdb.selected_frame().architecture().integer_type(64, False))


def install() -> None:
    IdFunction()
    for function in IDS + SIZES:
        quietly(f'macro define {function}(axis) $_ocl_id("{function}", axis)')
    quietly('macro define get_work_dim() $_ocl_id("get_work_dim", 0)')
    place = "(get_global_id({0}) - get_global_offset({0}))".format
    linear = f"({place(0)} + get_global_size(0) * ({place(1)} + get_global_size(1) * {place(2)}))"
    quietly(f"macro define get_global_linear_id() {linear}")
    linear = "(get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)))"
    quietly(f"macro define get_local_linear_id() {linear}")
