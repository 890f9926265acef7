"""Runs the benchmarks of this folder, or those named. Each module has `measure(work)`, which yields rows."""

import importlib
import sys
import tempfile
from pathlib import Path

from harness import Row


def line(row: Row) -> str:
    target = "" if row.limit is None else f"at most {row.limit:g}: {'met' if row.met else 'MISSED'}"
    figures = f"{row.ours:.3g} {row.unit} | {row.peer_name} | {row.peer:.3g} {row.unit} | {row.ours / row.peer:.3f}"
    return f"| {row.what} | {figures} | {target} |"


def main() -> int:
    known = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"main", "harness"})
    topics = sys.argv[1:] or known
    if unknown := set(topics) - set(known):
        raise SystemExit(f"no benchmark {', '.join(sorted(unknown))}; there are: {', '.join(known)}")
    print("| Work | ocldbg | Peer | Peer's figure | Ratio | Target |\n|---|---|---|---|---|---|")
    missed = 0
    for topic in topics:
        with tempfile.TemporaryDirectory() as work:
            for row in importlib.import_module(topic).measure(Path(work)):
                print(line(row), flush=True)
                missed += not row.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
