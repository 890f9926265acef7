//! The readers of what clang and a device's compiler print, which are private to kernel-trace.
#![no_main]
#![allow(dead_code)]

#[path = "../../../kernel-trace/src/front/ast.rs"]
mod ast;
#[path = "../../../kernel-trace/src/front/chains.rs"]
mod chains;
#[path = "../../../kernel-trace/src/front/ir.rs"]
mod ir;
#[path = "../../../kernel-trace/src/front/macros.rs"]
mod macros;
#[path = "../../../kernel-trace/src/front/text.rs"]
mod text;
#[path = "../../../kernel-trace/src/front/types.rs"]
mod types;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let whole = text::Text::new(data);
    let unit = whole.with_insertions(&chains::splits(whole.as_str())).unwrap_or(whole);
    for offset in (0..unit.as_str().len()).step_by(7) {
        unit.place(offset);
        unit.quote(offset..offset + 90);
        assert!(unit.next_parentheses(offset).is_none_or(|pair| unit.get(pair).ends_with(')')));
    }
    text::included_files(data).count();
    _ = ast::read(data, &unit);

    let printed = String::from_utf8_lossy(data);
    let mut macros = macros::DeviceMacros::default();
    macros.note(data);
    macros.learn(&printed);
    macros.header();
    let ir = ir::Ir(printed.to_string());
    _ = (ir.has_program_variables(), ir.never_read("k"), ir.without_code());
    for line in printed.lines() {
        types::Types::default().spelled(&ast::Spelling { written: line.into(), resolved: None });
    }
});
