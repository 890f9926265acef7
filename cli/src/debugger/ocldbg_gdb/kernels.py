"""Which frames belong to a kernel, and what the extension asks of the runtime that runs it.

Each runtime has one module, which adds its subclass of `Runtime` to `RUNTIMES`. No other module names a vendor.
"""

from __future__ import annotations

from dataclasses import dataclass

import gdb

from .frames import OURS, outwards

BODY = "__clang_ocl_kern_imp_"


@dataclass
class Item:
    """A work-item. What cannot be known is `None`, never a guess."""

    global_id: tuple[int, ...] | None = None
    group_id: tuple[int, ...] | None = None
    local_id: tuple[int, ...] | None = None


class Runtime:
    """The defaults suit a runtime whose debug information can be taken at its word."""

    # Whether work-items are the lanes of a wave, which the debugger itself tells apart.
    has_lanes = False

    def runs(self, frame: gdb.Frame) -> bool:
        """Whether a frame is in a kernel of this runtime's."""
        raise NotImplementedError

    def is_entry(self, frame: gdb.Frame) -> bool:
        """Whether a frame is that of the runtime's own function which calls the kernel."""
        return False

    def holds_kernels(self, file_name: str) -> bool:
        """Whether the object file that gdb knows by this name is a kernel's code."""
        raise NotImplementedError

    def announces_kernels(self, file_name: str) -> bool:
        """Whether gdb needs the symbols of this library to learn of kernels that are in memory alone."""
        return False

    def kernel_name(self, function: str) -> str:
        return function.replace(BODY, "")

    def item(self, kernel: Kernel) -> Item:
        """The work-item that is running."""
        return Item()

    def identity(self, kernel: Kernel) -> tuple[int, ...] | None:
        """What tells the work-items of one group apart, at the least cost."""
        return None

    def calls_marker(self, kernel: Kernel) -> bool:
        """Whether the marker would tell us when a work-item of this kernel starts."""
        return True

    def local_stand_in(self, kernel: Kernel, wanted: tuple[int, ...]) -> tuple[int, ...] | None:
        """The local id to stop for in every group, where groups cannot be told apart."""
        return None

    def check_variables(self, kernel: Kernel) -> dict[str, str]:
        """Readies the selected frame's variables. Gives those that may still be another work-item's, and why."""
        return {}

    def require_variables(self, kernel: Kernel) -> None:
        """Raises an error if no variable of this kernel can be shown right."""

    def subscripts(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str:
        """What picks the current work-item's value out of a variable."""
        return ""

    def on_stop(self, kernel: Kernel) -> None:
        """Called at each stop in a kernel, before the user sees it."""


RUNTIMES: list[Runtime] = []


@dataclass
class Kernel:
    """A running kernel. `frames` go from the innermost to the kernel's own."""

    runtime: Runtime
    frames: list[gdb.Frame]

    @property
    def name(self) -> str:
        return self.runtime.kernel_name(self.frames[-1].name() or "?")

    @property
    def user_frames(self) -> list[gdb.Frame]:
        return [frame for frame in self.frames if not (frame.name() or "").startswith(OURS)]

    def item(self) -> Item:
        return self.runtime.item(self)

    def identity(self) -> tuple[int, ...] | None:
        return self.runtime.identity(self)


def current_kernel() -> Kernel | None:
    """The kernel that the selected thread is in."""
    frames: list[gdb.Frame] = []
    runtime = None
    for frame in outwards():
        if runtime is None:
            runtime = next((runtime for runtime in RUNTIMES if runtime.runs(frame)), None)
        elif not runtime.runs(frame):
            break
        if runtime is not None and runtime.is_entry(frame):
            return Kernel(runtime, frames or [frame])
        frames.append(frame)
    return Kernel(runtime, frames) if runtime else None


def runtime_holds(file_name: str) -> bool:
    """Whether any runtime has kernels in the object file of this name."""
    return any(runtime.holds_kernels(file_name) for runtime in RUNTIMES)


def is_kernel_code(file: gdb.Objfile) -> bool:
    return runtime_holds(file.filename or "")


def in_c(command: str) -> str:
    """In gdb's OpenCL language, `&&` gives the opposite of the right answer. So a command that has one runs as C."""
    return f"with language c -- {command}" if "&&" in command and current_kernel() else command
