//! `ocldbg stages`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::builder::PossibleValuesParser;
use comgr_capture::{Capture, DebugLevel, OtherStage, Status};
use dwarf_check::inspect::FIGURES;
use rayon::prelude::*;
use serde::Serialize;

use crate::args::{DEFAULT_CAPTURE, Format, Selection};
use crate::findings::names;
use crate::listing::facts::{self, Kernel, MEASURES, Step};
use crate::listing::render::header;
use crate::listing::{Input, View};
use crate::outcome::Outcome;
use crate::output::{self, BAD, FAINT, STRONG, clean};

/// List the stages of a capture, and the registers and memory that each kernel needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg stages
  ocldbg stages --sort occupancy                one table of all kernels, the heaviest first
  ocldbg stages librocrand.so -d gfx942
  ocldbg stages build/debug --program blur -d gfx942 --format json")]
pub struct Args {
    /// The capture folder, or a binary
    #[arg(default_value = DEFAULT_CAPTURE, value_name = "DIR|BINARY")]
    dir: PathBuf,
    /// Give one table of the kernels of all programs, the heaviest in this figure first
    #[arg(long, value_name = "FIGURE", value_parser = PossibleValuesParser::new(FIGURES))]
    sort: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Pipeline<'a> {
    program: &'a str,
    device: &'a str,
    status: Status,
    compiler: Option<&'a str>,
    /// The build log, if the build did not succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<String>,
    unoptimised: bool,
    caveat: Option<&'static str>,
    debug_level: Option<DebugLevel>,
    stages: Vec<Step<'a>>,
    other_stages: &'a [OtherStage],
    /// The keys of the manifest that only a later release understands.
    unknown_keys: Vec<&'a str>,
    kernels: Vec<Kernel<'a>>,
    #[serde(skip)]
    damaged: bool,
}

/// A kernel in a table of several programs.
#[derive(Serialize)]
struct Ranked<'r> {
    program: &'r str,
    device: &'r str,
    #[serde(flatten)]
    kernel: &'r Kernel<'r>,
}

/// The heaviest first, and last those that lack the figure.
fn rank<'r>(pipelines: &'r [Pipeline<'_>], figure: &str) -> anyhow::Result<Vec<Ranked<'r>>> {
    let of_build = |it: &'r Pipeline<'_>| {
        it.kernels.iter().map(|kernel| Ranked { program: it.program, device: it.device, kernel })
    };
    let mut all: Vec<_> = pipelines.iter().flat_map(of_build).collect();
    let weight = |it: &Ranked<'_>| {
        let of = |figure| it.kernel.resources.get(figure).map(|&value| i128::from(value));
        (of(figure).map(|value| if figure == "occupancy" { -value } else { value }), of("vgprs"))
    };
    if all.iter().all(|it| weight(it).0.is_none()) {
        bail!("no kernel has the figure {figure}; only AMD code objects have more than code_size");
    }
    all.sort_by_key(|it| std::cmp::Reverse(weight(it)));
    Ok(all)
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let capture = Input::open(&args.dir, args.selection.device.as_deref(), None)?;
    let pipelines = args.selection.all(&capture)?.into_par_iter().map(|build| {
        let view = View::new(&capture, build);
        Ok(Pipeline {
            program: &build.program,
            device: &build.device.id,
            status: build.status,
            compiler: build.compiler.as_deref(),
            log: (!build.status.is_success()).then(|| build.diagnostics()),
            unoptimised: facts::is_unoptimised(view.build),
            caveat: facts::caveat(build),
            debug_level: build.debug_level,
            stages: facts::steps(&view),
            other_stages: &build.other_stages,
            unknown_keys: build.unknown.keys().map(String::as_str).collect(),
            kernels: facts::kernels(&view, capture.check(build)?.as_ref()),
            damaged: view.is_damaged(),
        })
    });
    let pipelines = pipelines.collect::<anyhow::Result<Vec<_>>>()?;
    let ranked = args.sort.as_ref().map(|figure| rank(&pipelines, figure)).transpose()?;
    match args.format {
        Format::Json => {
            let mut document = serde_json::json!({ "format": 1, "builds": pipelines });
            ranked.iter().for_each(|ranked| document["kernels"] = serde_json::json!(ranked));
            output::json(&document)?;
        }
        Format::Text => {
            let mut parts: Vec<_> = match &ranked {
                Some(ranked) => {
                    let failed = pipelines.iter().filter(|it| it.log.is_some()).map(Pipeline::title);
                    let rows = ranked.iter().map(|it| (it.kernel, Some([it.program, it.device])));
                    [kernel_table(&Vec::from_iter(rows))].into_iter().chain(failed).collect()
                }
                None => pipelines.iter().map(|pipeline| pipeline.text(&capture)).collect(),
            };
            let has_figures = |pipeline: &Pipeline<'_>| pipeline.kernels.iter().any(|k| !k.resources.is_empty());
            let caveats = pipelines.iter().filter(|pipeline| has_figures(pipeline)).filter_map(|it| it.caveat);
            parts.extend(caveats.collect::<BTreeSet<_>>().iter().map(|caveat| format!("{caveat}\n")));
            output::print(&parts.join("\n"))?;
        }
    }
    if let Some(problem) = pipelines.iter().flat_map(|pipeline| &pipeline.stages).find_map(|step| step.problem.as_ref())
    {
        bail!("the capture is incomplete; make it again: {problem}");
    }
    Ok(Outcome::passed_if(!capture.is_partial() && pipelines.iter().all(|pipeline| !pipeline.damaged)))
}

