//! The stages that the page shows whole, as they have no pane of their own.

use std::collections::BTreeMap;

use anyhow::Result;
use comgr_capture::Stage;
use serde_json::{Value, json};

use super::code::key;
use crate::listing::{View, render};
use crate::output::{clean, warning};

/// Each has its `lines`, with their places, or its `lack`. The object is there only if it is the last that a build made.
pub fn describe(view: &View<'_>) -> BTreeMap<Stage, Value> {
    let stages = [Stage::Preprocessed].into_iter().chain((!view.build.status.is_success()).then_some(Stage::Object));
    let unreadable = |error: anyhow::Error| {
        warning(&error);
        json!({ "lack": clean(&error.to_string()) })
    };
    stages.map(|stage| (stage, text(view, stage).unwrap_or_else(unreadable))).collect()
}

fn text(view: &View<'_>, stage: Stage) -> Result<Value> {
    if !view.has(stage) {
        return Ok(json!({ "lack": clean(view.lack(stage)) }));
    }
    let (listing, mut lines) = (view.listing(stage)?, Vec::new());
    listing.whole(view, |item| {
        for line in item.lines.iter().filter(|line| line.is_shown()) {
            lines.push(json!([render::code(&line.text), line.trace.as_ref().map(|trace| key(trace.place))]));
        }
    });
    Ok(json!({ "lines": lines }))
}
