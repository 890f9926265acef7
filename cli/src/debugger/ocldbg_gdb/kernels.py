"""Which frames belong to a kernel, and what the extension asks of the runtime that runs it.

Each runtime has one module, which adds its subclass of `Runtime` to `RUNTIMES`. No other module names a vendor.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import gdb

from .builds import builds
from .frames import OURS, file_at, outwards, symbols

BODY = "__clang_ocl_kern_imp_"
BRANCH = re.compile(r"j|\w*branch")
OPTIMISED = "in optimised code, where it may be stale or another work-item's"


@dataclass
class Item:
    """A work-item. What cannot be known is `None`, never a guess."""

    global_id: tuple[int, ...] | None = None
    group_id: tuple[int, ...] | None = None
    local_id: tuple[int, ...] | None = None
    group_size: tuple[int, ...] | None = field(default=None, compare=False)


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

    def lane(self) -> str:
        """The debugger's name for the selected lane, if there are lanes."""
        return ""

    def line_starts(self, address: int) -> set[int]:
        """Every place at which a work-item begins the line that gdb has put a breakpoint on at this address."""
        return {address}

    def may_begin_loop(self, frame: gdb.Frame, counter: gdb.Symbol) -> bool:
        """Whether a frame on a `for` line may be ahead of the first value of a variable that the line declares."""
        start, is_caller = frame.block().start, frame.newer() is not None
        code = frame.architecture().disassemble(start, frame.pc() - 1) if is_caller and start < frame.pc() else []
        return frame.pc() == start or (bool(code) and not any(BRANCH.match(str(line["asm"])) for line in code))

    def optimises(self, kernel: Kernel) -> bool:
        """Whether the kernel is optimised whatever its options say."""
        return False

    def check_variables(self, kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
        """Readies a frame's variables. Gives those that may still be another work-item's, and why."""
        return {}

    def require_variables(self, kernel: Kernel) -> None:
        """Raises an error if no variable of this kernel can be shown right."""

    def is_misplaced(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> bool:
        """Whether the debug information leads elsewhere than to the current work-item's variable."""
        return False

    def locate(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> gdb.Value:
        """A variable that is misplaced."""
        raise NotImplementedError

    def on_load(self, file_name: str) -> None:
        """Called when an object file that holds kernels of any runtime's has come."""

    def on_free(self, file_name: str) -> None:
        """Called when any object file goes."""

    def on_open(self) -> None:
        """Called when a code object has been opened for reading."""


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

    @property
    def is_optimised(self) -> bool:
        return builds.is_optimised(self.name, self.frames)

    @property
    def has_turns(self) -> bool:
        """Whether one work-item is the current one. A CPU's optimised code runs several at once."""
        return self.runtime.has_lanes or not self.is_optimised

    def doubts(self, frame: gdb.Frame) -> dict[str, str]:
        """Readies a frame's variables. Gives those that may still be wrong, and why."""
        if self.is_optimised or self.runtime.optimises(self):
            return dict.fromkeys(variables(frame), OPTIMISED)
        return self.runtime.check_variables(self, frame)

    def value(self, frame: gdb.Frame, symbol: gdb.Symbol) -> gdb.Value:
        is_misplaced = self.runtime.is_misplaced(self, frame, symbol)
        return self.runtime.locate(self, frame, symbol) if is_misplaced else symbol.value(frame)

    def item(self) -> Item:
        return self.runtime.item(self) if self.has_turns else Item()

    def identity(self) -> tuple[int, ...] | None:
        return self.runtime.identity(self) if self.has_turns else None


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


def selected_kernel() -> Kernel | None:
    """The same, if the selected frame is one of the kernel's too."""
    kernel = current_kernel()
    return kernel if kernel is not None and gdb.selected_frame() in kernel.frames else None


def variables(frame: gdb.Frame) -> dict[str, gdb.Symbol]:
    """The user's parameters and variables that a name in this frame can mean."""
    found: dict[str, gdb.Symbol] = {}
    for symbol in symbols(frame):
        if not symbol.name.startswith((OURS, "__ocl_dbg_")):
            found.setdefault(symbol.name, symbol)
    return found


def runtime_at(address: int) -> Runtime | None:
    """The runtime whose kernel has code at this address."""
    name = file_at(address)
    return next((runtime for runtime in RUNTIMES if runtime.holds_kernels(name)), None)


def runtime_holds(file_name: str) -> bool:
    """Whether any runtime has kernels in the object file of this name."""
    return any(runtime.holds_kernels(file_name) for runtime in RUNTIMES)


def is_kernel_code(file: gdb.Objfile) -> bool:
    return runtime_holds(file.filename or "")
