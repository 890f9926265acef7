//! The types of parameters in a code object's DWARF.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| _ = dwarf_check::inspect::parameters(data, |_, _| true));
