"""`show` and `report` on darktable's programs, beside the time that the runtime takes to build basic.cl."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from harness import DARKTABLE, OCLDBG, WITH_AMD, Row, compile_host, darktable_programs, medians, run

SOURCE = DARKTABLE / "basic.cl"
TARGET = "gfx1030"
KERNEL = "colorzones_v3"
PREPARE: list[str | Path] = [WITH_AMD, OCLDBG, "prepare", "-d", TARGET, "-I", DARKTABLE, "-D", "AMD=1"]

CHROMIUM_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,800",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

# Waits for the page, clicks a source line, and counts the highlighted instructions once they have been drawn.
FIRST_CLICK = """(async () => {
    if (document.readyState !== "complete") await new Promise(done => addEventListener("load", done));
    document.querySelector("#source .stop.tinted").click();
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    return document.querySelectorAll("#asm .hit").length;
})()"""


class Browser:
    """Chromium's DevTools pipe: JSON messages that each end in NUL."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.requests, self.replies, self.calls = requests, replies, 0

    def call(self, method: str, params: dict[str, object], session: str | None = None) -> Any:
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params} | ({"sessionId": session} if session else {})
        self.requests.write(json.dumps(request).encode() + b"\0")
        self.requests.flush()
        while True:
            text = bytearray()
            while (byte := self.replies.read(1)) not in (b"\0", b""):
                text += byte
            reply = json.loads(text)
            if reply.get("id") == self.calls:
                return reply["result"]

    def first_click(self, url: str) -> None:
        """Opens a report in a new tab, and returns when it has answered a click."""
        tab = {"targetId": self.call("Target.createTarget", {"url": "about:blank"})["targetId"]}
        session = self.call("Target.attachToTarget", {**tab, "flatten": True})["sessionId"]
        self.call("Page.navigate", {"url": url}, session)
        reply = self.call("Runtime.evaluate", {"expression": FIRST_CLICK, "awaitPromise": True}, session)
        if not reply["result"].get("value"):
            raise SystemExit(f"the report highlighted nothing: {reply}")
        self.call("Target.closeTarget", tab)


@contextmanager
def chromium(work: Path) -> Iterator[Browser]:
    flags = [*CHROMIUM_FLAGS, f"--user-data-dir={work / 'chromium'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    # Chromium reads descriptor 3 and writes descriptor 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        browser = Browser(process.stdin, process.stdout)
        browser.call("Browser.getVersion", {})
        yield browser
        browser.call("Browser.close", {})


def measure(work: Path) -> Iterator[Row]:
    programs = darktable_programs()
    run([*PREPARE, SOURCE], work)
    run([*PREPARE, *programs, "-o", "all"], work)
    run([OCLDBG, "report", "all", "-o", "all.html"], work)
    host = compile_host("build", work)
    bare = {"HOST_DEVICE": TARGET, "AMD_OCL_BUILD_OPTIONS_APPEND": "-O0 -g -Wf,-fgnu89-inline"}
    views = ["asm", "binary", "registers", "cfg"]

    with chromium(work) as browser:

        def report() -> None:
            run([OCLDBG, "report"], work)
            browser.first_click(f"{(work / 'ocldbg-report.html').as_uri()}#kernel={KERNEL}")

        build, every, interactive, whole, *ones = medians(
            5,
            lambda: run([WITH_AMD, host, "source", SOURCE, f"-I {DARKTABLE} -D AMD=1", "basic.bin"], work, bare),
            lambda: run([OCLDBG, "show", "asm"], work),
            report,
            lambda: browser.first_click(f"{(work / 'all.html').as_uri()}#kernel={KERNEL}"),
            *(partial(run, [OCLDBG, "show", view, "-k", KERNEL], work) for view in views),
        )
    peer = "its bare debug build"
    for view, one in zip(views, ones, strict=True):
        yield Row(f"`show {view}` of one kernel of darktable's basic.cl", one, peer, build, 0.1)
    yield Row("`show asm` of all its kernels", every, peer, build, 0.1)
    yield Row("Its `report`: written, opened in a running Chromium, and answering a click", interactive, peer, build, 1)
    what = f"The `report` of all {len(programs)} programs: opened, and answering a click"
    yield Row(what, whole, "basic.cl's bare debug build", build, 1)
