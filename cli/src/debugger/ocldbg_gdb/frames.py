"""gdb's frames, symbols and commands, made handier."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

import gdb

# How far below a kernel its helper functions may nest.
MAX_DEPTH = 32
OURS = "__ocldbg_"


@lru_cache(maxsize=None)
def captures_records() -> bool:
    """Under its machine interface, gdb 18 gives a command's output as that interface's records."""
    return gdb.execute("echo x", to_string=True) != "x"


_ours: list[None] = []


@contextmanager
def our_command() -> Iterator[None]:
    _ours.append(None)
    try:
        yield
    finally:
        _ours.pop()


def is_our_command() -> bool:
    """Whether it is we who run the command whose hook is asking."""
    return bool(_ours)


def quietly(command: str) -> str:
    if captures_records() and "\n" not in command:
        command = f"interpreter-exec console {quoted(command)}"
    with our_command():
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


def quoted(path: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", path) + '"'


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


def objfile_at(address: int) -> gdb.Objfile | None:
    symtab = gdb.find_pc_line(address).symtab
    return symtab.objfile if symtab else None


def file_at(address: int) -> str:
    """The name of the object file that has this code, with or without debug information."""
    file = objfile_at(address)
    name = file.filename if file else gdb.solib_name(address)
    return name or quietly(f"info symbol {address}").strip().partition(" of ")[2]


def blocks_at(address: int) -> list[gdb.Block]:
    """From the innermost to that of the function which the code is in, or is inlined in."""
    blocks, block = [], gdb.block_for_pc(address)
    while block is not None and not block.is_static and not block.is_global:
        blocks.append(block)
        block = block.superblock
    return blocks


def function_at(address: int) -> str | None:
    """The name of the function that the code is in, or is inlined in."""
    blocks = blocks_at(address)
    if blocks and blocks[-1].function is not None:
        return blocks[-1].function.name
    return quietly(f"info symbol {address}").partition(" in section ")[0].partition(" + ")[0] or None


def code_at(address: int) -> range:
    """The addresses of that function."""
    blocks = blocks_at(address)
    return range(blocks[-1].start, blocks[-1].end) if blocks else range(0)


def source(frame: gdb.Frame) -> list[bytes]:
    """The lines of the file that a frame is in, or none if it cannot be read."""
    try:
        with open(frame.find_sal().symtab.fullname(), "rb") as file:
            return file.read().splitlines()
    except (AttributeError, OSError):
        return []


def source_line(frame: gdb.Frame) -> bytes:
    line = frame.find_sal().line
    return b"".join(source(frame)[line - 1 : line])


def address_of(value: gdb.Value) -> int:
    if value.address is None:
        raise gdb.error("The value is not in memory.")
    return int(value.address)


def value_at(address: int, kind: gdb.Type) -> gdb.Value:
    return gdb.Value(address).cast(kind.pointer()).dereference()


def disassemble(code: range) -> list[tuple[int, str]]:
    if not code:
        return []
    architecture = gdb.selected_inferior().architecture()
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
