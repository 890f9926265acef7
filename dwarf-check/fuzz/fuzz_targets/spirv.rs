#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dwarf_check_fuzz::check_marked(data, &[(0, b"\x03\x02\x23\x07")]);
});
