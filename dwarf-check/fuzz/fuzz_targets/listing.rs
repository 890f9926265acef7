//! Assembly and IR as text, with the control flow, the live registers and the comparison that are built on them.
#![no_main]

use std::rc::Rc;

use dwarf_check_fuzz::listings::{AnyProgram, analyse};
use kernel_listing::{Language, Listing, Part, Text};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = Rc::new(Text::new(data.to_vec()));
    analyse(&Listing::new(Language::Assembly, vec![Part::assembly(text.clone(), true, &AnyProgram)], &AnyProgram));
    analyse(&Listing::new(Language::Ir, vec![Part::ir(text)], &AnyProgram));
});
