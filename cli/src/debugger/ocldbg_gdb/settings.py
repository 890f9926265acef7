"""What ocldbg tells the extension about the session."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Settings:
    work_item: list[int] | None = None
    # Unless the process is the user's program: the launch's `global`, `local` and `offset`, and whether its groups
    # run `in_order`.
    launch: dict[str, Any] | None = None
    # Programs that are built already, and a file that gets a line for each further one.
    builds: list[dict[str, Any]] = field(default_factory=list)
    builds_file: str | None = None
    # Whether to stop at the first line of whichever kernel runs first.
    stop_in_first_kernel: bool = False
    # Whether a runtime's own libraries may go unread. A GPU's debugger has its own ways with libraries.
    spares_libraries: bool = False
    in_editor: bool = False


settings = Settings()
