//! The report, and the pages of a trace and a profile: each one HTML file that needs no network.
//!
//! Nothing of the capture is written as HTML. It goes in as JSON, and the scripts put it on the page as text.

mod code;
mod overview;
mod passes;
pub mod profile;
mod shared;
mod texts;
pub mod trace;

use anyhow::Result;
use comgr_capture::{Build, Capture};
use rayon::prelude::*;

use self::shared::{Page, json_element};
use crate::listing::View;

const REPORT: Page = Page {
    body: include_str!("body.html"),
    style: include_str!("style.css"),
    scripts: &[
        include_str!("pane.js"),
        include_str!("picker.js"),
        include_str!("overview.js"),
        include_str!("table.js"),
        include_str!("rows.js"),
        include_str!("status.js"),
        include_str!("main.js"),
    ],
};

pub fn page(capture: &Capture, builds: &[&Build]) -> Result<String> {
    // Each build has an element of its own, which the page parses only when one of its kernels is chosen.
    let described = builds.par_iter().enumerate().map(|(index, build)| {
        let view = View::new(capture, build);
        let mut elements = json_element(&format!("code-{index}"), &code::describe(&view)?)?;
        elements += &json_element(&format!("texts-{index}"), &texts::describe(&view))?;
        if let Some(passes) = passes::describe(&view)? {
            elements += &json_element(&format!("passes-{index}"), &passes)?;
        }
        Ok((overview::describe(&view)?, elements))
    });
    let (overviews, code): (Vec<_>, String) = described.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let data = json_element("builds", &overviews)? + &code;
    Ok(REPORT.with(&data))
}
