"""Says where a stop is, in the user's terms: a kernel's line and work-item, and none of the runtime's frames."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import launches, libraries
from .frames import each_thread, quietly, quoted, say, show_frame, thread_number
from .ids import spell
from .kernels import Kernel, current_kernel
from .settings import settings


def describe(kernel: Kernel) -> str:
    item = kernel.item()
    if item.global_id is not None:
        who = f"work-item {spell(item.global_id)}"
    else:
        who = f"local id {spell(item.local_id)}" if item.local_id else "a work-item that is not known"
    numbers = launches.of_kernel(kernel.name).numbers
    return f"kernel {kernel.name}, {who}" + (f", {launches.describe(numbers)}" if numbers else "")


def turn_to_kernel(any_thread: bool, is_shown: bool) -> bool:
    """Selects the user's innermost frame of a running kernel, and names its work-item."""
    before = gdb.selected_thread()
    running = []
    for thread in each_thread() if any_thread else [before]:
        libraries.read_for_stack()
        running += [thread] if current_kernel() is not None else []
    if not running:
        return False
    (before if before in running else min(running, key=lambda thread: thread.num)).switch()
    kernel = current_kernel()
    assert kernel is not None
    others = f"; `info threads` has {len(running) - 1} more in kernels" if len(running) > 1 else ""
    say(f"thread {gdb.selected_thread().num} is in {describe(kernel)}{others}")
    own = [frame for frame in kernel.user_frames if kernel.runtime.runs(frame) and frame.find_sal().line]
    if own and not settings.in_editor and (not is_shown or before not in running or own[0] != gdb.newest_frame()):
        own[0].select()
        show_frame()
    return True


class Watcher:
    def __init__(self) -> None:
        self.last: tuple[int, tuple[int, ...]] | None = None

    def on_stop(self, event: gdb.StopEvent, is_followed: bool) -> None:
        if isinstance(event, gdb.SignalEvent):
            # Ctrl-C goes to whichever thread the system likes.
            turn_to_kernel(event.stop_signal == "SIGINT" and not settings.in_editor, is_shown=True)
        kernel = current_kernel()
        item = kernel.identity() if kernel else None
        last, self.last = self.last, (thread_number(), item) if item else None
        if kernel is not None and kernel.is_optimised and not is_followed:
            say("this code is optimised, so any value may be stale, or another work-item's")
        is_step = type(event) is gdb.StopEvent
        if kernel and is_step and not is_followed and last and self.last and last != self.last:
            say(f"the runtime has turned to another work-item; this is {describe(kernel)}")


watcher = Watcher()


def open_core(path: str) -> None:
    """Before gdb 16, a core does not bring its program along."""
    # gdb takes the name as it is before that release, and unquotes it from then on.
    command = f"core-file {quoted(path) if int(re.findall(r'[0-9]+', gdb.VERSION)[0]) >= 16 else path}"
    quietly(command)
    if gdb.selected_inferior().progspace.filename is None:
        entry = re.search(r"AT_ENTRY.*(0x\w+)", quietly("info auxv"))
        for start, end, name in re.findall(r"(0x\w+)\s+(0x\w+)\s+0x\w+\s+0x\w+\s+(/.*)", quietly("info proc mappings")):
            if entry and int(start, 16) <= int(entry[1], 16) < int(end, 16):
                quietly(f"with confirm off -- file {quoted(name.strip())}")
                quietly(command)


class RuntimeFrames(FrameDecorator):
    def function(self) -> str:
        return "<the OpenCL runtime>"

    def filename(self) -> Any:
        return None

    def line(self) -> Any:
        return None

    def frame_args(self) -> Any:
        return None

    def frame_locals(self) -> Any:
        return None


class Folder:
    """A frame filter, which folds all that lies beyond a kernel into one line."""

    name, priority = "ocldbg", 100

    def __init__(self) -> None:
        self.is_wanted = True

    @property
    def enabled(self) -> bool:
        with suppress(gdb.error):
            return self.is_wanted and current_kernel() is not None
        return False

    @enabled.setter
    def enabled(self, is_wanted: bool) -> None:
        self.is_wanted = is_wanted

    def filter(self, frames: Iterable[Any]) -> Iterator[Any]:
        kernel = current_kernel()
        for frame in frames:
            if kernel is not None and frame.inferior_frame() not in kernel.frames:
                yield RuntimeFrames(frame)
                return
            yield frame
