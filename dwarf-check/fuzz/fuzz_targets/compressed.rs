#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    dwarf_check_fuzz::check_marked(data, &[]);
});
