//! The reader of struct declarations, which is private to comgr-capture.
#![no_main]

#[path = "../../../comgr-capture/src/data/source/structs.rs"]
mod structs;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let structs = structs::Structs::of([text].into_iter());
    structs.has_variables();
    for word in kernel_listing::c::identifiers(text).take(50) {
        structs.members(&word.name());
    }
});
