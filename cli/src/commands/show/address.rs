//! `ocldbg show --address`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use comgr_capture::Stage;
use dwarf_check::inspect::{Frame, Function};
use kernel_listing::{Code, Line, Listing, Program};
use serde_json::{Value, json};

use super::args::Address;
use super::args::Format;
use super::request::Request;
use crate::listing::View;
use crate::listing::render::{self, PLACE, Printer, SOURCE};
use crate::output::{FAINT, STRONG, clean, shell_word};

/// What is at an address.
struct Found<'c> {
    address: u64,
    code: &'c Code,
    function: &'c Function,
    /// The kernel that the function is or, if it is none, those that call it.
    kernels: BTreeSet<&'c str>,
    frames: Vec<Frame>,
}

pub fn show(request: &Request<'_>, stage: Stage) -> Result<()> {
    let &Request { args, view, kernel, .. } = request;
    let mut objects = view.code(if stage == Stage::Object { Stage::Object } else { view.final_stage() })?;
    objects.retain(|code| kernel.is_none() || code.kernel.is_none() || code.kernel.as_deref() == kernel);
    let found = args.addresses.iter().map(|address| find(address, &objects, view)).collect::<Result<Vec<_>>>()?;
    if args.format == Format::Json {
        return request.json(json!({ "addresses": Vec::from_iter(found.iter().map(Found::json)) }));
    }
    let listed = if view.has(Stage::Asm) { Stage::Asm } else { view.final_stage() };
    let asm = (stage == Stage::Asm).then(|| view.listing(listed)).transpose()?;
    let text = |found: &Found<'_>| found.text(view) + &asm.as_ref().map(|asm| found.row(asm, view)).unwrap_or_default();
    Ok(args.pager.print(&found.iter().map(text).collect::<Vec<_>>().join("\n"))?)
}

fn find<'c>(wanted: &Address, objects: &'c [Rc<Code>], view: &View<'_>) -> Result<Found<'c>> {
    let within = |code: &'c Rc<Code>| {
        let named = match &wanted.function {
            Some(name) => code.function(name)?.code.clone(),
            None => 0..u64::MAX,
        };
        let address = named.start.checked_add(wanted.offset).filter(|address| named.contains(address))?;
        Some((&**code, address, code.map.function_at(address)?))
    };
    let fitting: Vec<_> = objects.iter().filter_map(within).collect();
    let (code, address, index) = match fitting[..] {
        [found] => found,
        [] => bail!("{wanted} is in no function of {}: {}", view.title(), extent(wanted, objects)),
        _ => {
            let kernels = fitting.iter().filter_map(|(code, ..)| code.kernel.as_deref());
            let choices: String = kernels.map(|kernel| format!("\n  -k {}", shell_word(kernel))).collect();
            bail!("each kernel has a code object of its own, and several hold {wanted}; choose one:{choices}");
        }
    };
    let frames = code.map.frames(address).map_err(|error| anyhow!("{} is damaged: {error}", code.name))?;
    Ok(Found { address, code, function: &code.map.functions()[index], kernels: kernels(code, index, view), frames })
}

/// Says which addresses there are.
fn extent(wanted: &Address, objects: &[Rc<Code>]) -> String {
    let functions = || objects.iter().flat_map(|code| code.map.functions());
    let Some(name) = &wanted.function else {
        let start = functions().map(|function| function.code.start).min().unwrap_or(0);
        let end = functions().map(|function| function.code.end).max().unwrap_or(0);
        return format!(
            "its functions lie in {start:#x}..{end:#x}. From an address in a running program, subtract the address \
             at which the code object was loaded, or give FUNCTION+OFFSET"
        );
    };
    match functions().find(|function| function.name == *name) {
        Some(function) => format!("{name} is {:#x} bytes long", function.code.end - function.code.start),
        None => format!("none is called {name}; `ocldbg show binary --all` lists them"),
    }
}

fn kernels<'c>(code: &'c Code, start: usize, view: &View<'_>) -> BTreeSet<&'c str> {
    let functions = code.map.functions();
    let mut callers = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        function.calls.iter().for_each(|&callee| callers[callee].push(caller));
    }
    let (mut kernels, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(index) = open.pop() {
        match view.kernel_of(&functions[index].name) {
            Some(kernel) => _ = kernels.insert(kernel),
            None => open.append(&mut callers[index]),
        }
    }
    kernels
}

impl Found<'_> {
    fn offset(&self) -> u64 {
        self.address - self.function.code.start
    }

    fn json(&self) -> Value {
        let frame = |frame: &Frame| {
            let file = frame.file.as_deref().map(Path::to_string_lossy);
            json!({ "function": frame.function, "file": file, "line": frame.line, "column": frame.column })
        };
        json!({
            "address": self.address,
            "object": self.code.name,
            "symbol": self.function.name,
            "offset": self.offset(),
            "kernels": self.kernels,
            "frames": self.frames.iter().map(frame).collect::<Vec<_>>(),
        })
    }

    fn text(&self, view: &View<'_>) -> String {
        let kernels = Vec::from_iter(self.kernels.iter().copied()).join(", ");
        let role = match (view.kernel_of(&self.function.name), self.kernels.len()) {
            (Some(_), _) => format!("in kernel {kernels}"),
            (None, 0) => "which no kernel calls directly".into(),
            (None, 1) => format!("called from kernel {kernels}"),
            (None, _) => format!("called from kernels {kernels}"),
        };
        let (name, role) = (clean(&self.function.name), clean(&role));
        let mut text = format!("{STRONG}{:#x}{STRONG:#} is {name}+{:#x}, {role}\n", self.address, self.offset());
        if self.frames.is_empty() {
            _ = writeln!(text, "  {FAINT}no debug information covers it{FAINT:#}");
        }
        for (depth, frame) in self.frames.iter().enumerate() {
            let path = frame.file.as_deref().unwrap_or("?".as_ref());
            let place = view.place(path, frame.line);
            let file =
                view.sources.find(path).map_or(path.to_string_lossy(), |file| (&view.sources.names()[file]).into());
            let at = match (frame.line, frame.column) {
                (0, _) => "no line".into(),
                (line, 0) => format!("{file}:{line}"),
                (line, column) => format!("{file}:{line}:{column}"),
            };
            let source = place.map(|place| render::code(view.sources.line(place).trim()));
            let source = source.map(|source| format!("  {SOURCE}{source}{SOURCE:#}")).unwrap_or_default();
            let (how, function) =
                (if depth == 0 { "" } else { "inlined into " }, frame.function.as_deref().unwrap_or(&name));
            _ = writeln!(text, "  {how}{} at {PLACE}{}{PLACE:#}{source}", clean(function), clean(&at));
        }
        text
    }

    /// The instructions of the line-table row that holds the address.
    fn row(&self, asm: &Listing, view: &View<'_>) -> String {
        let holds = |line: &Line| line.row.as_ref().is_some_and(|row| row.contains(&self.address));
        let items = self.kernels.first().map_or_else(|| asm.program(view), |kernel| asm.kernel(kernel, view));
        let mut items = items.into_iter().filter(|item| item.name == self.function.name);
        let found = items.find_map(|item| Some((item, item.lines.iter().find(|line| holds(line))?.row.clone()?)));
        let Some((item, row)) = found else {
            return format!("  {FAINT}the assembly cannot be matched with this address{FAINT:#}\n");
        };
        let mut printer = Printer::new(view, asm, false);
        printer.lines(&item, holds);
        format!("\nIt is among these instructions, at {:#x}..{:#x}:\n{}", row.start, row.end, printer.text)
    }
}
