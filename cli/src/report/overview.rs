//! What the kernel picker, the table of kernels and the head of the page are told about a build.

use anyhow::Result;
use serde_json::{Value, json};

use crate::listing::facts::{self, MEASURES};
use crate::listing::{View, passes};
use crate::output::{self, clean};

pub fn describe(view: &View<'_>) -> Result<Value> {
    let build = view.build;
    let verdict = view.capture.check(build)?;
    let kernels = facts::kernels(view, verdict.as_ref()).into_iter().map(|kernel| {
        let figures = MEASURES.iter().enumerate().filter_map(|(order, measure)| {
            Some(json!({ "order": order, "title": measure.title, "meaning": measure.meaning, "value": kernel.figure(measure)? }))
        });
        json!({ "name": clean(kernel.name), "level": kernel.level, "limits": kernel.limits(), "figures": figures.collect::<Vec<_>>() })
    });
    let findings = verdict.iter().flat_map(|verdict| verdict.findings());
    let findings = findings.filter(|finding| !facts::is_asked_for(finding, build)).map(|finding| {
        let (message, help) = (clean(&finding.message), clean(&finding.help));
        json!({ "code": finding.code, "severity": finding.severity, "message": message, "help": help })
    });
    let steps = facts::steps(view).into_iter().map(|step| {
        let (origin, detail) = step.origin();
        json!({
            "stage": step.file.stage,
            "kernel": step.file.kernel.as_deref().map(clean),
            "file": step.file.path.as_ref().filter(|_| view.capture.binary().is_none()).map(|path| clean(path.as_str())),
            "extension": step.file.format,
            "size": step.size.map(facts::size),
            "origin": origin,
            "detail": clean(step.problem.as_deref().unwrap_or(detail)),
        })
    });
    Ok(json!({
        "program": clean(&build.program),
        "device": clean(&build.device.id),
        "compiler": build.compiler.as_deref().map(clean),
        "options": clean(&build.options),
        "status": build.status.to_string(),
        "built": build.status.is_success(),
        "passed": build.status.is_success() && verdict.as_ref().is_some_and(dwarf_check::Report::passed),
        "caveat": facts::caveat(view.build),
        "noPasses": passes::locate(view).err().as_deref().map(clean),
        "log": output::lines(&build.diagnostics()),
        "steps": steps.collect::<Vec<_>>(),
        "findings": findings.collect::<Vec<_>>(),
        "kernels": kernels.collect::<Vec<_>>(),
    }))
}
