//! What the panes of the page are told about a build: its source, its listings and what is worked out from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::Result;
use comgr_capture::Stage;
use kernel_listing::flow::Graph;
use kernel_listing::registers::{Analyser, Class, Pressure};
use kernel_listing::scratch::Variable;
use kernel_listing::{Item, Kind, Place, Trace, c};
use serde::Serialize;
use serde_json::{Value, json};

use crate::listing::pressure::{self, Source};
use crate::listing::{View, render, scratch};
use crate::output::clean;

/// Equal lines and equal traces are stored once, and so is a function that several kernels use.
#[derive(Serialize)]
pub struct Code {
    files: Vec<File>,
    texts: Vec<String>,
    traces: Vec<Value>,
    /// Under `asm` is the disassembly, where the runtime left no assembly.
    stages: BTreeMap<Stage, Pane>,
}

#[derive(Serialize)]
struct File {
    name: String,
    /// `None` if only its name is known.
    lines: Option<Vec<String>>,
    /// The lines at which a breakpoint binds, and the statements at which none does.
    stops: Vec<u32>,
    skips: Vec<u32>,
}

#[derive(Default, Serialize)]
struct Pane {
    /// Why there is nothing to show.
    lack: Option<String>,
    /// What to bear in mind about what is shown.
    remark: Option<&'static str>,
    functions: BTreeMap<usize, Function>,
    /// For each kernel, the keys of its own functions. A build without kernels has one list, of all.
    kernels: Vec<Vec<usize>>,
}

#[derive(Default, Serialize)]
struct Function {
    name: String,
    /// The keys of the functions that it calls.
    calls: Vec<usize>,
    /// For each line: its index in `texts`, 1 for a label, and its index in `traces` or -1. Library code has none.
    lines: Vec<(usize, u8, isize)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blocks: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registers: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scratch: Vec<Value>,
}

/// How many lines it has; its depth in loops; its edges, each with 1 for a branch or 2 for a branch back; and the place of the
/// loop that it heads.
type Block = (usize, usize, Vec<(usize, u8)>, Option<String>);

/// Numbers distinct values in the order in which they come.
struct Table<T>(HashMap<T, usize>);

impl<T: Eq + Hash> Table<T> {
    fn index(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn values(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|(value, index)| (index, value)).collect::<BTreeMap<_, _>>().into_values()
    }
}

struct Tables {
    texts: Table<String>,
    traces: Table<Rc<Trace>>,
}

pub fn describe(view: &View<'_>) -> Result<Code> {
    let mut tables = Tables { texts: Table(HashMap::new()), traces: Table(HashMap::new()) };
    let mut stages = BTreeMap::new();
    for stage in [Stage::IrFrontend, Stage::Ir, Stage::Asm] {
        let shown = if stage == Stage::Asm && !view.has(stage) { view.machine_stage() } else { stage };
        stages.insert(stage, tables.pane(view, shown)?);
    }
    let trace = |trace: Rc<Trace>| {
        let places: Vec<_> = trace.places().map(key).collect();
        json!({ "places": places, "inlined": clean(&render::inlined(&trace, view)) })
    };
    let texts = tables.texts.values().map(|text| render::code(&text)).collect();
    Ok(Code { files: files(view), texts, traces: tables.traces.values().map(trace).collect(), stages })
}

/// A place as the page knows it.
pub fn key(place: Place) -> String {
    format!("{}:{}", place.file, place.line)
}

