//! `ocldbg show STAGE`

use anyhow::{Result, bail};
use comgr_capture::{Stage, Status};
use kernel_listing::{Item, Kind, Line};
use serde_json::{Value, json};

use super::args::Format;
use super::request::Request;
use super::request::nothing_at;
use crate::listing::View;
use crate::listing::render::Printer;
use crate::output::{self, clean};

pub fn show(request: &Request<'_>, mut stage: Stage) -> Result<()> {
    let &Request { args, view, kernel, place } = request;
    if stage >= Stage::Asm
        && !view.has(stage)
        && view.build.status == Status::NotRebuilt
        && view.has(view.final_stage())
    {
        note!("{} has no {stage}, so this is its {}", clean(&view.title()), view.final_stage());
        stage = view.final_stage();
    }
    let listing = view.listing(stage)?;
    if let Some(why) = view.lack_of_disassembler(stage) {
        output::warning(format_args!("only the addresses of each line can be shown: {why}"));
    }
    let mut items = match kernel {
        Some(kernel) => listing.kernel(kernel, view),
        None => listing.program(view),
    };
    let mut whole = kernel.is_none() && (listing.is_c() || args.all && !matches!(stage, Stage::Object | Stage::Binary));
    if let Some(kernel) = kernel.filter(|_| items.is_empty()) {
        if !listing.is_c() {
            bail!("the {stage} of {} does not define {kernel}; --all without -k shows all of it", view.title());
        }
        note!("{} is not written out in the {stage}, so here is all of it", clean(kernel));
        whole = true;
    }
    items.retain(|item| args.all || item.is_shown());
    request.note_caveats(stage);

    let is_wanted = |line: &Line| request.wants(line);
    let (mut printer, mut definitions) = (Printer::new(view, &listing, args.all), Vec::new());
    let mut found = false;
    let mut each = |item: Item<'_>| {
        if !item.lines.iter().any(is_wanted) {
            return;
        }
        found = true;
        if args.format == Format::Json {
            return definitions.push(definition_json(&item, view, args.all, is_wanted));
        }
        if !whole || place.is_some() {
            printer.heading(&item);
        }
        printer.lines(&item, is_wanted);
    };
    if whole {
        listing.whole(view, each)
    } else {
        items.iter().copied().for_each(&mut each)
    }

    if let Some(place) = place.filter(|_| !found) {
        note!("{}", clean(&nothing_at(place, &items, stage, view)));
    }
    match args.format {
        Format::Json => request.json(json!({ "stage": stage, "definitions": definitions })),
        _ => Ok(args.pager.print(&printer.text)?),
    }
}

fn definition_json<'l>(item: &Item<'l>, view: &View<'_>, all: bool, is_wanted: impl Fn(&Line) -> bool) -> Value {
    let line = |line: &'l Line| {
        let inlined = line.trace.iter().flat_map(|trace| &trace.inlined);
        let inlined = inlined.map(|it| json!({ "function": it.function, "call": view.sources.json(it.call) }));
        let mut entry = json!({
            "kind": match line.kind {
                Kind::Code => "code",
                Kind::Label => "label",
                Kind::Data => "data",
                Kind::Noise => "other",
            },
            "text": if line.kind == Kind::Noise { item.raw(line) } else { &line.text },
            "source": view.sources.json(line.trace.as_ref().map(|trace| trace.place)),
            "inlined": inlined.collect::<Vec<_>>(),
            "row": line.row,
        });
        if let Some((encoding, row)) = line.encoding.as_ref().zip(line.row.as_ref()) {
            (entry["address"], entry["encoding"]) = (row.start.into(), (**encoding).into());
        }
        entry
    };
    let lines = item.lines.iter().filter(|line| (all || line.is_shown()) && is_wanted(line));
    json!({ "name": item.name, "lines": lines.map(line).collect::<Vec<_>>() })
}
