//! What a view of `show` is asked for.

use anyhow::{Result, bail, ensure};
use comgr_capture::Stage;
use kernel_listing::{Item, Line, Listing, Place};
use serde_json::Value;

use super::args::Args;
use crate::listing::{View, facts, is_regenerated};
use crate::output::{self, clean, shell_word};

/// What the user asked for, once it has been found.
pub(super) struct Request<'r> {
    pub args: &'r Args,
    pub view: &'r View<'r>,
    pub kernel: Option<&'r str>,
    pub place: Option<Place>,
}

impl Request<'_> {
    pub(super) fn wants(&self, line: &Line) -> bool {
        self.place.is_none_or(|place| line.trace.as_ref().is_some_and(|trace| trace.places().any(|at| at == place)))
    }

    pub(super) fn machine_stage(&self) -> Stage {
        self.args.stage.unwrap_or_else(|| self.view.machine_stage())
    }

    /// The listing of a stage, which must have instructions and not only their addresses.
    pub(super) fn instructions(&self, stage: Stage) -> Result<Listing> {
        let listing = self.view.listing(stage)?;
        if let Some(why) = self.view.lack_of_disassembler(stage) {
            bail!("the {stage} of {} cannot be disassembled: {why}", self.view.title());
        }
        Ok(listing)
    }

    /// The functions that were asked for.
    pub(super) fn functions<'l>(&self, listing: &'l Listing, stage: Stage) -> Result<Vec<Item<'l>>> {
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
            note!("{}", clean(&nothing_at(place, &items, stage, self.view)));
        }
        Ok(found)
    }

    pub(super) fn note_caveats(&self, stage: Stage) {
        if let Some(caveat) = facts::caveat(self.view.build).filter(|_| stage > Stage::Preprocessed) {
            note!("{caveat}");
        }
        if stage == Stage::Asm && is_regenerated(self.view) {
            note!("this assembly was generated again from the IR, and may differ from the code that runs");
        }
    }

    /// Prints a result, with the keys that all have.
    pub(super) fn json(&self, mut result: Value) -> Result<()> {
        let build = self.view.build;
        (result["format"], result["program"], result["device"]) =
            (1.into(), (*build.program).into(), (*build.device.id).into());
        Ok(output::json(&result)?)
    }
}

/// Without a file's name, the line is in the program's first file.
pub(super) fn find_line(view: &View<'_>, name: &str, line: u32) -> Result<Place> {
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

pub fn nothing_at(place: Place, items: &[Item<'_>], stage: Stage, view: &View<'_>) -> String {
    let traces = items.iter().flat_map(|item| item.lines).filter_map(|line| line.trace.as_ref());
    let others = traces.flat_map(|trace| trace.places()).filter(|other| other.file == place.file);
    let nearest = others.min_by_key(|other| (other.line.abs_diff(place.line), other.line < place.line));
    let hint = nearest.map(|other| format!("; the nearest line that did is {}", other.line)).unwrap_or_default();
    format!("{} became no code in this {stage}{hint}", view.sources.label(place))
}