impl Tables {
    fn pane(&mut self, view: &View<'_>, stage: Stage) -> Result<Pane> {
        if let Some(why) = if view.has(stage) { view.lack_of_disassembler(stage) } else { Some(view.lack(stage)) } {
            return Ok(Pane { lack: Some(clean(why).into()), ..Pane::default() });
        }
        let listing = view.listing(stage)?;
        let mut items = listing.kernels(view.kernels.iter().copied(), view);
        let ids = |items: &[Item<'_>]| items.iter().filter(|item| item.is_function).map(|item| item.id).collect();
        let mut kernels: Vec<_> = view.kernels.iter().map(|kernel| ids(&listing.roots(kernel, view))).collect();
        if kernels.is_empty() {
            items.extend(listing.definitions(view));
            let has_source = items.iter().any(|item| item.is_users);
            items.iter_mut().for_each(|item| item.is_users |= !has_source);
            kernels.push(ids(&items));
        }
        let (mut functions, mut analyser) = (BTreeMap::new(), Analyser::new(&listing, view));
        let with_scratch = (stage >= Stage::Asm).then(|| scratch::Stages::of(view)).flatten();
        for item in items.iter().filter(|item| item.is_function) {
            let calls = ids(&Vec::from_iter(listing.uses(item, view)));
            let mut function = Function { name: clean(item.name).into(), calls, ..Function::default() };
            if item.is_shown() {
                function.lines = self.lines(item);
            }
            if item.is_shown() && stage >= Stage::Asm {
                function.blocks = Graph::of(item).map(|graph| blocks(item, &graph)).unwrap_or_default();
                function.registers = analyser.pressure(item).map(|pressure| registers(item, &pressure));
                let in_scratch = with_scratch.iter().flat_map(|stages| stages.variables(item));
                function.scratch = in_scratch.map(|variable| scratch_variable(&variable)).collect();
            }
            functions.insert(item.id, function);
        }
        let remark = match stage {
            Stage::Asm => crate::listing::is_regenerated(view).then_some("derived: the real code may differ"),
            _ => (stage > Stage::Asm).then_some("disassembled"),
        };
        Ok(Pane { lack: None, remark, functions, kernels })
    }

    fn lines(&mut self, item: &Item<'_>) -> Vec<(usize, u8, isize)> {
        let lines = item.lines.iter().filter(|line| line.is_shown()).map(|line| {
            let trace = line.trace.clone().map_or(-1, |trace| self.traces.index(trace) as isize);
            (self.texts.index(line.text.clone()), u8::from(line.kind == Kind::Label), trace)
        });
        lines.collect()
    }
}

fn blocks(item: &Item<'_>, graph: &Graph) -> Vec<Block> {
    let blocks = graph.blocks.iter().enumerate().map(|(number, block)| {
        let size = item.lines[block.lines.clone()].iter().filter(|line| line.is_shown()).count();
        let edges =
            block.edges.iter().map(|edge| (edge.to, if edge.is_back { 2 } else { edge.branch.is_some().into() }));
        let inside = block.inside.map(|inside| &graph.loops[inside]);
        let place = inside.filter(|it| it.header == number).and_then(|it| graph.place_of(it, item));
        (size, inside.map_or(0, |it| it.depth), edges.collect(), place.map(key))
    });
    blocks.collect()
}

/// The lists have an entry for each instruction.
fn registers(item: &Item<'_>, pressure: &Pressure) -> Value {
    let peaks = pressure.peaks.iter().map(|peak| {
        let definitions = pressure::definitions(item, peak).into_iter().map(|(source, registers)| {
            json!([registers.count(peak.class), source.place().map(key), source == Source::Entry])
        });
        json!({
            "name": pressure::class_name(peak.class),
            "live": peak.live.count(peak.class),
            "place": pressure::place(item, peak.line).map(key),
            "instruction": pressure.points.iter().position(|point| point.line == peak.line),
            "definitions": Vec::from_iter(definitions),
        })
    });
    let live = |class: Class| Vec::from_iter(pressure.points.iter().map(|point| point.live[class as usize]));
    let spilling = pressure.points.iter().enumerate().filter(|(_, it)| it.spill.is_some());
    let spills = pressure::spills(item, pressure).into_iter().map(|(place, it)| {
        json!([it.vector_spills + it.scalar_spills, it.vector_reloads + it.scalar_reloads, place.map(key)])
    });
    json!({
        "vector": live(Class::Vector),
        "scalar": live(Class::Scalar),
        "spilling": Vec::from_iter(spilling.map(|(index, _)| index)),
        "peaks": Vec::from_iter(peaks),
        "spills": Vec::from_iter(spills),
        "unknown": Vec::from_iter(pressure.unknown.iter().map(|name| clean(name))),
    })
}

fn scratch_variable(variable: &Variable) -> Value {
    let causes = variable.causes.iter().map(|&(place, cause)| json!([key(place), scratch::describe(cause).1]));
    let name = format!("{}, {}", variable.name.as_deref().unwrap_or("a variable"), variable.of);
    json!({ "name": clean(&name), "declared": variable.declared.map(key), "causes": Vec::from_iter(causes) })
}

fn files(view: &View<'_>) -> Vec<File> {
    let breakpoints = view.breakpoints();
    let file = |(file, name): (usize, &String)| {
        let text = view.sources.text(file);
        let lines = Place { file, line: 0 }..=Place { file, line: u32::MAX };
        let stops: BTreeSet<_> =
            breakpoints.iter().flat_map(|all| all.range(lines.clone())).map(|at| at.line).collect();
        let mut skips = c::statement_lines(text);
        skips.retain(|line| breakpoints.is_some() && !stops.contains(line));
        let lines = view.sources.has_text(file).then(|| text.lines().map(|(_, line)| render::code(line)).collect());
        File { name: clean(name).into(), lines, stops: stops.into_iter().collect(), skips }
    };
    view.sources.names().iter().enumerate().map(file).collect()
}
