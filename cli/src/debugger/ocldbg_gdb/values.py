"""Shows the current work-item's variables wherever gdb shows one, with the reason beside any that may be wrong."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache

import gdb

from .builds import builds
from .expressions import evaluate, macros, names_in, own_variable, read_variable
from .flow import line_at, true_start
from .frames import address_of, quietly, say, source, source_line, thread_number
from .kernels import Kernel, current_kernel, selected_kernel, variables

COMPONENTS = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[sS][0-9a-fA-F]+|lo|hi|even|odd")


def not_set(kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
    """The variables that are in scope, but whose declarations are still to run."""
    function, place = frame.function(), frame.find_sal()
    found = {}
    for name, symbol in variables(frame).items():
        if function is None or symbol.is_argument or symbol.line < place.line or not symbol.needs_frame:
            continue
        line, word = source_line(frame), rb"\b%s\b" % re.escape(name.encode())
        if symbol.line > place.line:
            found[name] = "not set yet"
        elif re.match(rb"\s*for\b[^;]*" + word, line):
            found.update({name: "declared on this line"} if kernel.runtime.may_begin_loop(frame, symbol) else {})
        # A runtime may make parameters into local variables.
        elif symbol.line > function.line or not re.search(word, line.partition(b"{")[0]):
            found[name] = "declared on this line"
    return found


def unfinished(kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
    """The variables of the line before, if a step has ended in the middle of it, at code that is put down to this one."""
    if kernel.runtime.has_lanes or frame.newer() is not None or true_start(frame.pc()) == frame.pc():
        return {}
    line = line_at(frame.pc() - 1)[1]
    words = re.findall(r"\w+", b"".join(source(frame)[line - 1 : line]).decode(errors="replace"))
    return {
        name: f"perhaps about to change, as line {line} has not ended" for name in variables(frame) if name in words
    }


def remarks(kernel: Kernel, frame: gdb.Frame) -> dict[str, str]:
    return {**unfinished(kernel, frame), **kernel.doubts(frame), **not_set(kernel, frame)}


def describe_locals(kernel: Kernel) -> list[str]:
    kernel.runtime.require_variables(kernel)
    frame = gdb.selected_frame()
    lines, notes = [], remarks(kernel, frame)
    for name, symbol in sorted(variables(frame).items(), key=lambda entry: (entry[1].line, entry[0])):
        lines.append(f"{name} = {spelled(kernel, frame, symbol)}" + (f"  ({notes[name]})" if name in notes else ""))
    return lines


def spelled(kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol) -> str:
    try:
        return kernel.value(frame, symbol).format_string(raw=True)
    except (gdb.error, gdb.GdbError) as error:
        return f"<{error}>"


class Printer:
    def __init__(self, kernel: Kernel, frame: gdb.Frame, symbol: gdb.Symbol, remark: str | None) -> None:
        self.kernel, self.frame, self.symbol, self.remark = kernel, frame, symbol, remark

    def to_string(self) -> str:
        text = spelled(self.kernel, self.frame, self.symbol)
        return f"{text} ({self.remark})" if self.remark else text


class UnplacedPrinter:
    """For a variable that optimised code keeps in a register, or that the debug information computes."""

    def __init__(self, value: gdb.Value, remark: str) -> None:
        self.value, self.remark = value, remark

    def to_string(self) -> str:
        return f"{self.value.format_string(raw=True)} ({self.remark})"


class Printers:
    """gdb asks for a printer with a value alone, so a variable is known by its type, and its address if it has one."""

    name = "ocldbg"

    def __init__(self) -> None:
        self.enabled = True
        self.moment: object = None
        self.known: dict[tuple[int, str], Printer] = {}
        self.unplaced: dict[str, str] = {}

    def forget(self) -> None:
        self.moment = None

    def __call__(self, value: gdb.Value) -> Printer | UnplacedPrinter | None:
        try:
            moment = gdb.selected_thread() and (thread_number(), gdb.newest_frame().pc())
            if moment != self.moment:
                self.moment, self.known, self.unplaced = moment, {}, {}
                self.collect()
            if not self.known and not self.unplaced:
                return None
            if value.address is not None:
                return self.known.get((int(value.address), str(value.type)))
            # The type of a literal, or of a sum, is gdb's own.
            remark = self.unplaced.get(str(value.type)) if value.type.objfile else None
            return UnplacedPrinter(value, remark) if remark else None
        except gdb.error:
            return None

    def collect(self) -> None:
        kernel = current_kernel()
        for frame in kernel.user_frames if kernel else []:
            assert kernel is not None
            doubts, notes = kernel.doubts(frame), remarks(kernel, frame)
            for name, symbol in variables(frame).items():
                if name in doubts:
                    with suppress(gdb.error):
                        if symbol.value(frame).address is None:
                            self.unplaced[str(symbol.type)] = doubts[name]
                if name in notes or kernel.runtime.is_misplaced(kernel, frame, symbol):
                    printer = Printer(kernel, frame, symbol, notes.get(name))
                    with suppress(gdb.error, gdb.GdbError):
                        self.add(symbol.value(frame), printer)
                        if name in notes:
                            self.add(kernel.value(frame, symbol), printer)

    def add(self, value: gdb.Value, printer: Printer) -> None:
        self.known[address_of(value), str(value.type)] = printer


printers = Printers()


def members(kind: gdb.Type | None, seen: set[str]) -> set[str]:
    """The names that can follow a dot or an arrow in an expression on this type. A vector's are `.`."""
    if kind is None or str(kind := kind.strip_typedefs()) in seen:
        return set()
    seen.add(str(kind))
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY):
        return members(kind.target(), seen) | ({"."} if "vector_size" in str(kind) else set())
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return {name for field in kind.fields() for name in {field.name or "", *members(field.type, seen)}}
    return set()


