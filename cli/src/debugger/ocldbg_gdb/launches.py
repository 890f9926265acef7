"""Which launch of a kernel is running, and its sizes. In a program, the library that ocldbg loads keeps both."""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from dataclasses import dataclass

import gdb

from .settings import padded, settings

# `Entry` of inject/src/abi/debugger.rs.
ENTRY = struct.Struct("<15Q")
# Called as the chosen launch is made, and as the one after it is.
CHANGE = "-qualified ocldbg_launch_changed"
MAX_KERNELS, MAX_NAME = 65536, 4096


@dataclass
class Launch:
    """`numbers` has more than one if several launches are under way, and the sizes are then `None` if they differ."""

    numbers: range | None = None
    dimensions: int | None = None
    size: tuple[int, ...] | None = None
    local: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None


def read(address: int, length: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, length))


def of_kernel(name: str) -> Launch:
    if given := settings.launch:
        local = padded(given["local"], 1) if given["local"] else None
        return Launch(None, len(given["global"]), padded(given["global"], 1), local, padded(given["offset"], 0))
    try:
        (address,) = struct.unpack("<Q", read(int(gdb.parse_and_eval("(unsigned long)&ocldbg_launches")), 8))
        for _ in range(MAX_KERNELS):
            if not address:
                break
            address, text, length, oldest, newest, dimensions, *sizes = ENTRY.unpack(read(address, ENTRY.size))
            if length <= MAX_NAME and read(text, length) == name.encode():
                numbers = range(oldest, newest + 1)
                if not dimensions:
                    return Launch(numbers)
                local = tuple(sizes[3:6]) if sizes[3] else None
                return Launch(numbers, dimensions, tuple(sizes[:3]), local, tuple(sizes[6:]))
    except gdb.error:
        pass
    return Launch()


def count_afresh() -> None:
    """For the next `run`. A process that is left over may still have the file mapped, so it keeps its length."""
    if settings.launch_counts is not None:
        with suppress(OSError), open(settings.launch_counts, "r+b") as file:
            file.write(bytes(os.path.getsize(settings.launch_counts)))


def describe(numbers: range) -> str:
    if len(numbers) == 1:
        return f"launch {numbers[0]}"
    return f"one of launches {numbers[0]} to {numbers[-1]}, which are under way at once"


def chosen_is_under_way() -> bool:
    if settings.stop_launch is None:
        return True
    kernel, number = settings.stop_launch
    return number in (of_kernel(kernel).numbers or ())


def is_chosen(kernel: str) -> bool:
    """Whether this kernel may be running in the launch that `--launch` chose."""
    return settings.stop_launch is None or (kernel == settings.stop_launch[0] and chosen_is_under_way())
