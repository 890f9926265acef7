"""Which frames belong to a kernel, and which runtime runs it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

import gdb

# How far below a kernel its helper functions may nest.
MAX_DEPTH = 32
OURS = "__ocldbg_"
BODY = "__clang_ocl_kern_imp_"
POCL_ENTRY = "_pocl_kernel_"
# PoCL keeps each kernel's code in a folder named after the work-group's size.
POCL_LIBRARY = re.compile(r"/([^/]+)/(\d+)-(\d+)-(\d+)(?:-[a-z0-9]+)*/\1\.so$")


class Runtime(Enum):
    INTEL_CPU = "intel-cpu"
    POCL = "pocl"
    GPU = "gpu"


@dataclass
class Kernel:
    """A running kernel. `frames` go from the innermost to the kernel's own."""

    runtime: Runtime
    frames: list[gdb.Frame]

    @property
    def name(self) -> str:
        name = self.frames[-1].name() or "?"
        if name.startswith(POCL_ENTRY):
            return name[len(POCL_ENTRY) :].rpartition("_workgroup")[0] or name
        return name.replace(BODY, "")

    @property
    def user_frames(self) -> list[gdb.Frame]:
        return [frame for frame in self.frames if not (frame.name() or "").startswith(OURS)]


def quietly(command: str) -> str:
    return gdb.execute(command, to_string=True) or ""


_hushed: list[Callable[[], object]] = []


def without_output(action: Callable[[], object]) -> None:
    """gdb can capture only the output of a command, so the action is run as one."""
    _hushed.append(action)
    quietly(f"python {__name__}._hushed.pop()()")


def say(text: str) -> None:
    gdb.write(f"ocldbg: {text}\n", gdb.STDERR)


def attempt(command: str) -> None:
    """As `quietly`, with an error as a message instead of a traceback."""
    try:
        quietly(command)
    except gdb.error as error:
        say(f"{command}: {error}")


def in_c(command: str) -> str:
    """In gdb's OpenCL language, `&&` gives the opposite of the right answer. So a command that has one runs as C."""
    return f"with language c -- {command}" if "&&" in command and current_kernel() else command


def show_frame() -> None:
    """Prints the function and the line, as at a stop."""
    gdb.write(quietly("frame").partition("  ")[2])


def outwards() -> Iterator[gdb.Frame]:
    try:
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(MAX_DEPTH):
            if frame is None:
                return
            yield frame
            frame = frame.older()
    except gdb.error:
        return


def symbols(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    """The parameters and local variables in scope, innermost first."""
    try:
        block: gdb.Block | None = frame.block()
    except RuntimeError:
        return
    while block is not None:
        yield from (symbol for symbol in block if symbol.is_variable or symbol.is_argument)
        block = None if block.function else block.superblock


def has_intel_ids(frame: gdb.Frame) -> bool:
    return any(symbol.name == "__ocl_dbg_gid0" for symbol in symbols(frame))


def current_kernel() -> Kernel | None:
    """The kernel that the selected thread is in."""
    frames: list[gdb.Frame] = []
    intel = pocl = False
    for frame in outwards():
        if not frames and frame.architecture().name().startswith(("amdgcn", "intelgt")):
            return Kernel(Runtime.GPU, list(outwards()))
        # PoCL's entry function may have left the stack by a tail call.
        in_pocl = POCL_LIBRARY.search(gdb.solib_name(frame.pc()) or "") is not None
        if pocl and not in_pocl or (frame.name() or "").startswith(POCL_ENTRY):
            return Kernel(Runtime.POCL, frames or [frame])
        pocl = in_pocl
        has_ids = not (frame.name() or "").startswith(OURS) and has_intel_ids(frame)
        if intel and not has_ids:
            break
        intel = has_ids
        frames.append(frame)
    return Kernel(Runtime.INTEL_CPU, frames) if intel else None


def objfile(frame: gdb.Frame) -> gdb.Objfile | None:
    symtab = frame.find_sal().symtab
    return symtab.objfile if symtab else None


def is_kernel_code(file: gdb.Objfile) -> bool:
    name = file.filename or ""
    return name.startswith(("<in-memory", "memory://")) or POCL_LIBRARY.search(name) is not None


def code_range(frame: gdb.Frame) -> range:
    """The addresses of the function that a frame's code is in, or is inlined in."""
    block = frame.block()
    while block.superblock is not None and not block.superblock.is_static:
        block = block.superblock
    return range(block.start, block.end)


def disassemble(frame: gdb.Frame, code: range) -> list[tuple[int, str]]:
    architecture = frame.architecture()
    flavor = gdb.parameter("disassembly-flavor") if architecture.name().startswith("i386") else "att"
    try:
        if flavor != "att":
            quietly("set disassembly-flavor att")
        return [(line["addr"], line["asm"]) for line in architecture.disassemble(code.start, code.stop - 1)]
    finally:
        if flavor != "att":
            quietly(f"set disassembly-flavor {flavor}")


def thread_number() -> int:
    return gdb.selected_thread().global_num


def is_stopped() -> bool:
    thread = gdb.selected_thread()
    return thread is not None and thread.is_stopped()
