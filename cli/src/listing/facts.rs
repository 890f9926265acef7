//! The figures of a build: its pipeline, and what each kernel costs.

use std::collections::HashMap;

use comgr_capture::{Origin, Stage, StageFile};
use dwarf_check::inspect::Resources;
use dwarf_check::{Level, Report};
use kernel_listing::Program;
use serde::Serialize;

use super::View;
use super::view::describe;

/// What to bear in mind about the figures of an unoptimised build.
pub const UNOPTIMISED: &str = "These are the figures of an unoptimised (-O0) build, not those of a release build. \
    For those, capture with --keep-opt.";

/// A file of the pipeline, or the lack of one.
#[derive(Serialize)]
pub struct Step<'a> {
    #[serde(flatten)]
    pub file: &'a StageFile,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Why a file that the manifest lists cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Step<'_> {
    /// `captured`, `derived` or `unavailable`, and the tool or the reason.
    pub fn origin(&self) -> (&'static str, &str) {
        match &self.file.origin {
            Origin::Captured { tool } => ("captured", tool),
            Origin::Derived { how } => ("derived", how),
            Origin::Unavailable { why } => ("unavailable", why),
        }
    }
}

pub fn steps<'a>(view: &View<'a>) -> Vec<Step<'a>> {
    let step = |file: &'a StageFile| {
        let size = file.path.as_ref().map(|path| {
            let path = view.capture.locate(path).map_err(|error| describe(&error))?;
            path.metadata().map(|metadata| metadata.len()).map_err(|error| format!("{}: {error}", path.display()))
        });
        Step { file, size: size.clone().and_then(Result::ok), problem: size.and_then(Result::err) }
    };
    view.build.stages.iter().map(step).collect()
}

/// One figure of a kernel.
pub struct Measure {
    pub key: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    read: fn(&Resources) -> Option<u64>,
}

const fn measure(
    key: &'static str,
    title: &'static str,
    meaning: &'static str,
    read: fn(&Resources) -> Option<u64>,
) -> Measure {
    Measure { key, title, meaning, read }
}

const CODE_SIZE: &str = "code_size";

pub const MEASURES: &[Measure] = &[
    measure("vgprs", "VGPRs", "Vector registers for each work-item", |r| Some(r.vgprs)),
    measure("sgprs", "SGPRs", "Scalar registers for each wave", |r| Some(r.sgprs)),
    measure("agprs", "AGPRs", "Accumulation registers for each work-item", |r| r.agprs),
    measure("vgpr_spills", "VGPR spills", "Spills of a vector register", |r| Some(r.vgpr_spills)),
    measure("sgpr_spills", "SGPR spills", "Spills of a scalar register", |r| Some(r.sgpr_spills)),
    measure("lds", "LDS", "Bytes of local memory for each work-group", |r| Some(r.lds)),
    measure("scratch", "Scratch", "Bytes of private memory for each work-item", |r| Some(r.scratch)),
    measure("wave_size", "Wave", "Work-items in a wave", |r| Some(r.wave_size)),
    measure(CODE_SIZE, "Code", "Bytes of the kernel's own code, without the functions that it calls", |_| None),
];

#[derive(Serialize)]
pub struct Kernel<'a> {
    pub name: &'a str,
    /// `None` if the binary could not be checked.
    pub level: Option<Level>,
    /// By [`Measure::key`]. Those that the target does not have are left out.
    pub resources: std::collections::BTreeMap<&'static str, u64>,
    /// Whether the stack can outgrow the scratch figure.
    pub dynamic_stack: bool,
}

impl Kernel<'_> {
    pub fn level_name(&self) -> String {
        self.level.map_or("not checked".into(), |level| level.to_string())
    }

    pub fn figure(&self, measure: &Measure) -> Option<String> {
        let more = if measure.key == "scratch" && self.dynamic_stack { "+" } else { "" };
        Some(format!("{}{more}", self.resources.get(measure.key)?))
    }
}

pub fn kernels<'a>(view: &View<'a>, verdict: Option<&Report>) -> Vec<Kernel<'a>> {
    let levels: HashMap<_, _> = verdict.iter().flat_map(|r| r.kernels()).map(|k| (k.name.as_str(), k.level)).collect();
    let (mut resources, mut sizes) = (HashMap::new(), HashMap::new());
    for code in view.final_code() {
        resources.extend(code.map.resources().iter().map(|resources| (resources.kernel.as_str(), resources)));
        for function in code.map.functions() {
            let is_own = |kernel: &&str| code.kernel.as_ref().is_none_or(|own| own == kernel);
            if let Some(kernel) = view.kernel_of(&function.name).filter(is_own) {
                let size: &mut u64 = sizes.entry(kernel).or_default();
                *size = size.saturating_add(function.code.end - function.code.start);
            }
        }
    }
    let kernel = |name: &'a str| {
        let own = resources.get(name);
        let figures = MEASURES.iter().filter_map(|measure| Some((measure.key, (measure.read)(own?)?)));
        Kernel {
            name,
            level: levels.get(name).copied(),
            resources: figures.chain(sizes.get(name).map(|&size| (CODE_SIZE, size))).collect(),
            dynamic_stack: own.is_some_and(|own| own.dynamic_stack),
        }
    };
    view.kernels.iter().copied().map(kernel).collect()
}

/// Whether we turned optimisation off for this build.
pub fn is_unoptimised(view: &View<'_>) -> bool {
    !view.build.is_optimised() && view.build.status == comgr_capture::Status::Built
}

/// Whether the assembly was generated again, and so need not be the code that runs.
pub fn is_regenerated(view: &View<'_>) -> bool {
    view.build.stages.iter().any(|file| file.stage == Stage::Asm && matches!(file.origin, Origin::Derived { .. }))
}

/// `512 B`, `17.8 kB`, `6.5 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
