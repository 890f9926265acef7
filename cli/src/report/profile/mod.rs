//! A profile by line as one page that needs no network.

use anyhow::Result;
use kernel_trace::profile::Line;
use serde_json::json;

use super::shared::{Page, json_element};
use crate::findings::launches::text::{Style, finding, not_checked};
use crate::profiled::{COLUMNS, Shown, cells};

const PAGE: Page =
    Page { body: include_str!("body.html"), style: include_str!("style.css"), scripts: &[include_str!("main.js")] };

pub fn page(shown: &Shown<'_>) -> Result<String> {
    let profiled = shown.profiled;
    let file = |lines: &[Line]| {
        let figures: Vec<_> = lines.iter().map(|line| json!({ "figures": line, "cells": cells(line) })).collect();
        let text = profiled.sources.files().get(&lines[0].file);
        json!({ "name": lines[0].file, "text": text.unwrap_or(&Vec::new()), "lines": figures })
    };
    let plain = |text: String| anstream::adapter::strip_str(text.trim_end()).to_string();
    let findings = profiled.findings.iter().map(|found| plain(finding(found, &Style::default())));
    let gaps = plain(not_checked(&profiled.not_counted));
    let notes = shown.remarks().into_iter().chain(profiled.notes.clone()).chain(gaps.lines().map(Into::into));
    let data = json!({
        "title": shown.title(),
        "findings": Vec::from_iter(findings),
        "hotSpots": Vec::from_iter(shown.hot_spots().map(|(spot, text)| json!({ "file": spot.file, "line": spot.line, "text": text }))),
        "notes": Vec::from_iter(notes),
        "sums": shown.sums(),
        "method": shown.method(),
        "columns": COLUMNS,
        "files": Vec::from_iter(profiled.profile.lines.chunk_by(|one, next| one.file == next.file).map(file)),
    });
    Ok(PAGE.with(&json_element("profile", &data)?))
}
