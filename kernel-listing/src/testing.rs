//! What the unit tests share.

use std::path::Path;
use std::rc::Rc;

use crate::{Code, Item, Program, Text};

/// A program with the kernel `k`, written in `/src/k.cl` and `/src/k.h`.
pub struct Example;

impl Program for Example {
    fn source_file(&self, path: &Path) -> Option<usize> {
        ["/src/k.cl", "/src/k.h"].iter().position(|file| path == Path::new(file))
    }

    fn is_kernel(&self, name: &str) -> bool {
        name == "k"
    }

    fn final_code(&self) -> &[Rc<Code>] {
        &[]
    }
}

pub fn text(text: &str) -> Rc<Text> {
    Rc::new(Text::new(text.into()))
}

/// The lines that are shown, each with its source line or 0.
pub fn shown<'l>(item: &Item<'l>) -> Vec<(&'l str, u32)> {
    let lines = item.lines.iter().filter(|line| line.is_shown());
    lines.map(|line| (&*line.text, line.trace.as_ref().map_or(0, |trace| trace.place.line))).collect()
}
