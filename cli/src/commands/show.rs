//! `ocldbg show`

mod address;
mod cfg;
mod passes;
mod registers;
mod stage;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use comgr_capture::{Build, Stage};
use kernel_listing::{Item, Line, Listing, Place};
use serde_json::Value;

use crate::args::{DEFAULT_CAPTURE, Selection};
use crate::listing::{Input, View, facts};
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::pager::Pager;

/// How many kernels an error offers to choose from.
const MAX_CHOICES: usize = 60;

/// Show one stage of a kernel with its source lines, or its live registers, control flow or compiler passes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg show asm -k blur                       the kernel, and your functions that it calls
  ocldbg show ir --line blur.cl:14              what one line became
  ocldbg show binary blur.hsaco -k blur         any binary, disassembled
  ocldbg show binary --address 0x1a40           the kernel, file and line behind an address
  ocldbg show asm --address blur+0x6c           the same, with the instructions there
  ocldbg show registers -k blur                 which lines cost the registers
  ocldbg show cfg -k blur --format dot          its blocks and loops, for Graphviz
  ocldbg show passes -k blur --line blur.cl:12  which pass removed a line")]
pub struct Args {
    /// A stage, or one of the last three views
    #[arg(value_name = "STAGE|VIEW", value_parser = subject_parser(), required_unless_present = "addresses")]
    subject: Option<Subject>,
    /// The capture folder, or a binary
    #[arg(default_value = DEFAULT_CAPTURE, value_name = "DIR|BINARY")]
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
    /// The stage that `registers` or `cfg` reads [default: the runtime's assembly, else the binary]
    #[arg(long, value_parser = stage_parser(&Stage::ALL[2..]))]
    stage: Option<Stage>,
    /// With `passes`: show what this pass changed, by its number in the list or a part of its name
    #[arg(long, value_name = "N|NAME")]
    pass: Option<String>,
    /// Also show directives, metadata, data and library code
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
    /// How to print the result; `dot` is for `cfg`
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    pager: Pager,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    Stage(Stage),
    Registers,
    Cfg,
    Passes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Dot,
}

fn subject_parser() -> impl TypedValueParser<Value = Subject> {
    let views = [("registers", Subject::Registers), ("cfg", Subject::Cfg), ("passes", Subject::Passes)];
    let all = move || Stage::ALL.iter().map(|&stage| (stage.name(), Subject::Stage(stage))).chain(views);
    let find =
        move |name: String| all().find(|(own, _)| *own == name).map(|(_, subject)| subject).ok_or("no such stage");
    PossibleValuesParser::new(all().map(|(name, _)| name)).try_map(find)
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
    let list = |names: &[&str]| {
        let more = names
            .get(MAX_CHOICES + 1..)
            .map(|rest| format!("\n  and {} more, which `ocldbg stages` lists", rest.len() + 1));
        names
            .iter()
            .take(MAX_CHOICES)
            .map(|name| format!("\n  -k {}", shell_word(name)))
            .chain(more)
            .collect::<String>()
    };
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
    let is = |subject| args.subject == Some(subject);
    ensure!(args.format != Format::Dot || is(Subject::Cfg), "--format dot is only for `show cfg`");
    ensure!(args.pass.is_none() || is(Subject::Passes), "--pass is only for `show passes`");
    ensure!(
        args.stage.is_none() || is(Subject::Cfg) || is(Subject::Registers),
        "--stage is only for `show cfg` and `show registers`"
    );

    let capture = Input::open(&args.dir, args.selection.device.as_deref(), args.kernel.as_deref())?;
    let mut builds = args.selection.all(&capture)?;
    let kernel = args.kernel.as_deref().map(|wanted| choose_kernel(&builds, wanted)).transpose()?;
    if let Some((file, _)) = args.line.as_ref().filter(|_| kernel.is_none()) {
        builds.retain(|build| !View::new(&capture, build).sources.named(file).is_empty());
    }
    let build = if let [build] = builds[..] { build } else { args.selection.one(&capture, kernel)? };
    let view = &View::new(&capture, build);
    let place = args.line.as_ref().map(|(file, line)| find_line(view, file, *line)).transpose()?;
    let request = Request { args, view, kernel, place };
    match (args.subject, args.addresses.is_empty()) {
        (Some(Subject::Stage(stage)), true) => stage::show(&request, stage),
        (Some(Subject::Stage(stage)), false) => address::show(&request, stage),
        (None, _) => address::show(&request, view.final_stage()),
        (_, false) => bail!("--address goes with a stage, as in `ocldbg show binary --address 0x1a40`"),
        (Some(Subject::Registers), _) => registers::show(&request),
        (Some(Subject::Cfg), _) => cfg::show(&request),
        (Some(Subject::Passes), _) => passes::show(&request),
    }?;
    Ok(Outcome::Success)
}

/// What the user asked for, once it has been found.
struct Request<'r> {
    args: &'r Args,
    view: &'r View<'r>,
    kernel: Option<&'r str>,
    place: Option<Place>,
}

impl Request<'_> {
    fn wants(&self, line: &Line) -> bool {
        self.place.is_none_or(|place| line.trace.as_ref().is_some_and(|trace| trace.places().any(|at| at == place)))
    }

    fn machine_stage(&self) -> Stage {
        self.args.stage.unwrap_or_else(|| self.view.machine_stage())
    }

    /// The listing of a stage, which must have instructions and not only their addresses.
    fn instructions(&self, stage: Stage) -> Result<Listing> {
        let listing = self.view.listing(stage)?;
        if let Some(why) = self.view.lack_of_disassembler(stage) {
            bail!("the {stage} of {} cannot be disassembled: {why}", self.view.title());
        }
        Ok(listing)
    }

    /// The functions that were asked for.
    fn functions<'l>(&self, listing: &'l Listing, stage: Stage) -> Result<Vec<Item<'l>>> {
        let mut items =
            self.kernel.map_or_else(|| listing.program(self.view), |kernel| listing.kernel(kernel, self.view));
        items.retain(|item| item.is_function && (self.args.all || item.is_shown()));
        ensure!(
            !items.is_empty(),
            "the {stage} of {} does not define {}",
            self.view.title(),
            self.kernel.unwrap_or("a kernel")
        );
        self.note_caveats(stage);
        let found: Vec<_> =
            items.iter().copied().filter(|item| item.lines.iter().any(|line| self.wants(line))).collect();
        if let Some(place) = self.place.filter(|_| found.is_empty()) {
            note!("{}", clean(&stage::nothing_at(place, &items, stage, self.view)));
        }
        Ok(found)
    }

    fn note_caveats(&self, stage: Stage) {
        if let Some(caveat) = facts::caveat(self.view.build).filter(|_| stage > Stage::Preprocessed) {
            note!("{caveat}");
        }
        if stage == Stage::Asm && facts::is_regenerated(self.view) {
            note!("this assembly was generated again from the IR, and may differ from the code that runs");
        }
    }

    /// Prints a result, with the keys that all have.
    fn json(&self, mut result: Value) -> Result<()> {
        let build = self.view.build;
        (result["format"], result["program"], result["device"]) =
            (1.into(), (*build.program).into(), (*build.device.id).into());
        Ok(output::json(&result)?)
    }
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
    if line as usize > length && view.sources.has_text(file) {
        bail!("{} has only {}", names[file], output::count(length, "line"));
    }
    Ok(Place { file, line })
}
