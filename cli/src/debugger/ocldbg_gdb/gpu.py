"""GPUs under ROCgdb and gdb-oneapi, which show each work-item as a lane. Tested on models of both, not on hardware.

Each debugger tests a breakpoint's condition once for every active lane, and selects the first that passes. The ids are
those of its own variables, which describe the lane that is selected.
"""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from . import launches
from .breakpoints import resolve
from .builds import builds
from .frames import quietly, say
from .kernels import RUNTIMES, Item, Kernel, Runtime
from .settings import settings

TRIPLE = re.compile(r"[(\[](\d+),(\d+),(\d+)[)\]]")


def architecture(frame: gdb.Frame) -> str:
    return frame.architecture().name()


def triples(text: str) -> list[tuple[int, ...]]:
    return [tuple(int(number) for number in found) for found in TRIPLE.findall(text)]


def placed(kernel: Kernel, group: tuple[int, ...], local: tuple[int, ...], size: tuple[int, ...] | None) -> Item:
    """The debuggers know nothing of OpenCL's global offset."""
    offset = launches.of_kernel(kernel.name).offset
    if size is None or offset is None:
        return Item(None, group, local)
    return Item(tuple(offset[axis] + group[axis] * size[axis] + local[axis] for axis in range(3)), group, local)


class Rocgdb(Runtime):
    has_lanes = True

    def __init__(self) -> None:
        self.wave: gdb.InferiorThread | None = None
        self.size: tuple[int, ...] | None = None

    def runs(self, frame: gdb.Frame) -> bool:
        return architecture(frame).startswith("amdgcn")

    def holds_kernels(self, file_name: str) -> bool:
        return file_name.startswith("memory://")

    def item(self, kernel: Kernel) -> Item:
        # They are strings such as "(2,1,3)/0" and "[7,3,1]", with question marks for what is not known.
        found = [triples(str(gdb.parse_and_eval(name))) for name in ["$_dispatch_pos", "$_lane_workgroup_pos"]]
        return placed(kernel, found[0][0], found[1][0], self.group_size()) if all(found) else Item()

    def group_size(self) -> tuple[int, ...] | None:
        if self.wave is not gdb.selected_thread():
            self.wave, self.size = gdb.selected_thread(), None
            with suppress(gdb.error):
                # The current dispatch has a star. Its last size, after those of the grid and a cluster, is a group's.
                row = re.search(r"^\*.*", quietly("info dispatches"), re.MULTILINE)
                self.size = triples(row[0])[-1] if row and triples(row[0]) else None
        return self.size

    def lane(self) -> str:
        return f"lane {gdb.parse_and_eval('$_lane')} of thread {gdb.selected_thread().num}"

    def on_open(self) -> None:
        """AMD's own LLVM describes where variables are with operations that only ROCgdb knows."""
        lines = [kernel["location"] for build in builds.all for kernel in build["kernels"] if kernel["location"]]
        for line in filter(resolve, lines[:1]):
            try:
                scope = quietly(f"info scope {line}")
            except gdb.error as error:
                scope = str(error)
            if re.search(r"Corrupted DWARF|(Unrecognized DWARF|Unhandled dwarf expression) opcode|bad_register", scope):
                say(
                    "this gdb cannot read where AMD's compiler says that variables are, so `info scope` fails. "
                    "Use ROCgdb (--debugger rocgdb), which needs no GPU for that; `list` and `info line` work here"
                )


class Oneapi(Runtime):
    has_lanes = True

    def runs(self, frame: gdb.Frame) -> bool:
        return architecture(frame).startswith("intelgt")

    def holds_kernels(self, file_name: str) -> bool:
        return file_name.startswith("in-memory-")

    def item(self, kernel: Kernel) -> Item:
        try:
            names = ["$_workitem_global_id", "$_thread_workgroup", "$_workitem_local_id"]
            ids, group, local = (tuple(int(gdb.parse_and_eval(name)[axis]) for axis in range(3)) for name in names)
        except gdb.error:
            return Item()
        launch = launches.of_kernel(kernel.name)
        has_offset = any(launch.offset or ()) or (settings.launch is None and launch.offset is None)
        return placed(kernel, group, local, launch.local) if has_offset else Item(ids, group, local)

    def lane(self) -> str:
        return f"lane {gdb.parse_and_eval('$_simd_lane')} of thread {gdb.selected_thread().num}"


RUNTIMES.extend([Rocgdb(), Oneapi()])
