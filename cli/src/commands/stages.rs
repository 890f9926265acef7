//! `ocldbg stages`

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use comgr_capture::{Capture, DebugLevel, OtherStage, Status};
use rayon::prelude::*;
use serde::Serialize;

use crate::args::{DEFAULT_CAPTURE, Format, Selection};
use crate::listing::View;
use crate::listing::facts::{self, Kernel, MEASURES, Step};
use crate::outcome::Outcome;
use crate::output::{self, BAD, FAINT, STRONG, clean};

/// List the stages of a capture, and the registers and memory that each kernel needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg stages
  ocldbg stages build/debug --program blur -d gfx942 --format json")]
pub struct Args {
    /// The capture folder
    #[arg(default_value = DEFAULT_CAPTURE)]
    dir: PathBuf,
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

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let capture = Capture::open(&args.dir)?;
    let pipelines = args.selection.all(&capture)?.into_par_iter().map(|build| {
        let view = View::new(&capture, build);
        Ok(Pipeline {
            program: &build.program,
            device: &build.device.id,
            status: build.status,
            compiler: build.compiler.as_deref(),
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
    match args.format {
        Format::Json => output::json(&serde_json::json!({ "format": 1, "builds": pipelines }))?,
        Format::Text => {
            let mut parts: Vec<_> = pipelines.iter().map(|pipeline| pipeline.text(capture.dir())).collect();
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
    Ok(Outcome::passed_if(pipelines.iter().all(|pipeline| !pipeline.damaged)))
}

fn header<'t>(titles: impl IntoIterator<Item = &'t str>) -> Vec<String> {
    titles.into_iter().map(|title| format!("{FAINT}{title}{FAINT:#}")).collect()
}

impl Pipeline<'_> {
    fn text(&self, dir: &Path) -> String {
        let mut text = format!("{STRONG}{} for {}{STRONG:#}: {}", clean(self.program), clean(self.device), self.status);
        if let Some(compiler) = self.compiler {
            _ = write!(text, " ({})", clean(compiler));
        }
        // The folder that the files share is named once.
        let mut folders = self.stages.iter().filter_map(|step| step.file.path.as_ref()?.as_path().parent());
        let folder = folders.next().filter(|first| folders.all(|other| other == *first)).unwrap_or("".as_ref());
        _ = write!(text, "\nin {}\n\n{}", clean(&dir.join(folder).to_string_lossy()), self.stage_table(folder));
        if !self.unknown_keys.is_empty() {
            let keys = self.unknown_keys.join(", ");
            _ = writeln!(text, "\nA later release wrote this build, and this one passes over: {}", clean(&keys));
        }
        if !self.kernels.is_empty() {
            _ = write!(text, "\n{}", self.kernel_table());
        }
        text
    }

    fn stage_table(&self, folder: &Path) -> String {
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
            let [origin, tool] = ["origin", "tool"].map(|key| other.rest.get(key).and_then(|value| value.as_str()));
            let cells = [&other.stage, &*file, "", origin.unwrap_or_default(), tool.unwrap_or_default()];
            rows.push(cells.map(|cell| clean(cell).into_owned()).into());
        }
        output::table(&rows)
    }

    fn kernel_table(&self) -> String {
        let mut rows = vec![header(["Kernel", "Debug level"])];
        rows.extend(self.kernels.iter().map(|k| vec![format!("{STRONG}{}{STRONG:#}", clean(k.name)), k.level_name()]));
        for measure in MEASURES {
            let figures: Vec<_> = self.kernels.iter().map(|kernel| kernel.figure(measure)).collect();
            let Some(width) = figures.iter().flatten().map(String::len).max() else { continue };
            let width = width.max(measure.title.len());
            rows[0].push(format!("{FAINT}{:>width$}{FAINT:#}", measure.title));
            for (row, figure) in rows[1..].iter_mut().zip(figures) {
                row.push(format!("{:>width$}", figure.as_deref().unwrap_or("-")));
            }
        }
        output::table(&rows)
    }
}
