//! The report: one HTML file that needs no network.
//!
//! Nothing of the capture is written as HTML. It goes in as JSON, and the scripts put it on the page as text.

mod code;
mod overview;
mod passes;
pub mod trace;

use anyhow::Result;
use comgr_capture::{Build, Capture};
use rayon::prelude::*;
use serde::Serialize;

use crate::listing::View;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const TEXT_SCRIPT: &str = include_str!("text.js");
const SCRIPTS: &[&str] = &[
    TEXT_SCRIPT,
    include_str!("pane.js"),
    include_str!("overview.js"),
    include_str!("table.js"),
    include_str!("rows.js"),
    include_str!("main.js"),
];

pub fn page(capture: &Capture, builds: &[&Build]) -> Result<String> {
    // Each build has an element of its own, which the page parses only when one of its kernels is chosen.
    let described = builds.par_iter().enumerate().map(|(index, build)| {
        let view = View::new(capture, build);
        let mut elements = json_element(&format!("code-{index}"), &code::describe(&view)?)?;
        if let Some(passes) = passes::describe(&view)? {
            elements += &json_element(&format!("passes-{index}"), &passes)?;
        }
        Ok((overview::describe(&view)?, elements))
    });
    let (overviews, code): (Vec<_>, String) = described.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let data = json_element("builds", &overviews)? + &code;
    Ok(assemble(PAGE, &[STYLE], SCRIPTS, &data))
}

fn assemble(page: &str, styles: &[&str], scripts: &[&str], data: &str) -> String {
    // The data goes in last, so nothing in it is taken for a placeholder.
    page.replace("/*STYLE*/", &styles.join("\n"))
        .replace("/*SCRIPT*/", &scripts.join("\n"))
        .replace("<!--DATA-->", data)
}

/// Only `<` can end a script element or change how it is read, and in JSON it occurs only inside strings.
fn json_element(id: &str, value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n"))
}