impl Pipeline<'_> {
    fn title(&self) -> String {
        let compiler = self.compiler.map(|compiler| format!(" ({})", clean(compiler))).unwrap_or_default();
        format!("{STRONG}{} for {}{STRONG:#}: {}{compiler}\n", clean(self.program), clean(self.device), self.status)
    }

    fn text(&self, capture: &Capture) -> String {
        let mut text = self.title();
        if capture.binary().is_some() {
            let mut found = self.stages.iter().filter(|step| step.file.path.is_some());
            _ = writeln!(
                text,
                "{}",
                found.next().map_or("with no machine code".into(), |it| format!("in {}", clean(it.origin().1)))
            );
        } else {
            // The folder that the files share is named once.
            let mut folders = self.stages.iter().filter_map(|step| step.file.path.as_ref()?.as_path().parent());
            let folder = folders.next().filter(|first| folders.all(|other| other == *first)).unwrap_or("".as_ref());
            let dir = capture.dir().join(folder);
            _ = write!(text, "in {}\n\n{}", clean(&dir.to_string_lossy()), self.stage_table(capture, folder));
        }
        if let Some(log) = self.log.as_ref().filter(|log| !log.trim().is_empty()) {
            _ = writeln!(text, "\n{FAINT}Build log{FAINT:#}\n{}", output::lines(log.trim_end()));
        }
        if !self.unknown_keys.is_empty() {
            let keys = self.unknown_keys.join(", ");
            _ = writeln!(text, "\nA later release wrote this build, and this one passes over: {}", clean(&keys));
        }
        if !self.kernels.is_empty() {
            _ = write!(text, "\n{}", kernel_table(&Vec::from_iter(self.kernels.iter().map(|kernel| (kernel, None)))));
        }
        text
    }

    fn stage_table(&self, capture: &Capture, folder: &Path) -> String {
        let mut rows = vec![header(["Stage", "File", "    Size", "Origin", "Tool, or reason"])];
        let mut above = None;
        for step in &self.stages {
            let stage =
                if above.replace(step.file.stage) == Some(step.file.stage) { "" } else { step.file.stage.name() };
            let path = step.file.path.as_ref().map(|path| path.as_path());
            let file = path.map_or("-".into(), |path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
            let size = match step.problem {
                Some(_) => format!("{BAD} missing{BAD:#}"),
                None => format!("{:>8}", step.size.map_or("-".into(), facts::size)),
            };
            let (origin, detail) = step.origin();
            let stage = format!("{STRONG}{stage}{STRONG:#}");
            rows.push(vec![stage, clean(&file).into(), size, origin.into(), clean(detail).into()]);
        }
        for other in self.other_stages {
            let path = other.path.as_ref().map(|path| path.as_path());
            let file = path.map_or("-".into(), |path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
            let [origin, tool, why] =
                ["origin", "tool", "why"].map(|key| other.rest.get(key).and_then(|value| value.as_str()));
            let size = other.path.as_ref().and_then(|path| capture.locate(path).ok()?.metadata().ok());
            let size = format!("{:>8}", size.map_or("-".into(), |metadata| facts::size(metadata.len())));
            let cells = [&other.stage, &*file, &size, origin.unwrap_or_default(), tool.or(why).unwrap_or_default()];
            rows.push(cells.map(|cell| clean(cell).into_owned()).into());
        }
        output::table(&rows)
    }
}

/// Each kernel may come with its program and device.
fn kernel_table(kernels: &[(&Kernel<'_>, Option<[&str; 2]>)]) -> String {
    let has_builds = kernels.iter().any(|(_, build)| build.is_some());
    let mut rows = vec![header(
        ["Kernel"].into_iter().chain(["Program", "Device"].into_iter().filter(|_| has_builds)).chain(["Debug level"]),
    )];
    for (kernel, build) in kernels {
        let name = format!("{STRONG}{}{STRONG:#}", clean(&names::short(kernel.name)));
        let build = build.iter().flatten().map(|cell| clean(cell).into());
        rows.push([name].into_iter().chain(build).chain([kernel.level_name()]).collect());
    }
    for measure in MEASURES {
        let figures: Vec<_> = kernels.iter().map(|(kernel, _)| kernel.figure(measure)).collect();
        let Some(width) = figures.iter().flatten().map(String::len).max() else { continue };
        let width = width.max(measure.title.len());
        rows[0].push(format!("{FAINT}{:>width$}{FAINT:#}", measure.title));
        for (row, figure) in rows[1..].iter_mut().zip(figures) {
            row.push(format!("{:>width$}", figure.as_deref().unwrap_or("-")));
        }
    }
    if kernels.iter().any(|(kernel, _)| kernel.occupancy.is_some()) {
        rows[0].extend(header(["Limited by"]));
        rows[1..].iter_mut().zip(kernels).for_each(|(row, (kernel, _))| row.extend(kernel.limits()));
    }
    output::table(&rows)
}
