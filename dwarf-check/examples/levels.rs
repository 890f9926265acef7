//! Prints how far each kernel in a file can be debugged: `cargo run --example levels -- FILE...`.

use std::io::Write;

fn main() -> std::io::Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    for path in std::env::args().skip(1) {
        let report = dwarf_check::check(&path, &std::fs::read(&path)?, &dwarf_check::Options::default());
        for object in &report.objects {
            writeln!(out, "{:?} for {:?}", object.path, object.target)?;
            for kernel in &object.kernels {
                writeln!(out, "  {:9} {:?}", kernel.level, kernel.name)?;
            }
            for finding in &object.findings {
                writeln!(out, "  {}[{}]: {:?}", finding.severity, finding.code, finding.message)?;
            }
        }
    }
    out.flush()
}
