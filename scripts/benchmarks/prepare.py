"""`prepare` beside a bare debug build, and beside getting every stage by hand. All of it runs in AMD's root."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import ASSETS, DARKTABLE, KERNELS, OCLDBG, WITH_AMD, Row, compile_host, darktable_programs, medians, run

# Without the last option, two of darktable's programs do not link.
DEBUG = "-O0 -g -Wf,-fgnu89-inline"
LLVM_DIS = ASSETS / "packages/llvm-17/usr/lib/llvm-17/bin/llvm-dis"
# By hand, the runtime dumps its stages into the working directory, and llvm-dis prints the two bitcode files.
BY_HAND = """
    mkdir "$dir" && cd "$dir" && AMD_OCL_BUILD_OPTIONS_APPEND="{debug} -save-temps-all" {build} &&
    for bitcode in *.bc; do {llvm_dis} "$bitcode"; done
"""
BARE = 'mkdir "$dir" && cd "$dir" && AMD_OCL_BUILD_OPTIONS_APPEND="{debug}" {build}'
# Polls the high-water mark of the one process, as `time` would give that of its largest child.
OWN_MEMORY = """
    "$@" >/dev/null & pid=$!
    while kb=$(sed -n 's/^VmHWM:[^0-9]*\\([0-9]*\\).*/\\1/p' /proc/$pid/status) && [ -n "$kb" ]; do
        peak=$kb; sleep 0.02
    done
    wait $pid && echo "$peak"
"""


def compare(work: Path, files: Sequence[Path], device: str, options: str, rounds: int) -> list[float]:
    """The times of ocldbg, of the loop by hand, and of the loop of bare builds. Each starts one shell in the root."""
    names = shlex.join(map(str, files))

    def shell(script: str) -> None:
        run([WITH_AMD, "sh", "-c", f"cd $(mktemp -d -p {work}); {script}"], work, {"HOST_DEVICE": device})

    def loop(step: str) -> None:
        build = f'{work}/build source "$file" "{options}" program.so'
        body = step.format(debug=DEBUG, build=build, llvm_dis=LLVM_DIS)
        shell(f"for file in {names}; do dir=${{file##*/}}; ({body}) || exit; done")

    times = medians(
        rounds,
        lambda: shell(f'{OCLDBG} prepare {names} -d {device} --options="{options}"'),
        lambda: loop(BY_HAND),
        lambda: loop(BARE),
        lambda: shell("true"),
    )
    return [time - times[3] for time in times[:3]]


def again(work: Path, programs: Sequence[Path], rounds: int) -> Iterator[Row]:
    """A second run beside the first, and a run after one edit beside that file alone. It edits a copy."""
    kernels = Path(shutil.copytree(DARKTABLE, work / "kernels"))
    edited = kernels / "basic.cl"

    def prepare(files: Sequence[Path], *flags: str) -> None:
        names = [kernels / file.name for file in files]
        run([WITH_AMD, OCLDBG, "prepare", *names, "-d", "gfx1030", "-I", kernels, "-D", "AMD=1", *flags], work)

    def edit_and_prepare() -> None:
        edited.write_text(edited.read_text() + "// An edit.\n")
        prepare(programs, "-o", "project")

    *times, root = medians(
        rounds,
        lambda: prepare(programs, "-o", "project", "--force"),
        lambda: prepare(programs, "-o", "project"),
        edit_and_prepare,
        lambda: prepare([edited], "-o", "alone", "--force"),
        lambda: run([WITH_AMD, "true"], work),
    )
    first, second, after_edit, alone = (time - root for time in times)
    yield Row("`prepare` darktable again", second, "the first run", first, 0.05)
    yield Row(f"`prepare` darktable after an edit of {edited.name}", after_edit, "that file alone", alone, 1.2)


def measure(work: Path) -> Iterator[Row]:
    compile_host("build", work)
    run([WITH_AMD, LLVM_DIS, "--version"])
    programs = darktable_programs()
    options = f"-I {DARKTABLE} -D AMD=1"

    ours, by_hand, _ = compare(work, programs, "gfx1030", options, rounds=3)
    yield Row(f"`prepare` darktable's {len(programs)} programs", ours, "all stages by hand, in a loop", by_hand, 0.6)
    yield from again(work, programs, rounds=3)
    for file, device, rounds in [(KERNELS / "vecadd.cl", "gfx942", 21), (DARKTABLE / "basic.cl", "gfx1030", 11)]:
        ours, by_hand, bare = compare(work, [file], device, options, rounds)
        yield Row(f"`prepare {file.name}`", ours, "all stages by hand", by_hand, 1)
        yield Row(f"`prepare {file.name}`", ours, "a bare debug build", bare)

    prepare: list[str | Path] = [OCLDBG, "prepare", *programs, "-d", "gfx1030", f"--options={options}"]
    peak = int(run([WITH_AMD, "sh", "-c", OWN_MEMORY, "sh", *prepare], work)) * 1024 / 1e6
    yield Row("Memory of our own process, for darktable", peak, "the allowance", 100, 1, "MB")
