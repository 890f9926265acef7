//! `ocldbg show`

mod address;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use comgr_capture::{Build, Capture, Stage};
use kernel_listing::{Item, Kind, Line, Place};
use serde_json::{Value, json};

use crate::args::{DEFAULT_CAPTURE, Format, Selection};
use crate::listing::render::Printer;
use crate::listing::{View, facts};
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::pager::Pager;

/// Show one stage of a kernel, with its source lines between the instructions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg show asm -k blur                       the kernel, and your functions that it calls
  ocldbg show ir --line blur.cl:14              what one line became
  ocldbg show binary --address 0x1a40           the kernel, file and line behind an address
  ocldbg show asm --address blur+0x6c           the same, with the instructions there")]
pub struct Args {
    /// The stage; `object` and `binary` are listed as the addresses of each line
    #[arg(value_parser = stage_parser(Stage::ALL), required_unless_present = "addresses")]
    stage: Option<Stage>,
    /// The capture folder
    #[arg(default_value = DEFAULT_CAPTURE)]
    dir: PathBuf,
    /// The kernel, or a part of its name [default: all]
    #[arg(short, long)]
    kernel: Option<String>,
    /// Only what this source line became, with all that was inlined there
    #[arg(long, value_name = "FILE:N", value_parser = parse_line)]
    line: Option<(String, u32)>,
    /// Look up an address of the code object: 0x1a40, 6720 or FUNCTION+OFFSET; may be repeated
    #[arg(long = "address", value_name = "ADDRESS", value_delimiter = ',', conflicts_with_all = ["line", "all"])]
    addresses: Vec<address::Address>,
    /// Also show directives, metadata, data and library code
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    pager: Pager,
}

pub fn stage_parser(stages: &'static [Stage]) -> impl TypedValueParser<Value = Stage> {
    let find = |name: String| stages.iter().copied().find(|stage| stage.name() == name).ok_or("no such stage");
    PossibleValuesParser::new(stages.iter().map(|stage| stage.name())).try_map(find)
}

fn parse_line(text: &str) -> Result<(String, u32), &'static str> {
    let (file, line) = text.rsplit_once(':').unwrap_or(("", text));
    let line = line.parse().ok().filter(|&line| line > 0);
    Ok((file.into(), line.ok_or("give a file and a line counted from 1, such as blur.cl:14")?))
}

/// The kernel that `wanted` is the name of, or else a part of the name of.
pub fn choose_kernel<'a>(builds: &[&'a Build], wanted: &str) -> Result<&'a str> {
    let all: BTreeSet<_> = builds.iter().flat_map(|build| &build.kernels).map(String::as_str).collect();
    let fitting: Vec<_> = all.iter().copied().filter(|name| name.contains(wanted)).collect();
    let list = |names: &[&str]| names.iter().map(|name| format!("\n  -k {}", shell_word(name))).collect::<String>();
    match (all.get(wanted), &fitting[..]) {
        (Some(name), _) | (_, [name]) => Ok(name),
        _ if all.is_empty() => {
            bail!("there is no kernel {wanted}, nor any other; `ocldbg stages` says how the build ended")
        }
        (_, []) => bail!("there is no kernel {wanted}; choose one of:{}", list(&Vec::from_iter(all))),
        _ => bail!("several kernels have {wanted} in their name; choose one of:{}", list(&fitting)),
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let capture = Capture::open(&args.dir)?;
    let mut builds = args.selection.all(&capture)?;
    let kernel = args.kernel.as_deref().map(|wanted| choose_kernel(&builds, wanted)).transpose()?;
    if let Some((file, _)) = args.line.as_ref().filter(|_| kernel.is_none()) {
        builds.retain(|build| !View::new(&capture, build).sources.named(file).is_empty());
    }
    let build = if let [build] = builds[..] { build } else { args.selection.one(&capture, kernel)? };
    let view = View::new(&capture, build);

    let Some(stage) = args.stage.filter(|_| args.addresses.is_empty()) else {
        return address::show(args, &view, kernel);
    };
    let listing = view.listing(stage)?;
    let place = args.line.as_ref().map(|(file, line)| find_line(&view, file, *line)).transpose()?;
    let mut items = match kernel {
        Some(kernel) => listing.kernel(kernel, &view),
        None => listing.program(&view),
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
    if let Some(caveat) = facts::caveat(build).filter(|_| !listing.is_c()) {
        note!("{caveat}");
    }
    if stage == Stage::Asm && facts::is_regenerated(&view) {
        note!("this assembly was generated again from the IR, and may differ from the code that runs");
    }

    let is_wanted = |line: &Line| {
        place.is_none_or(|place| line.trace.as_ref().is_some_and(|trace| trace.places().any(|at| at == place)))
    };
    let (mut printer, mut definitions) = (Printer::new(&view, &listing, args.all), Vec::new());
    let mut found = false;
    let mut each = |item: Item<'_>| {
        if !item.lines.iter().any(is_wanted) {
            return;
        }
        found = true;
        if args.format == Format::Json {
            return definitions.push(definition_json(&item, &view, args.all, is_wanted));
        }
        if !whole || place.is_some() {
            printer.heading(&item);
        }
        printer.lines(&item, is_wanted);
    };
    if whole {
        listing.whole(&view, each)
    } else {
        items.iter().copied().for_each(&mut each)
    }

    if let Some(place) = place.filter(|_| !found) {
        note!("{}", clean(&nothing_at(place, &items, stage, &view)));
    }
    match args.format {
        Format::Text => args.pager.print(&printer.text)?,
        Format::Json => output::json(&json!({
            "format": 1, "program": build.program, "device": build.device.id, "stage": stage, "definitions": definitions,
        }))?,
    }
    Ok(Outcome::Success)
}

