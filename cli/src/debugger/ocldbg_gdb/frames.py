"""gdb's frames, symbols and commands, made handier."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import gdb

# How far below a kernel its helper functions may nest.
MAX_DEPTH = 32
OURS = "__ocldbg_"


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


def objfile(frame: gdb.Frame) -> gdb.Objfile | None:
    symtab = frame.find_sal().symtab
    return symtab.objfile if symtab else None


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


def each_thread() -> Iterator[gdb.InferiorThread]:
    """Selects each stopped thread in turn, and then the one that was."""
    selected = gdb.selected_thread()
    try:
        for thread in gdb.selected_inferior().threads():
            if thread.is_stopped():
                thread.switch()
                yield thread
    finally:
        if selected is not None:
            selected.switch()


def thread_number() -> int:
    return gdb.selected_thread().global_num


def is_stopped() -> bool:
    thread = gdb.selected_thread()
    return thread is not None and thread.is_stopped()
