"""Spares gdb the symbols of a runtime's own libraries, which take it most of the time to a first stop.

A library is the runtime's if the OpenCL loader opened it, or another library of the runtime's did. All others are read
as gdb would have, so the program's own code can be debugged as usual.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

import gdb

from .breakpoints import Trap
from .frames import outwards, quietly
from .kernels import RUNTIMES, current_kernel, runtime_holds

LOADER = re.compile(r"/libOpenCL[^/]*$")
# What lies between a call of `dlopen` and the dynamic linker's report.
GO_BETWEEN = re.compile(r"/(ld-[^/]*|libc|libdl)\.so[^/]*$")
UNREAD = re.compile(r"^0x\w+\s+0x\w+\s.*?\bNo\s+(\S.*)$", re.MULTILINE)
# Where the dynamic linker tells a debugger of a change. gdb listens at the probes, if there are any.
REPORTS = ["-qualified _dl_debug_state", "-probe-stap rtld:init_complete", "-probe-stap rtld:reloc_complete"]

_of_runtimes: set[str] = set()
_unread: set[str] = set()


def is_of_a_runtime(address: int) -> bool:
    return gdb.solib_name(address) in _of_runtimes


def opened_by_a_runtime() -> bool:
    for frame in outwards():
        name = gdb.solib_name(frame.pc()) or ""
        if not GO_BETWEEN.search(name):
            return name in _of_runtimes or LOADER.search(name) is not None
    return False


def read(paths: list[str], demangled: bool) -> None:
    if paths:
        # gdb's patterns are basic regular expressions here, in which a dot stands for any byte that is special.
        names = (re.sub(rb"[^\w/-]", b".", os.fsencode(path)).decode() for path in paths)
        command = "sharedlibrary " + r"\|".join(f"^{name}$" for name in names)
        quietly(command if demangled else f"with demangle-style none -- {command}")
        _unread.difference_update(paths)


def on_report() -> bool:
    quietly("set auto-solib-add off")
    new = [path for path in UNREAD.findall(quietly("info sharedlibrary")) if path not in _unread]
    if new and opened_by_a_runtime():
        own = [path for path in new if not runtime_holds(path)]
        _of_runtimes.update(own)
        _unread.update(own)
        read([path for path in own if any(runtime.announces_kernels(path) for runtime in RUNTIMES)], demangled=False)
        new = [path for path in new if path not in own]
    read(new, demangled=True)
    return False


def read_for_stack(beyond_kernel: bool = False) -> None:
    """Reads the libraries that the selected thread is in, as gdb cannot find the frames beyond one without."""
    with suppress(gdb.error):
        kernel = current_kernel()
        if kernel is not None and (not beyond_kernel or gdb.selected_frame() in kernel.frames[:-1]):
            return
        while path := next((name for frame in outwards() if (name := gdb.solib_name(frame.pc())) in _unread), None):
            level = gdb.selected_frame().level()
            read([path], demangled=False)
            quietly(f"select-frame level {level}")


def reset() -> None:
    """For the next process, in which the dynamic linker's own symbols must be read first."""
    quietly("set auto-solib-add on")
    _of_runtimes.clear()
    _unread.clear()


def on_load(event: gdb.NewObjFileEvent) -> None:
    """A process that calls `exec` begins again too."""
    if event.new_objfile.filename == gdb.selected_inferior().progspace.filename:
        reset()


def install() -> None:
    if gdb.parameter("auto-solib-add"):
        for location in REPORTS:
            Trap(location, on_report)
        # `bt` folds a kernel's callers, so needs nothing of theirs.
        for hook, beyond_kernel in [("hook-backtrace", False), ("hook-up", True), ("hook-finish", True)]:
            quietly(f"define {hook}\npython {__name__}.read_for_stack({beyond_kernel})\nend")
        gdb.events.exited.connect(lambda _: reset())
        gdb.events.new_objfile.connect(on_load)
