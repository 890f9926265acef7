//! The reader of build options, which is private to comgr-capture.
#![no_main]
#![allow(dead_code)]

#[path = "../../../comgr-capture/src/source/options.rs"]
mod options;

/// Stands in for that file's one import, which reading and editing do not use.
mod files {
    pub mod folder {
        pub struct RelPath;

        impl RelPath {
            pub fn confine(path: &std::path::Path) -> std::path::PathBuf {
                path.into()
            }
        }
    }
}

use options::{Edit, Item, Options, edit};

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert_eq!(edit(text, |_| Edit::Keep), text);
    let is_define = |item: &Item| matches!(item, Item::Define(_));
    let mut expected = Options::parse(text);
    expected.0.retain(|item| !is_define(item));
    assert_eq!(Options::parse(&edit(text, |item| if is_define(item) { Edit::Drop } else { Edit::Keep })), expected);
});
