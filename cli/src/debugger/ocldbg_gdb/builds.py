"""The programs that have been built: their kernels' first lines, and why a breakpoint found no code."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any

import gdb

from .breakpoints import user_breakpoints
from .frames import attempt, say
from .settings import settings

FILE_AND_LINE = re.compile(r"""(?:-source (.*?) -line |["']?(.*?)["']?:)(\d+)$""")


def has_source_of(build: dict[str, Any], frames: list[gdb.Frame]) -> bool:
    files = {os.path.basename(symtab.filename) for frame in frames if (symtab := frame.find_sal().symtab)}
    return any(os.path.basename(file) in files for file in build["files"])


class Builds:
    def __init__(self) -> None:
        self.all: list[dict[str, Any]] = []
        self.read = 0
        self.bound: set[int] = set()
        self.first_lines: list[gdb.Breakpoint] = []

    def refresh(self) -> None:
        """Takes in the programs that were built since the last call."""
        if settings.builds_file is None:
            return
        with suppress(OSError), open(settings.builds_file, "rb") as file:
            file.seek(self.read)
            for line in file:
                if line.endswith(b"\n"):
                    self.read += len(line)
                    self.add(json.loads(line))

    def add(self, build: dict[str, Any]) -> None:
        known = {kernel["location"] for earlier in self.all for kernel in earlier["kernels"]}
        self.all.append(build)
        for kernel in build["kernels"]:
            location = kernel["location"]
            if location is None or location in known:
                continue
            known.add(location)
            if settings.stop_in_first_kernel and (settings.stop_launch or [kernel["name"]])[0] == kernel["name"]:
                before = user_breakpoints()
                attempt(f"tbreak {location}")
                self.first_lines += [point for point in user_breakpoints() if point not in before]

    def first_lines_of(self, name: str) -> set[str]:
        """Where the bodies of the kernels with this name begin."""
        kernels = (kernel for build in self.all for kernel in build["kernels"] if kernel["name"] == name)
        return {kernel["location"] for kernel in kernels if kernel["location"]}

    def candidates(self, name: str, frames: list[gdb.Frame]) -> list[dict[str, Any]]:
        """The builds that a running kernel may be of."""
        found = [build for build in self.all if any(kernel["name"] == name for kernel in build["kernels"])]
        if len(found) < 2:
            return found
        return [build for build in found if has_source_of(build, frames)] or found

    def any_optimised_has(self, frame: gdb.Frame) -> bool:
        """Whether a frame is in a source file of an optimised build."""
        return any(build["optimised"] and has_source_of(build, [frame]) for build in self.all)

    def is_optimised(self, name: str, frames: list[gdb.Frame]) -> bool:
        found = self.candidates(name, frames)
        return any(build["optimised"] for build in found) if found else settings.keep_opt

    def defines(self, name: str, frames: list[gdb.Frame]) -> dict[str, str]:
        """The macros of a running kernel's options. One that differs between the builds that it may be of has none."""
        first, *others = [build["defines"] for build in self.candidates(name, frames)] or [{}]
        return {head: body for head, body in first.items() if all(other.get(head) == body for other in others)}

    def note(self, point: gdb.Breakpoint) -> None:
        if not point.pending:
            self.bound.add(point.number)

    def on_stop(self, event: gdb.StopEvent) -> None:
        if self.first_lines and isinstance(event, gdb.BreakpointEvent):
            hit = event.breakpoints
            if any(not point.is_valid() or point.hit_count for point in self.first_lines):
                settings.stop_in_first_kernel = False
                for point in self.first_lines:
                    # gdb itself deletes the one that was hit.
                    if point.is_valid() and point not in hit:
                        point.delete()
                self.first_lines.clear()

    def on_exit(self) -> None:
        self.refresh()
        if settings.stop_in_first_kernel and settings.work_item is None and settings.stop_launch is None:
            say("no kernel with line tables ran in this process")
        for point in user_breakpoints():
            if point.pending and point.number not in self.bound and point not in self.first_lines:
                say(
                    f"breakpoint {point.number} never found its code: {self.why_unbound((point.location or '').replace('-qualified ', ''))}"
                )

    def why_unbound(self, location: str) -> str:
        if not self.all:
            return f"nothing that this process loaded has {location}"
        place = FILE_AND_LINE.match(location)
        if place is None:
            kernels = sorted({kernel["name"] for build in self.all for kernel in build["kernels"]})
            if location in kernels:
                return f"{location} was built, but this process never launched it"
            return f"no function {location} was loaded; the kernels are: {', '.join(kernels)}"
        name, line = os.path.basename(place[1] or place[2]), place[3]
        files = sorted({os.path.basename(file) for build in self.all for file in build["files"]})
        if name in files:
            return f"{name} was built, but no kernel that this process launched has code at or after line {line}"
        return f"no program with line tables has a source {name}; the sources are: {', '.join(files) or 'none'}"

    def describe(self) -> list[str]:
        self.refresh()
        rows = [
            (kernel["name"], build["device"], kernel["level"], kernel["first_line"] or "")
            for build in self.all
            for kernel in build["kernels"]
        ]
        rows.insert(0, ("KERNEL", "DEVICE", "DEBUG INFO", "FIRST LINE"))
        widths = [max(len(row[column]) for row in rows) for column in range(4)]
        return ["  ".join(row[column].ljust(widths[column]) for column in range(4)).rstrip() for row in rows]


builds = Builds()