def can_be_macros(kernel: Kernel, names: set[str], has_components: bool = True) -> set[str]:
    """A macro would replace a member of its name too, and in OpenCL's language a vector's component."""
    seen: set[str] = set()
    symbols = (symbol for frame in kernel.user_frames for symbol in variables(frame).values())
    taken = {name for symbol in symbols for name in members(symbol.type, seen)} if names else set()
    return {name for name in names - taken if not (has_components and "." in taken and COMPONENTS.fullmatch(name))}


def variable_macros(kernel: Kernel) -> dict[str, str]:
    """They lead every command of gdb's, and an editor, to the variables that the debug information misplaces."""
    found = [(frame, symbol) for frame in kernel.user_frames for symbol in variables(frame).values()]
    names = {symbol.name for frame, symbol in found if kernel.runtime.is_misplaced(kernel, frame, symbol)}
    return {name: own_variable(name) for name in can_be_macros(kernel, names)}


@lru_cache(maxsize=None)
def gets_and_wrong() -> bool:
    return quietly("with language opencl -- output 1 && 1").strip() != "1"


class Language:
    """Has gdb read a kernel's expressions as C, if it gets `&&` wrong in OpenCL."""

    def __init__(self) -> None:
        self.is_ours = False

    def choose(self, in_kernel: bool) -> None:
        now = gdb.parameter("language")
        if in_kernel and now == "auto" and gets_and_wrong():
            self.is_ours = True
            quietly("set language c")
        elif not in_kernel and self.is_ours:
            self.is_ours = False
            if now == "c":
                quietly("set language auto")


language = Language()


def enter(kernel: Kernel | None) -> None:
    """Readies gdb's own commands for the thread that the user is to look at."""
    printers.forget()
    language.choose(kernel is not None)
    macros.define({**builds.defines(kernel.name, kernel.frames), **variable_macros(kernel)} if kernel else {})


class VariableFunction(gdb.Function):
    """$_ocl_variable("NAME"): the current work-item's variable of this name."""

    def __init__(self) -> None:
        super().__init__("_ocl_variable")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        name, kernel, frame = arguments[0].string(), selected_kernel(), gdb.selected_frame()
        symbol = variables(frame).get(name)
        return read_variable(kernel, frame, symbol) if kernel and symbol else gdb.parse_and_eval(f"'{name}'")


class ValueFunction(gdb.Function):
    """$_ocl("EXPR"): the value of EXPR for the current work-item, as `ocl print` reads it."""

    def __init__(self) -> None:
        super().__init__("_ocl")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        value, doubts = evaluate(arguments[0].string())
        if kernel := selected_kernel():
            used = names_in(arguments[0].string()) | doubts.keys()
            doubts = {name: note for name, note in remarks(kernel, gdb.selected_frame()).items() if name in used}
        for name, doubt in sorted(doubts.items()):
            say(f"{name} is {doubt}")
        return value