/// Without a file's name, the line is in the program's first file.
fn find_line(view: &View<'_>, name: &str, line: u32) -> Result<Place> {
    let names = view.sources.names();
    let mut files = view.sources.named(name);
    files.truncate(if name.is_empty() { 1 } else { usize::MAX });
    let choice = |file: usize| format!("\n  --line {}", shell_word(&format!("{}:{line}", names[file])));
    let file = match files[..] {
        [file] => file,
        [] if names.is_empty() => bail!("{} was captured without source", view.title()),
        [] => bail!(
            "{} has no file {name}; choose one of:{}",
            view.title(),
            String::from_iter((0..names.len()).map(choice))
        ),
        _ => {
            bail!("several files are called {name}; choose one of:{}", String::from_iter(files.into_iter().map(choice)))
        }
    };
    let length = view.sources.text(file).len();
    if line as usize > length {
        bail!("{} has only {}", names[file], output::count(length, "line"));
    }
    Ok(Place { file, line })
}

fn nothing_at(place: Place, items: &[Item<'_>], stage: Stage, view: &View<'_>) -> String {
    let traces = items.iter().flat_map(|item| item.lines).filter_map(|line| line.trace.as_ref());
    let others = traces.flat_map(|trace| trace.places()).filter(|other| other.file == place.file);
    let nearest = others.min_by_key(|other| (other.line.abs_diff(place.line), other.line < place.line));
    let hint = nearest.map(|other| format!("; the nearest line that did is {}", other.line)).unwrap_or_default();
    format!("{} became no code in this {stage}{hint}", view.sources.label(place))
}

fn definition_json(item: &Item<'_>, view: &View<'_>, all: bool, is_wanted: impl Fn(&Line) -> bool) -> Value {
    let place = |place: Place| json!({ "file": view.sources.names()[place.file], "line": place.line });
    let line = |line: &Line| {
        let inlined = line.trace.iter().flat_map(|trace| &trace.inlined);
        let inlined =
            inlined.map(|inlining| json!({ "function": inlining.function, "call": inlining.call.map(place) }));
        json!({
            "kind": match line.kind {
                Kind::Code => "code",
                Kind::Label => "label",
                Kind::Data => "data",
                Kind::Noise => "other",
            },
            "text": if line.kind == Kind::Noise { item.raw(line) } else { &line.text },
            "source": line.trace.as_ref().map(|trace| place(trace.place)),
            "inlined": inlined.collect::<Vec<_>>(),
            "row": line.row,
        })
    };
    let lines = item.lines.iter().filter(|line| (all || line.is_shown()) && is_wanted(line));
    json!({ "name": item.name, "lines": lines.map(line).collect::<Vec<_>>() })
}
