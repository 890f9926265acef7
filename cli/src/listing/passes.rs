//! The compiler's passes, as a capture has them.

use anyhow::{Result, anyhow};
use comgr_capture::{OtherStage, RelPath};
use kernel_listing::compare::Change;
use kernel_listing::passes::{Archive, Dump, Fate, Form, History, Step};

use super::View;
use crate::output::{STRONG, clean, count};

/// Where the archive of a build is, or why there is none.
pub fn locate<'a>(view: &View<'a>) -> Result<&'a RelPath, String> {
    match view.build.passes() {
        Some(OtherStage { path: Some(path), .. }) => Ok(path),
        Some(entry) => Err(entry.rest.get("why").and_then(|why| why.as_str()).unwrap_or("no reason is given").into()),
        None if view.build.recipe.is_none() => Err("the program came as a binary".into()),
        None => Err("they are kept only by `ocldbg prepare --passes`".into()),
    }
}

pub fn open<'a>(bytes: &'a [u8], view: &View<'_>) -> Result<Archive<'a>> {
    Archive::open(bytes).map_err(|error| damaged(&error, view))
}

pub fn history(archive: &Archive<'_>, functions: &[&str], with_callees: bool, view: &View<'_>) -> Result<History> {
    archive.history(functions, with_callees, view).map_err(|error| damaged(&error, view))
}

fn damaged(error: &std::io::Error, view: &View<'_>) -> anyhow::Error {
    anyhow!("the passes of {} are damaged: {error}; make the capture again", view.title())
}

/// `InstCombinePass`, or what stands for a dump that no pass made.
pub fn name<'h>(history: &'h History, step: &Step) -> &'h str {
    match (&*history.dumps[step.dump].pass, step.before) {
        ("", None) => "(front end)",
        ("", Some(_)) => "(linking)",
        (pass, _) => pass,
    }
}

/// Those of the difference or, where there is nothing to compare with, the whole dump.
pub fn hunks<'h>(history: &'h History, step: &Step) -> Vec<Vec<Change<'h>>> {
    match (history.difference(step), &history.dumps[step.dump].lines) {
        (Some(difference), _) => difference.hunks().into_iter().map(<[_]>::to_vec).collect(),
        (None, lines) => Vec::from_iter((!lines.is_empty()).then(|| lines.iter().map(|line| (' ', line)).collect())),
    }
}

/// What to know of a step beyond its lines.
pub fn remark(history: &History, step: &Step) -> Option<String> {
    let Dump { form, lines, .. } = &history.dumps[step.dump];
    let loops = step.loops.iter().map(|&at| name(history, &history.steps[at]).to_owned());
    Some(match (form, step.before.map(|before| history.dumps[before].form)) {
        (Form::Loop, _) if lines.is_empty() => "removes a loop".into(),
        (Form::Loop, _) => "prints only its loop".into(),
        (Form::Machine, Some(Form::Ir)) => "makes machine IR, after passes on IR that print nothing".into(),
        _ if lines.is_empty() => "the function is gone".into(),
        _ => format!(
            "with the changes of {}",
            loops.reduce(|all, next| if all.contains(&next) { all } else { all + ", " + &next })?
        ),
    })
}

pub const NEVER: &str = "No pass removed it: the front end gave this kernel no code for it.";

/// What became of a line, in colour.
pub fn verdict(history: &History, fate: Fate) -> String {
    let pass = |step: usize| format!("{} {}", step + 1, clean(name(history, &history.steps[step])));
    match fate {
        Fate::Never => NEVER.into(),
        Fate::Kept(left) => format!("No pass removed it: it is {} after the last pass.", count(left, "instruction")),
        Fate::Removed { by, within } => {
            let loops = history.steps[by].loops.iter().map(|&step| pass(step)).reduce(|all, next| all + ", " + &next);
            let loops = loops.map(|all| format!(" or by a loop pass just before it: {all}")).unwrap_or_default();
            let doubt = within.map(|(first, last)| {
                format!(
                    "\nThat is worked out by matching instructions, as this compiler prints their lines only now and then.\n\
                     It is certain to be one of passes {} to {}.",
                    first + 1,
                    last + 1
                )
            });
            let how = if within.is_some() { "most likely " } else { "" };
            format!(
                "Its last code was {how}removed by pass {STRONG}{}{STRONG:#}{loops}.{}",
                pass(by),
                doubt.unwrap_or_default()
            )
        }
    }
}
