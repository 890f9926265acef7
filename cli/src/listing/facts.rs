//! The figures of a build: its pipeline, and what each kernel costs.

use std::collections::{BTreeSet, HashMap};

use comgr_capture::{Build, DebugLevel, Origin, PlainBuild, StageFile};
use dwarf_check::inspect::{self, Figures, Limiter, Occupancy};
use dwarf_check::{Finding, Level, Report};
use kernel_listing::Program;
use serde::Serialize;

use super::View;
use crate::advice::describe;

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
}

const fn measure(key: &'static str, title: &'static str, meaning: &'static str) -> Measure {
    Measure { key, title, meaning }
}

pub const MEASURES: &[Measure] = &[
    measure("vgprs", "VGPRs", "Vector registers for each work-item"),
    measure("sgprs", "SGPRs", "Scalar registers for each wave"),
    measure("agprs", "AGPRs", "Accumulation registers for each work-item"),
    measure("vgpr_spills", "VGPR spills", "Spills of a vector register"),
    measure("sgpr_spills", "SGPR spills", "Spills of a scalar register"),
    measure("lds", "LDS", "Bytes of local memory for each work-group"),
    measure("scratch", "Scratch", "Bytes of private memory for each work-item"),
    measure("wave_size", "Wave", "Work-items in a wave"),
    measure("code_size", "Code", "Bytes of the kernel's own code, without the functions that it calls"),
    measure("occupancy", "Occupancy", "Waves that a SIMD holds at once"),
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occupancy: Option<Occupancy>,
    /// Whether the host gives it more local memory, which may lower the occupancy.
    pub local_arguments: bool,
    /// Whether the compiler has deleted its code. It then has no occupancy.
    pub code_deleted: bool,
}

impl Kernel<'_> {
    /// What limits the occupancy, and what must go to gain a wave: `5 VGPRs too many`.
    pub fn limits(&self) -> Option<String> {
        if self.code_deleted {
            return Some("its code was deleted; `ocldbg check` says why".into());
        }
        let limits = self.occupancy.as_ref()?.limits.iter().map(|limit| match (limit.by, limit.excess) {
            (Limiter::Vgprs, Some(excess)) => format!("{excess} VGPR{} too many", if excess == 1 { "" } else { "s" }),
            (Limiter::Sgprs, Some(excess)) => format!("{excess} SGPR{} too many", if excess == 1 { "" } else { "s" }),
            (Limiter::Lds, Some(excess)) => format!("{excess} B of LDS too many"),
            (Limiter::WavesPerEu, _) => "amdgpu_waves_per_eu".into(),
            _ => "the size of its work-groups".into(),
        });
        let text = limits.reduce(|all, next| format!("{all}, {next}")).unwrap_or("the hardware".into());
        Some(text + if self.local_arguments { "; local arguments may lower it" } else { "" })
    }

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
    let code = view.final_code();
    let functions = code.iter().flat_map(|code| {
        // A file that is for one kernel may hold copies of those that it calls.
        let is_own = |name: &str| code.kernel.as_ref().is_none_or(|own| view.kernel_of(name) == Some(own));
        code.map.functions().iter().filter(move |function| is_own(&function.name))
    });
    let figures = inspect::figures(
        view.kernels.iter().copied(),
        code.iter().flat_map(|code| code.map.resources()),
        functions.map(|function| (function.name.as_str(), function.code.clone())),
    );
    let stated: HashMap<_, _> = code.iter().flat_map(|code| code.map.resources()).map(|it| (&*it.kernel, it)).collect();
    let interfaces = code.iter().flat_map(|code| code.map.interfaces());
    let with_local: BTreeSet<_> = interfaces.filter(|it| it.has_local_arguments).map(|it| &*it.kernel).collect();
    let deleted = deleted(verdict.iter().flat_map(|report| &report.objects).flat_map(|object| &object.findings));
    let kernel = |(&name, figures): (&&'a str, Figures)| Kernel {
        name,
        level: levels.get(name).copied(),
        resources: figures
            .values
            .into_iter()
            .filter(|(key, _)| *key != "occupancy" || !deleted.contains(name))
            .collect(),
        dynamic_stack: figures.dynamic_stack,
        occupancy: stated
            .get(name)
            .and_then(|resources| resources.occupancy.clone())
            .filter(|_| !deleted.contains(name)),
        code_deleted: deleted.contains(name),
        local_arguments: with_local.contains(name),
    };
    view.kernels.iter().zip(figures).map(kernel).collect()
}

/// The kernels whose code the compiler has deleted.
pub fn deleted<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> BTreeSet<&'a str> {
    let about_it = findings.into_iter().filter(|finding| finding.code == "code-deleted");
    about_it.flat_map(|finding| &finding.kernels).map(String::as_str).collect()
}

/// Whether we turned optimisation off for this build.
pub fn is_unoptimised(build: &Build) -> bool {
    !build.is_optimised() && build.status == comgr_capture::Status::Built
}

/// Whether a finding says only that a build with line tables alone has nothing more.
pub fn is_asked_for(finding: &Finding, build: &Build) -> bool {
    matches!(finding.code, "no-variables" | "no-subprogram") && build.debug_level == Some(DebugLevel::LineTables)
}

/// What to bear in mind about the code and the figures of a build that is not, or may not be, the one that ships.
pub fn caveat(build: &Build) -> Option<&'static str> {
    Some(match &build.plain_build {
        _ if build.status != comgr_capture::Status::Built || build.debug_level == Some(DebugLevel::Plain) => {
            return None;
        }
        Some(PlainBuild::Same) => return None,
        Some(PlainBuild::Differs { .. }) => {
            "Even with --release, the line tables have changed this code: it differs from that of a plain build."
        }
        Some(_) => "This --release build could not be compared with a plain build, so its code may differ.",
        None if !build.is_optimised() => {
            "These are the code and figures of an unoptimised (-O0) build, not those of a release build. \
             For those, capture with --release."
        }
        None => {
            "These are the code and figures of a debug build (-g), which may not be those of a release build. \
             For those, capture with --release."
        }
    })
}

/// The caveats of several builds, each once.
pub fn caveats<'a>(builds: impl IntoIterator<Item = &'a Build>) -> BTreeSet<&'static str> {
    builds.into_iter().filter_map(caveat).collect()
}

/// `512 B`, `17.8 kB`, `6.5 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
