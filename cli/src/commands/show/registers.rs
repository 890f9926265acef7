//! `ocldbg show registers`

use std::collections::HashMap;
use std::fmt::Write;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use comgr_capture::Stage;
use dwarf_check::inspect::Resources;
use kernel_listing::registers::{Analyser, Class, Peak, Pressure, Spill};
use kernel_listing::scratch::Variable;
use kernel_listing::{Item, Language, Line, Program};
use serde_json::{Value, json};

use super::args::Format;
use super::request::Request;
use crate::listing::pressure::{self, Source, class_name};
use crate::listing::render::{self, Printer};
use crate::listing::{View, scratch};
use crate::output::{self, FAINT, STRONG, WARNING, clean};

/// How many of the lines that define a peak are listed.
const MAX_SOURCES: usize = 12;

struct Function<'f> {
    item: Item<'f>,
    pressure: Rc<Pressure>,
    /// Those of the kernel that it runs in, if that is known.
    resources: Option<&'f Resources>,
    in_scratch: Vec<Variable>,
    view: &'f View<'f>,
}

pub fn show(request: &Request<'_>) -> Result<()> {
    let (view, stage) = (request.view, request.machine_stage());
    ensure!(stage >= Stage::Asm, "the {stage} has no registers; give --stage asm, object or binary");
    let listing = request.instructions(stage)?;
    let mut analyser = Analyser::new(&listing, view);
    let all = view.final_code().iter().flat_map(|code| code.map.resources());
    let all: HashMap<_, _> = all.map(|resources| (resources.kernel.as_str(), resources)).collect();
    let (mut functions, stages) = (Vec::new(), scratch::Stages::of(view));
    for item in request.functions(&listing, stage)? {
        let Some(pressure) = analyser.pressure(&item) else {
            bail!("live registers are worked out only for AMD GPUs, which {} is not built for", view.title());
        };
        let resources = request.kernel.or(view.kernel_of(item.name)).and_then(|kernel| all.get(kernel).copied());
        let in_scratch = stages.as_ref().map(|stages| stages.variables(&item)).unwrap_or_default();
        functions.push(Function { item, pressure, resources, in_scratch, view });
    }
    if listing.language == Language::Machine {
        note!(
            "a binary does not say which values are dead or which stores are spills, so counts may be above the assembly's"
        );
    }
    if request.args.format == Format::Json {
        let functions = functions.iter().map(|function| function.json(request));
        return request.json(json!({ "stage": stage, "functions": functions.collect::<Vec<_>>() }));
    }
    let mut printer = Printer::new(view, &listing, false);
    for function in &functions {
        printer.heading(&function.item);
        printer.text += &function.summary();
        function.instructions(&mut printer, request);
    }
    Ok(request.args.pager.print(&printer.text)?)
}

