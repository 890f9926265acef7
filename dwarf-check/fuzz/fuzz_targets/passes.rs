//! What LLVM prints after each pass, and the archive that is made of it.
#![no_main]

use dwarf_check_fuzz::listings::AnyProgram;
use kernel_listing::Place;
use kernel_listing::passes::{Archive, Fate, pack};

fn read(archive: &Archive<'_>) {
    for function in archive.functions() {
        let Ok(history) = archive.history(&[function], true, &AnyProgram) else { continue };
        history.steps.iter().for_each(|step| _ = history.difference(step));
        if let Fate::Removed { by, within } = history.fates().of(function, Place { file: 0, line: 2 }) {
            let (first, last) = within.unwrap_or((by, by));
            assert!(first <= by && by <= last && last < history.steps.len());
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(packed) = pack(data).unwrap() {
        Archive::open(&packed).iter().for_each(read);
    }
    // A stranger's archive may hold any text.
    let framed = zstd::encode_all(&[b";; function k\n", data].concat()[..], 1).unwrap();
    [data, &framed].iter().flat_map(|bytes| Archive::open(bytes)).for_each(|archive| read(&archive));
});
