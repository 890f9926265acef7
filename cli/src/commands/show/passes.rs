//! `ocldbg show passes`

use std::fmt::Write;

use anyhow::{Result, anyhow, bail};
use kernel_listing::passes::{Fate, Form, History};
use serde_json::{Value, json};

use super::args::Format;
use super::request::Request;
use crate::listing::render::{self, ADDED, PLACE, REMOVED};
use crate::listing::{facts, passes};
use crate::output::{self, FAINT, STRONG, clean, shell_word};

pub fn show(request: &Request<'_>) -> Result<()> {
    let &Request { args, view, kernel, place } = request;
    let path = passes::locate(view).map_err(|why| anyhow!("{} has no passes: {why}", view.title()))?;
    let bytes = view.capture.read(path)?;
    let kernel = match (kernel, &view.build.kernels[..]) {
        (Some(kernel), _) => kernel,
        (None, [only]) => only,
        (None, []) => "",
        (None, all) => {
            let choices: String = all.iter().map(|name| format!("\n  -k {}", shell_word(name))).collect();
            bail!("passes are shown for one kernel; choose one of:{choices}")
        }
    };
    let archive = passes::open(&bytes, view)?;
    // A build that failed lists no kernels, and its last pass is what one wants to see.
    let functions = if kernel.is_empty() { archive.functions() } else { archive.functions_of(kernel, view) };
    let history = passes::history(&archive, &functions, true, view)?;
    if history.steps.is_empty() {
        bail!("the capture has no passes of {kernel}; `ocldbg prepare --passes={}` keeps them", shell_word(kernel));
    }
    facts::caveat(view.build).filter(|_| facts::is_unoptimised(view.build)).inspect(|caveat| note!("{caveat}"));

    let fate = place.map(|place| (place, history.fates().of(kernel, place)));
    let chosen = match (&args.pass, fate) {
        (Some(wanted), _) => choose(&history, wanted)?,
        (None, Some((_, Fate::Removed { by, .. }))) => vec![by],
        _ => Vec::new(),
    };
    if args.format == Format::Json {
        let steps = (0..history.steps.len()).map(|step| step_json(&history, step, chosen.contains(&step)));
        let line = fate.map(|(place, fate)| fate_json(fate, view.sources.json(Some(place))));
        return request.json(json!({ "kernel": kernel, "passes": Vec::from_iter(steps), "line": line }));
    }
    let verdict = fate
        .map(|(place, fate)| format!("{}\n{}\n", render::place(Some(place), view), passes::verdict(&history, fate)));
    let parts: Vec<_> = verdict.into_iter().chain(chosen.iter().map(|&step| changes(&history, step))).collect();
    Ok(args.pager.print(&if parts.is_empty() { list(&history) } else { parts.join("\n") })?)
}

/// Steps count from 1 for the user.
fn choose(history: &History, wanted: &str) -> Result<Vec<usize>> {
    let fits = |&step: &usize| match wanted.parse::<usize>() {
        Ok(number) => number == step + 1,
        Err(_) => passes::name(history, &history.steps[step]).to_lowercase().contains(&wanted.to_lowercase()),
    };
    let steps: Vec<_> = (0..history.steps.len()).filter(fits).collect();
    if steps.is_empty() {
        bail!(
            "{wanted} is none of the {} passes that changed this kernel; without --pass they are listed",
            history.steps.len()
        );
    }
    Ok(steps)
}

fn list(history: &History) -> String {
    let mut rows = vec![render::header(["   N", "Function", "Instructions", "Lines", "Pass"])];
    for (number, step) in history.steps.iter().enumerate() {
        let dump = &history.dumps[step.dump];
        let size = if dump.form == Form::Loop { String::new() } else { format!("{:12}", dump.instructions()) };
        let lines = history
            .difference(step)
            .map(|it| format!("{REMOVED}-{}{REMOVED:#} {ADDED}+{}{ADDED:#}", it.count('-'), it.count('+')));
        let remark = passes::remark(history, step).map(|remark| format!("  {FAINT}{}{FAINT:#}", clean(&remark)));
        let name = format!("{STRONG}{}{STRONG:#}{}", clean(passes::name(history, step)), remark.unwrap_or_default());
        rows.push(vec![
            format!("{:4}", number + 1),
            clean(&dump.function).into(),
            size,
            lines.unwrap_or_default(),
            name,
        ]);
    }
    output::table(&rows)
}

fn changes(history: &History, number: usize) -> String {
    let step = &history.steps[number];
    let (name, function) = (clean(passes::name(history, step)), clean(&history.dumps[step.dump].function));
    let remark = passes::remark(history, step).map(|remark| format!(", {}", clean(&remark))).unwrap_or_default();
    let mut text = format!("{STRONG}{} {name}{STRONG:#}  {FAINT}on {function}{remark}{FAINT:#}\n", number + 1);
    for hunk in passes::hunks(history, step) {
        _ = writeln!(text, "{PLACE}@@{PLACE:#}");
        hunk.iter().for_each(|change| text += &render::change(&render::signed(change)));
    }
    text
}

fn fate_json(fate: Fate, source: Value) -> Value {
    match fate {
        Fate::Never => json!({ "source": source, "fate": "never" }),
        Fate::Kept(left) => json!({ "source": source, "fate": "kept", "instructions": left }),
        Fate::Removed { by, within } => {
            let (first, last) = within.unwrap_or((by, by));
            json!({ "source": source, "fate": "removed", "by": by + 1, "inferred": within.is_some(), "within": [first + 1, last + 1] })
        }
    }
}

fn step_json(history: &History, number: usize, with_hunks: bool) -> Value {
    let (step, difference) = (&history.steps[number], history.difference(&history.steps[number]));
    let dump = &history.dumps[step.dump];
    let hunks = with_hunks.then(|| {
        Vec::from_iter(passes::hunks(history, step).iter().map(|hunk| Vec::from_iter(hunk.iter().map(render::signed))))
    });
    json!({
        "number": number + 1,
        "pass": passes::name(history, step),
        "function": *dump.function,
        "form": match dump.form { Form::Ir => "ir", Form::Loop => "loop", Form::Machine => "machine" },
        "instructions": dump.instructions(),
        "removed": difference.as_ref().map(|it| it.count('-')),
        "added": difference.as_ref().map(|it| it.count('+')),
        "loop_passes": Vec::from_iter(step.loops.iter().map(|step| step + 1)),
        "hunks": hunks,
    })
}
