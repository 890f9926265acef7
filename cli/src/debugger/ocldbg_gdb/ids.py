"""Work-items' ids, and the records of them that the marker leaves."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

import gdb

from .kernels import Item, Kernel
from .settings import settings

ZERO = (0, 0, 0)
# The marker's record, as `comgr_capture::work_item_marker` documents it.
MAGIC = b"\x7focldbg!"
RECORD = struct.Struct("<8s10Q8s")
# It lies 8 KiB below the function that called the marker, which may be a helper function that has returned.
NEAREST, FARTHEST = 4096, 16384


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


def padded(values: Sequence[int] | None, fill: int) -> tuple[int, ...]:
    return (*(values or ()), fill, fill, fill)[:3]
