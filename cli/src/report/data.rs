//! What the page is told about a build.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::Result;
use comgr_capture::Stage;
use kernel_listing::{Item, Kind, Place, Trace, c};
use serde::Serialize;
use serde_json::{Value, json};

use crate::listing::facts::{self, MEASURES};
use crate::listing::{View, render};
use crate::output::{self, clean};

/// The stages that have a pane, beside the source.
const PANES: [Stage; 3] = [Stage::IrFrontend, Stage::Ir, Stage::Asm];

/// The source and the listings. Equal lines and equal traces are stored once.
#[derive(Serialize)]
pub struct Code {
    files: Vec<File>,
    texts: Vec<String>,
    traces: Vec<Value>,
    stages: BTreeMap<Stage, Pane>,
}

#[derive(Serialize)]
struct File {
    name: String,
    lines: Vec<String>,
    /// The lines at which a breakpoint binds, and the statements at which none does.
    stops: Vec<u32>,
    skips: Vec<u32>,
}

#[derive(Default, Serialize)]
struct Pane {
    /// Why there is nothing to show.
    lack: Option<String>,
    functions: BTreeMap<usize, Function>,
    /// For each kernel, the keys of its functions.
    kernels: Vec<Vec<usize>>,
}

#[derive(Serialize)]
struct Function {
    name: String,
    /// For each line: its index in `texts`, 1 for a label, and its index in `traces` or -1.
    lines: Vec<(usize, u8, isize)>,
}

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

/// What the kernel picker and the head of the page need, and what the panes need.
pub fn describe(view: &View<'_>) -> Result<(Value, Code)> {
    let (mut texts, mut traces) = (Table(HashMap::new()), Table::<Rc<Trace>>(HashMap::new()));
    let mut function = |item: Item<'_>| {
        let lines = item.lines.iter().filter(|line| line.is_shown()).map(|line| {
            let trace = line.trace.clone().map_or(-1, |trace| traces.index(trace) as isize);
            (texts.index(line.text.clone()), u8::from(line.kind == Kind::Label), trace)
        });
        Function { name: clean(item.name).into(), lines: lines.collect() }
    };
    let mut stages = BTreeMap::new();
    for stage in PANES {
        let pane: &mut Pane = stages.entry(stage).or_default();
        if !view.has(stage) {
            pane.lack = Some(clean(view.lack(stage)).into());
            continue;
        }
        let listing = view.listing(stage)?;
        for kernel in &view.kernels {
            let items = listing.kernel(kernel, view).into_iter().filter(Item::is_shown);
            let items = items.inspect(|&item| _ = pane.functions.entry(item.id).or_insert_with(|| function(item)));
            pane.kernels.push(items.map(|item| item.id).collect());
        }
    }

    let trace = |trace: Rc<Trace>| {
        let places: Vec<_> = trace.places().map(|place| (place.file, place.line)).collect();
        json!({ "places": places, "inlined": clean(&render::inlined(&trace, view)) })
    };
    let texts = texts.values().map(|text| render::code(&text)).collect();
    Ok((overview(view)?, Code { files: files(view), texts, traces: traces.values().map(trace).collect(), stages }))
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
        let lines = text.lines().map(|(_, line)| render::code(line)).collect();
        File { name: clean(name).into(), lines, stops: stops.into_iter().collect(), skips }
    };
    view.sources.names().iter().enumerate().map(file).collect()
}

fn overview(view: &View<'_>) -> Result<Value> {
    let build = view.build;
    let verdict = view.capture.check(build)?;
    let kernels = facts::kernels(view, verdict.as_ref()).into_iter().map(|kernel| {
        let figures = MEASURES.iter().filter_map(|measure| {
            Some(json!({ "title": measure.title, "meaning": measure.meaning, "value": kernel.figure(measure)? }))
        });
        json!({ "name": clean(kernel.name), "level": kernel.level, "figures": figures.collect::<Vec<_>>() })
    });
    let findings = verdict.iter().flat_map(|verdict| verdict.findings()).map(|finding| {
        let (message, help) = (clean(&finding.message), clean(&finding.help));
        json!({ "code": finding.code, "severity": finding.severity, "message": message, "help": help })
    });
    let steps = facts::steps(view).into_iter().map(|step| {
        let (origin, detail) = step.origin();
        json!({
            "stage": step.file.stage,
            "kernel": step.file.kernel.as_deref().map(clean),
            "file": step.file.path.as_ref().map(|path| clean(path.as_str())),
            "extension": step.file.format,
            "size": step.size.map(facts::size),
            "origin": origin,
            "detail": clean(step.problem.as_deref().unwrap_or(detail)),
        })
    });
    Ok(json!({
        "program": clean(&build.program),
        "device": clean(&build.device.id),
        "compiler": build.compiler.as_deref().map(clean),
        "options": clean(&build.options),
        "status": build.status.to_string(),
        "built": build.status.is_success(),
        "passed": build.status.is_success() && verdict.as_ref().is_some_and(dwarf_check::Report::passed),
        "caveat": facts::caveat(view.build),
        "regenerated": facts::is_regenerated(view),
        "log": output::lines(&build.diagnostics()),
        "steps": steps.collect::<Vec<_>>(),
        "findings": findings.collect::<Vec<_>>(),
        "kernels": kernels.collect::<Vec<_>>(),
    }))
}
