//! What the page is told about a build's passes. Each function's are there once, and the page merges a kernel's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kernel_listing::passes::{Archive, Fate, History, Step};
use serde_json::{Value, json};

use super::code::key;
use crate::listing::{View, passes, render};
use crate::output::clean;

/// How many lines of one pass's changes the page holds.
const MAX_LINES: usize = 200;

/// `None` if the build has no passes.
pub fn describe(view: &View<'_>) -> Result<Option<Value>> {
    let Ok(path) = passes::locate(view) else { return Ok(None) };
    let bytes = view.capture.read(path)?;
    let archive = passes::open(&bytes, view)?;
    let mut functions = BTreeMap::new();
    for name in archive.functions() {
        let history = passes::history(&archive, &[name], false, view)?;
        let calls: BTreeSet<_> = history.dumps.iter().flat_map(|dump| &dump.calls).map(|name| clean(name)).collect();
        let steps = Vec::from_iter(history.steps.iter().map(|step| describe_step(&history, step)));
        functions.insert(clean(name), json!({ "calls": calls, "steps": steps }));
    }
    let of_kernel = |kernel: &&str| Vec::from_iter(archive.functions_of(kernel, view).into_iter().map(clean));
    let kernels = Vec::from_iter(view.kernels.iter().map(of_kernel));
    let fates = view.kernels.iter().map(|kernel| fates(&archive, kernel, view)).collect::<Result<Vec<_>>>()?;
    Ok(Some(
        json!({ "functions": Vec::from_iter(functions), "kernels": kernels, "fates": fates, "never": passes::NEVER }),
    ))
}

/// For each line that has ever had code in a kernel: the number of the pass that removed it, if one did, and its fate in words.
fn fates(archive: &Archive<'_>, kernel: &str, view: &View<'_>) -> Result<BTreeMap<String, Value>> {
    let history = passes::history(archive, &archive.functions_of(kernel, view), true, view)?;
    let fates = history.fates();
    let describe = |place| {
        let fate = fates.of(kernel, place);
        let words = anstream::adapter::strip_str(&passes::verdict(&history, fate)).to_string().replace('\n', " ");
        (key(place), json!([if let Fate::Removed { by, .. } = fate { Some(by + 1) } else { None }, words]))
    };
    Ok(fates.places().into_iter().map(describe).collect())
}

fn describe_step(history: &History, step: &Step) -> Value {
    let (hunks, dump) = (passes::hunks(history, step), &history.dumps[step.dump]);
    let count = |sign| hunks.iter().flatten().filter(|change| change.0 == sign).count();
    let lines = hunks.iter().flat_map(|hunk| {
        let lines = hunk.iter().map(|change| {
            json!([render::code(&render::signed(change)), change.1.trace.as_ref().map(|trace| key(trace.place))])
        });
        [json!(["@@"])].into_iter().chain(lines)
    });
    json!({
        "order": dump.order,
        "name": clean(passes::name(history, step)),
        "remark": passes::remark(history, step).as_deref().map(clean),
        "removed": count('-'),
        "added": count('+'),
        "lines": Vec::from_iter(lines.take(MAX_LINES)),
        "more": hunks.iter().map(|hunk| hunk.len() + 1).sum::<usize>().saturating_sub(MAX_LINES),
    })
}
