//! Makes a program with probes: chooses them, has each unit rewritten, and puts their OpenCL C in front.

use crate::buffer::{Layout, Orders};
use crate::front::{Error, Parsed};
use crate::options::{Inlining, Options};
use crate::probe::{Context, Probe, Program, Source, Style};
use crate::regions::{ARRAY_SHIFT, STRIDE_SHIFT};
use crate::rewriter::{Convergence, Reach, callees, has_unset, is_oblivious, rewrite, style_for};
use crate::stack::with_deep_stack;
use crate::table::Table;
use crate::{checks, profile, recording};

const PRELUDE: &str = include_str!("prelude.cl");

/// A program with probes.
pub struct Instrumented {
    /// The text of each unit. It needs no header and no macro of the user's.
    pub units: Vec<String>,
    pub table: Table,
    /// Whether its probes are inlined.
    pub is_inlined: bool,
    /// Whether what it computes may depend on the size of its sub-groups, which probes can change.
    pub has_sub_groups: bool,
}

/// Instruments the units of one program.
pub fn instrument(units: &[Parsed], options: &Options) -> Result<Instrumented, Error> {
    instrument_with(
        units,
        options,
        recording::probes(options).chain(profile::probe(options)).chain(checks::probes(options)).collect(),
    )
}

/// The same with these probes, whatever the options would choose. Each one's code goes after or around that of those before.
pub fn instrument_with(
    units: &[Parsed],
    options: &Options,
    mut probes: Vec<Box<dyn Probe>>,
) -> Result<Instrumented, Error> {
    with_deep_stack(|| {
        let (reach, mut program) = (Reach::of(units, options.kernel.as_deref())?, Program::default());
        let by_size = style_for(units, &reach);
        program.is_small = by_size == Style::Optimised && options.inlining != Inlining::Never;
        program.style = match options.inlining {
            Inlining::Always => Style::Optimised,
            Inlining::WhereItPays => by_size,
            Inlining::Never => Style::Calls,
        };
        let convergence = Convergence::of(units, &reach);
        program.has_votes = convergence.iter().any(Convergence::has_votes);
        program.has_unseen_barriers = convergence.iter().any(|unit| unit.has_unseen_barriers);
        program.has_unset = options.has_unset_buffers || has_unset(units, &reach);
        let (mut texts, mut origin) = (Vec::new(), 0);
        for (number, unit) in units.iter().enumerate() {
            let context = Context::new(options, &mut program, &unit.text, origin);
            texts.push(rewrite(number, &unit.root, context, (&reach, &convergence[number]), &mut probes));
            origin += unit.text.as_str().len();
        }
        if options.stop.is_due() {
            return Err(Error::Stopped);
        }
        let Program { mut sites, regions, parameters, looks_up, style, free_order, .. } = program;
        probes.iter_mut().for_each(|probe| probe.finish(&regions));
        let is_inlined = style != Style::Calls;
        sites.gaps.sort();
        sites.gaps.dedup();
        let orders = probes.iter().map(|probe| probe.orders(&Orders::default().for_parameters(parameters)).len());
        let layout = Layout::new(parameters, orders, sites.all().len(), !options.omits_details);
        let calls_often = options.inlining == Inlining::WhereItPays && probes.iter().any(|probe| probe.calls_often());
        let vectorises = style == Style::Optimised && !calls_often;
        let switches = [
            ("INLINES", is_inlined.into()),
            ("VECTORISES", vectorises.into()),
            ("SUB_GROUPS", reach.has_sub_groups.into()),
            ("ARRAY_SHIFT", ARRAY_SHIFT),
            ("STRIDE_SHIFT", STRIDE_SHIFT),
            ("ARGUMENTS", if looks_up { parameters.max(1) } else { 0 }),
        ];
        let macros = layout.macros().into_iter().chain(switches);
        let start = String::from_iter(macros.map(|(name, value)| format!("#define __OCLDBG_{name} {value}\n")))
            + &prelude(&probes, &layout);
        let (callees, is_oblivious) = (callees(units), is_oblivious(units, &reach));
        let units = texts.iter().map(|text| format!("{start}{text}")).collect();
        let table = Table {
            sites,
            regions,
            layout,
            probes,
            callees,
            free_order,
            is_oblivious,
            gives_histories: options.records_events && !options.omits_histories,
        };
        Ok(Instrumented { units, table, is_inlined, has_sub_groups: reach.has_sub_groups })
    })
}

/// The prelude, with each probe's source at its markers.
fn prelude(probes: &[Box<dyn Probe>], layout: &Layout) -> String {
    let pieces = |marker: &str, piece: fn(Source) -> &'static str| {
        let placed = |(probe, at): (&dyn Probe, &usize)| {
            let text = piece(probe.source()).replace("@orders", &format!("(buffer + {})", at + 1));
            text.replace("@part", &format!("(buffer + buffer[{at}])")) + if text.is_empty() { "" } else { "\n" }
        };
        (format!("// @{marker}\n"), probes.iter().map(Box::as_ref).zip(&layout.probes).map(placed).collect::<String>())
    };
    let all = [
        pieces("item", |source| source.item),
        pieces("state", |source| source.state),
        pieces("functions", |source| source.functions),
        pieces("start", |source| source.start),
        pieces("argument", |source| source.argument),
        pieces("fault", |source| source.fault),
    ];
    all.iter().fold(PRELUDE.into(), |text, (marker, pieces)| text.replace(marker, pieces))
}
