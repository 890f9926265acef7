//! What the fuzz targets share.

pub mod listings;

use std::path::Path;

use dwarf_check::{Level, Options, Sources};

struct AnyFile;

impl Sources for AnyFile {
    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        Some(Vec::new())
    }
}

/// Checks `data` with each of `marks` written at its offset, which keeps the fuzzer inside one parser.
pub fn check_marked(data: &[u8], marks: &[(usize, &[u8])]) {
    let mut bytes = data.to_vec();
    for &(offset, mark) in marks {
        let end = offset + mark.len();
        bytes.resize(bytes.len().max(end), 0);
        bytes[offset..end].copy_from_slice(mark);
    }
    let options =
        Options::default().sources(&AnyFile).require(Level::Variables).host(true).list_files(true).resources(true);
    let report = dwarf_check::check("input", &bytes, &options);
    assert!(report.findings().all(|finding| !finding.message.contains("internal error")));
    for object in &report.objects {
        for kernel in &object.kernels {
            assert!(kernel.code.covered <= kernel.code.total && kernel.variables.covered <= kernel.variables.total);
            assert!(kernel.level == Level::Variables || object.failed(), "{} passed by accident", kernel.name);
        }
    }
    for member in dwarf_check::members(&bytes) {
        assert!(Path::new(&member.name).is_relative() && !member.name.split('/').any(|part| part == ".."));
    }
}
