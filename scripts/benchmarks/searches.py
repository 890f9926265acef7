"""What each search costs a program of 2,000 launches of a 5-point stencil over two buffers of 4 MB, on PoCL."""

from collections.abc import Iterator
from pathlib import Path

from harness import OCLDBG, POCL, Command, Row, compile_host, peak_memory, run

SIDE, LAUNCHES = "1024", 2000
LIMITS = {
    "--find all": 15,
    "--find all --sample": 2,
    "--find nan": 3,
    "--find crash": 3,
    "--find bounds": 5,
    "--find error": 1.1,
    "--launches": 1.1,
}
ALL = ["run", "--find", "all", "--"]


def measure(work: Path) -> Iterator[Row]:
    host, temp = compile_host("stencil", work), work / "temp"
    temp.mkdir()
    env = {**POCL, "POCL_CACHE_DIR": str(work / "cache"), "TMPDIR": str(temp)}

    plain: Command = [host, SIDE, str(LAUNCHES + 1)]
    commands: list[Command] = [plain, *([OCLDBG, "run", *flags.split(), "--", *plain] for flags in LIMITS)]
    # The host times its own loop. Loops vary only upwards, so each side gives its fastest.
    samples = [[float(run(command, work, env)) for command in commands] for _ in range(3)]
    without, *searched = (min(column) for column in zip(*samples, strict=True))
    for (flags, limit), seconds in zip(LIMITS.items(), searched, strict=True):
        yield Row(f"2,000 stencil launches under `{flags}`", seconds, "without ocldbg", without, limit)

    def memory(launches: int) -> float:
        return peak_memory([OCLDBG, *ALL, host, SIDE, str(launches)], work, env)

    def disk(launches: int) -> float:
        """All of the temp folder, after the last launch."""
        printed = run([OCLDBG, *ALL, host, SIDE, str(launches), 'du -sk "$TMPDIR"'], work, env)
        return int(printed.split()[0]) * 1024 / 1e6

    yield Row("Memory under `--find all`, for 2,000 launches", memory(LAUNCHES), "for 200", memory(200), 1.1, "MB")
    yield Row("Disk under `--find all`, for 2,000 launches", disk(LAUNCHES), "for 200", disk(200), 1.1, "MB")
