"""What ocldbg tells the extension about the session."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Settings:
    work_item: list[int] | None = None
    # Unless the process is the user's program: the launch's `global`, `local` and `offset`.
    launch: dict[str, Any] | None = None
    # Programs that are built already, and a file that gets a line for each further one.
    builds: list[dict[str, Any]] = field(default_factory=list)
    builds_file: str | None = None
    # Whether to stop at the first line of whichever kernel runs first.
    stop_in_first_kernel: bool = False
    # The kernel and the number of the one launch to stop in.
    stop_launch: tuple[str, int] | None = None
    # The file in which all processes of the program count their launches.
    launch_counts: str | None = None
    # Whether kernels are optimised, where `builds` does not tell.
    keep_opt: bool = False
    # Whether a runtime's own libraries may go unread. A GPU's debugger has its own ways with libraries.
    spares_libraries: bool = False
    in_editor: bool = False
    # The file that was started, once it has been.
    program: str | None = None


settings = Settings()


def padded(values: Sequence[int] | None, fill: int) -> tuple[int, ...]:
    """For three dimensions."""
    return (*(values or ()), fill, fill, fill)[:3]
