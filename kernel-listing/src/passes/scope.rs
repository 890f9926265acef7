//! The functions whose passes belong to some kernels: their own, and those that they call at any time.

use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;

use dwarf_check::inspect::BODY_PREFIX;

use super::Archive;
use super::pack::AnyFile;
use crate::{Language, Listing, Part, Text};

/// As far as the preprocessed source tells. It does not have the symbols of `overloadable` functions.
pub fn likely_functions(preprocessed: Vec<u8>, kernels: &[String]) -> BTreeSet<String> {
    let program = AnyFile::with_kernels(kernels);
    let listing =
        Listing::new(Language::C, vec![Part::preprocessed(Rc::new(Text::new(preprocessed)), &program)], &program);
    let used = listing.kernels(kernels.iter().map(String::as_str), &program);
    let names = used.iter().map(|item| item.name).chain(kernels.iter().map(String::as_str));
    // Any of them may be a kernel, with a body of its own.
    names.flat_map(|name| [name.into(), format!("{BODY_PREFIX}{name}")]).collect()
}

impl Archive<'_> {
    /// Those functions, and the archive of them alone.
    pub fn of_kernels(&self, kernels: &[String]) -> io::Result<(BTreeSet<String>, Vec<u8>)> {
        let program = AnyFile::with_kernels(kernels);
        let own: Vec<_> = kernels.iter().flat_map(|kernel| self.functions_of(kernel, &program)).collect();
        let history = self.history(&own, true, &program)?;
        let functions: BTreeSet<_> = history.dumps.iter().map(|dump| dump.function.to_string()).collect();
        let frames: Vec<_> = functions.iter().flat_map(|name| &self.0[name]).copied().collect();
        Ok((functions, frames.concat()))
    }
}
