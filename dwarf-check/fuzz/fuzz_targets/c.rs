#![no_main]

use kernel_listing::{Text, c};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut end = 0;
    for token in c::tokens(data) {
        assert!(end <= token.range.start && token.range.start <= token.range.end && token.range.end <= data.len());
        end = token.range.end;
    }
    for directive in c::directives(data) {
        assert_eq!(data[directive.range.start], b'#');
        directive.line_mark();
    }
    c::kernels(data);
    c::statement_lines(&Text::new(data.to_vec()));
});
