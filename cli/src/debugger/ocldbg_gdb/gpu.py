"""GPUs under ROCgdb and gdb-oneapi, which show each work-item as a lane. Written from their manuals."""

from __future__ import annotations

import gdb

from .kernels import RUNTIMES, Runtime


class Gpu(Runtime):
    has_lanes = True

    def runs(self, frame: gdb.Frame) -> bool:
        return frame.architecture().name().startswith(("amdgcn", "intelgt"))

    def holds_kernels(self, file_name: str) -> bool:
        return file_name.startswith("memory://")


RUNTIMES.append(Gpu())
