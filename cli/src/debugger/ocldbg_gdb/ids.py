"""Which work-item a stopped thread is running. What cannot be known is `None`, never a guess."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import gdb

from . import pocl
from .frames import Kernel, Runtime, has_intel_ids
from .settings import settings

ZERO = (0, 0, 0)
# The marker's record, as `comgr_capture::work_item_marker` documents it.
MAGIC = b"\x7focldbg!"
RECORD = struct.Struct("<8s10Q8s")
# It lies 8 KiB below the function that called the marker, which may be a helper function that has returned.
NEAREST, FARTHEST = 4096, 16384


@dataclass
class Item:
    global_id: tuple[int, ...] | None = None
    group_id: tuple[int, ...] | None = None
    local_id: tuple[int, ...] | None = None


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
        _, caller, *words, end = RECORD.unpack_from(stack, at)
        if end == MAGIC:
            yield caller, Item(tuple(words[:3]), tuple(words[3:6]), tuple(words[6:]))
        at = stack.find(MAGIC, at + 8)


def intel_global_id(kernel: Kernel) -> tuple[int, ...] | None:
    try:
        frame = next(frame for frame in kernel.user_frames if has_intel_ids(frame))
        return tuple(int(frame.read_var(f"__ocl_dbg_gid{axis}")) for axis in range(3))
    except gdb.error:
        return None


def padded(values: Sequence[int] | None, fill: int) -> tuple[int, ...]:
    return (*(values or ()), fill, fill, fill)[:3]


def on_intel(kernel: Kernel) -> Item:
    ids = intel_global_id(kernel)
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


def on_pocl(kernel: Kernel) -> Item:
    layout, local = pocl.layout(kernel), pocl.local_id(kernel)
    if layout is None or layout.first_marker is None:
        return Item(local_id=local)
    last = next((item for caller, item in records(kernel) if caller in layout.code), None)
    before_marker = kernel.frames[-1].pc() <= layout.first_marker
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


def current_item(kernel: Kernel) -> Item:
    if kernel.runtime is Runtime.GPU:
        return Item()
    return on_intel(kernel) if kernel.runtime is Runtime.INTEL_CPU else on_pocl(kernel)


def identity(kernel: Kernel) -> tuple[int, ...] | None:
    """What tells the work-items of one group apart, at the least cost."""
    if kernel.runtime is Runtime.GPU:
        return None
    return intel_global_id(kernel) if kernel.runtime is Runtime.INTEL_CPU else pocl.local_id(kernel)


def calls_marker(kernel: Kernel) -> bool:
    """Whether the marker would tell us when a work-item of this kernel starts."""
    if kernel.runtime is Runtime.POCL:
        layout = pocl.layout(kernel)
        return layout is not None and layout.first_marker is not None
    return kernel.runtime is Runtime.GPU or next(records(kernel), None) is not None
