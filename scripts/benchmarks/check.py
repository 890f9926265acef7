"""`ocldbg check` on rocSPARSE, on a wheel and on one small object, beside LLVM's tools and unzip."""

import json
import mmap
import re
import shutil
import struct
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

from harness import ASSETS, OCLDBG, REPO, Row, medians, run

LIBRARIES = "usr/lib/x86_64-linux-gnu"
ROCSPARSE = ASSETS / "packages/librocsparse0" / LIBRARIES / "librocsparse.so.0"
ROCRAND = ASSETS / "packages/librocrand1" / LIBRARIES / "librocrand.so.1"
WHEEL = ASSETS / "packages/cupy/cupy.whl"
MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


def extract(library: Path, folder: Path) -> list[Path]:
    """Writes each code object of a library to a file of its own, as LLVM's tools need them."""
    objects: list[Path] = []
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(MAGIC)
        while start >= 0:
            (count,) = struct.unpack_from("<Q", data, start + len(MAGIC))
            entry = start + len(MAGIC) + 8
            for _ in range(count):
                offset, size, id_size = struct.unpack_from("<QQQ", data, entry)
                entry += 24 + id_size
                if size:
                    objects.append(folder / f"{len(objects)}.co")
                    objects[-1].write_bytes(data[start + offset : start + offset + size])
            start = data.find(MAGIC, entry)
    return objects


def verify(objects: list[Path]) -> None:
    """The peer's verdict does not matter here, only its time."""
    for path in objects:
        subprocess.run(["llvm-dwarfdump-16", "--verify", path], capture_output=True, check=False)


def peak_heap(library: Path, work: Path, status: int = 0) -> float:
    """In MB. The resident size would also count the pages of the library, which is mapped."""
    run(["heaptrack", "-o", work / "heap", OCLDBG, "check", library], status=status)
    record = next(work.glob("heap.*"))
    summary = run(["heaptrack_print", "-p0", "-a0", "-T0", record])
    record.unlink()
    match = re.search(r"peak heap memory consumption: ([\d.]+)([KMG])", summary)
    if match is None:
        raise SystemExit(f"heaptrack gave no peak:\n{summary}")
    return float(match[1]) * {"K": 1e-3, "M": 1, "G": 1e3}[match[2]]


def check_rocsparse(output: str) -> None:
    """The output is dropped, as reading 100 MB of JSON would take longer than writing it."""
    subprocess.run([OCLDBG, "check", ROCSPARSE, "--format", output], stdout=subprocess.DEVNULL, check=True)


def measure_wheel(work: Path) -> Iterator[Row]:
    """Its kernels have no DWARF, so the check fails."""
    folders: list[Path] = []

    def unzip_and_check() -> None:
        folders.append(work / f"wheel-{len(folders)}")
        run(["unzip", "-q", WHEEL, "-d", folders[-1]])
        run([OCLDBG, "check", folders[-1]], status=1)

    ours, peer = medians(3, lambda: run([OCLDBG, "check", WHEEL], status=1), unzip_and_check)
    for folder in folders:
        shutil.rmtree(folder)
    yield Row("check CuPy's ROCm wheel: 27 objects, 20,304 kernels", ours, "unzip, then check", peer, 1.2)
    with zipfile.ZipFile(WHEEL) as wheel:
        budget = 200 + max(member.file_size for member in wheel.infolist()) / 1e6
    yield Row(
        "check that wheel: peak heap", peak_heap(WHEEL, work, 1), "200 MB and its largest member", budget, 1, "MB"
    )


def measure(work: Path) -> Iterator[Row]:
    totals = json.loads(run([OCLDBG, "check", ROCSPARSE, "--format", "json"]))["totals"]
    objects = extract(ROCSPARSE, work)
    if (len(objects), totals["objects"], totals["kernels"]) != (777, 777, 88_137):
        raise SystemExit(f"rocSPARSE has 777 objects and 88,137 kernels, but check found {totals}")
    ours, as_json = medians(7, lambda: check_rocsparse("text"), lambda: check_rocsparse("json"))
    (peer,) = medians(1, lambda: verify(objects))
    yield Row("check rocSPARSE: 777 objects, 88,137 kernels", ours, "llvm-dwarfdump --verify on each", peer, 0.1)
    yield Row("check rocSPARSE: peak heap", peak_heap(ROCSPARSE, work), "the budget", 200, 1, "MB")
    yield Row("check rocSPARSE with --format json", as_json, "as text", ours, 1.2)
    for path in objects:
        path.unlink()
    yield from measure_wheel(work)

    small = REPO / "fixtures/binaries/recorded/amd-clang21.bin"
    ours, peer = medians(51, lambda: run([OCLDBG, "check", small]), lambda: run(["llvm-readelf-16", "-S", small]))
    yield Row("check one small object", ours * 1e3, "llvm-readelf -S", peer * 1e3, 1, "ms")

    run(["llvm-objcopy-16", f"--dump-section=.hip_fatbin={work / 'bundle'}", ROCRAND, "/dev/null"])
    bundle = (work / "bundle").read_bytes()
    (work / "few").write_bytes(bundle * 4)
    (work / "many").write_bytes(bundle * 40)
    many, few = medians(7, lambda: run([OCLDBG, "check", work / "many"]), lambda: run([OCLDBG, "check", work / "few"]))
    yield Row("check 40 copies of rocRAND's bundle", many, "check 4 copies", few, 12)