impl Function<'_> {
    fn allocated(&self, class: Class) -> Option<u64> {
        self.resources.and_then(|resources| match class {
            Class::Vector => Some(resources.vgprs),
            Class::Accumulation => resources.agprs,
            Class::Scalar => Some(resources.sgprs),
        })
    }

    fn summary(&self) -> String {
        let mut text: String = self.pressure.peaks.iter().map(|peak| self.peak(peak)).collect();
        text.extend(self.in_scratch.iter().map(|variable| scratch::text(variable, self.view)));
        let spills = pressure::spills(&self.item, &self.pressure);
        if !spills.is_empty() {
            let mut rows = vec![render::header(["  Vector spills", "reloads", "Scalar spills", "reloads", "At"])];
            for (place, it) in spills {
                let counts =
                    [(it.vector_spills, 15), (it.vector_reloads, 7), (it.scalar_spills, 13), (it.scalar_reloads, 7)];
                let counts = counts.map(|(count, width)| format!("{count:width$}"));
                rows.push(counts.into_iter().chain([render::place(place, self.view)]).collect());
            }
            text += &(output::table(&rows) + "\n");
        }
        if !self.pressure.unknown.is_empty() {
            let names = Vec::from_iter(self.pressure.unknown.iter().map(|name| clean(name))).join(", ");
            _ = writeln!(
                text,
                "  {WARNING}Not known:{WARNING:#} {names}.\n  Each counts as reading the registers that it names, so the counts may be wrong.\n"
            );
        }
        text
    }

    fn peak(&self, peak: &Peak) -> String {
        let (class, live) = (class_name(peak.class), peak.live.count(peak.class));
        let allocated = self.allocated(peak.class).map(|count| format!(", of {count} allocated")).unwrap_or_default();
        let text = format!(
            "  {STRONG}Peak of {class} registers: {live} live{STRONG:#}{allocated}, at {}\n",
            render::place(pressure::place(&self.item, peak.line), self.view)
        );
        let mut rows = vec![render::header(["    Live", "Defined at"])];
        let sources = pressure::definitions(&self.item, peak);
        for &(source, registers) in sources.iter().take(MAX_SOURCES) {
            let at = match source {
                Source::Entry => format!("{FAINT}(on entry){FAINT:#}"),
                _ => render::place(source.place(), self.view),
            };
            rows.push(vec![
                format!("{:8}", registers.count(peak.class)),
                format!("{at}  {FAINT}{}{FAINT:#}", registers.names().join(" ")),
            ]);
        }
        if let Some(more @ 1..) = sources.len().checked_sub(MAX_SOURCES) {
            rows.push(vec![String::new(), format!("{FAINT}and {more} more, which --format json lists{FAINT:#}")]);
        }
        text + &output::table(&rows) + "\n"
    }

    fn instructions(&self, printer: &mut Printer<'_>, request: &Request<'_>) {
        let Pressure { peaks, points, .. } = &*self.pressure;
        let titles = peaks.iter().map(|peak| ["  VGPR", "  AGPR", "  SGPR"][peak.class as usize]);
        _ = writeln!(printer.text, "     {FAINT}{}{FAINT:#}", String::from_iter(titles));
        let width = if points.iter().any(|point| point.spill.is_some()) { 7 } else { 0 };
        let margin = |line: usize| {
            let Ok(index) = points.binary_search_by_key(&line, |point| point.line) else { return String::new() };
            let cell = |peak: &Peak| match points[index].live[peak.class as usize] {
                live if live == peak.live.count(peak.class) => format!("{WARNING}{live:5}*{WARNING:#}"),
                live => format!("{live:5} "),
            };
            let spill = points[index].spill.map_or("", spill_name);
            format!("{} {WARNING}{spill:width$}{WARNING:#}", String::from_iter(peaks.iter().map(cell)))
        };
        printer.lines_with_margin(&self.item, |line| request.wants(line), margin);
    }

    fn json(&self, request: &Request<'_>) -> Value {
        let source = |line: &Line| self.view.sources.json(line.trace.as_ref().map(|trace| trace.place));
        let peak = |peak: &Peak| {
            let definitions = pressure::definitions(&self.item, peak).into_iter().map(|(source, registers)| {
                json!({
                    "source": self.view.sources.json(source.place()),
                    "on_entry": source == Source::Entry,
                    "live": registers.count(peak.class),
                    "registers": registers.names(),
                })
            });
            let line = &self.item.lines[peak.line];
            let peak_json = json!({
                "live": peak.live.count(peak.class),
                "allocated": self.allocated(peak.class),
                "instruction": line.text,
                "source": source(line),
                "definitions": definitions.collect::<Vec<_>>(),
            });
            (class_name(peak.class).to_owned(), peak_json)
        };
        let spills = pressure::spills(&self.item, &self.pressure).into_iter().map(|(place, counts)| {
            let mut entry = json!(counts);
            entry["source"] = self.view.sources.json(place);
            entry
        });
        let points = self.pressure.points.iter().map(|point| (point, &self.item.lines[point.line]));
        let instructions = points.filter(|(_, line)| request.wants(line)).map(|(point, line)| {
            let ([vector, accumulation, scalar], spill) = (point.live, point.spill.map(spill_name));
            json!({
                "text": line.text, "source": source(line), "spill": spill,
                "vector": vector, "accumulation": accumulation, "scalar": scalar,
            })
        });
        json!({
            "name": self.item.name,
            "peaks": Value::Object(self.pressure.peaks.iter().map(peak).collect()),
            "spills": spills.collect::<Vec<_>>(),
            "scratch": self.in_scratch.iter().map(|variable| scratch::json(variable, self.view)).collect::<Vec<_>>(),
            "unknown": self.pressure.unknown,
            "instructions": instructions.collect::<Vec<_>>(),
        })
    }
}

fn spill_name(spill: Spill) -> &'static str {
    match spill {
        Spill::Store(_) => "spill",
        Spill::Load(_) => "reload",
    }
}
