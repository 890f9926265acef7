//! What the unit tests share.

use std::path::Path;
use std::rc::Rc;

use crate::{Code, Item, Language, Listing, Part, Program, Text};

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

/// AMD assembly with these functions, each a name and its lines with `|` between them.
pub fn amd_listing(functions: &[(&str, &str)]) -> Listing {
    let function = |(name, code): &(&str, &str)| {
        let line = |line: &str| format!("{}{line}\n", if line.ends_with(':') { "" } else { "\t" });
        format!(
            "\t.type\t{name},@function\n{name}:\n{}\t.size\t{name}, 1\n",
            String::from_iter(code.split('|').map(line))
        )
    };
    let assembly = format!("\t.amdgcn_target \"gfx942\"\n{}", String::from_iter(functions.iter().map(function)));
    Listing::new(Language::Assembly, vec![Part::assembly(text(&assembly), true, &Example)], &Example)
}

/// The same numbers from the same seed.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}
