//! What there is to know about a runtime, as data.

use super::behaviour::{Behaviour, Standard};
use crate::capture::stage::Stage;
use crate::device::Device;
use crate::job::level::DebugLevel;
use crate::source::options::Options;

/// Environment variables, as names and values.
///
/// In a value or an option, `{temp}`, `{dumps}` and `{cache}` stand for those folders of a worker's.
pub type Settings = &'static [(&'static str, &'static str)];

/// What is known of one OpenCL runtime.
#[non_exhaustive]
pub struct RuntimeFacts {
    /// Its name here, as in [`Device::runtime`].
    pub id: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    pub(crate) platform: Platform,
    /// Whether a device's id is made from its name, and is not simply [`Self::id`].
    pub(crate) names_devices: bool,
    /// Whether it runs a kernel's IR as it is, with no code generator.
    pub(crate) interprets: bool,
    pub(crate) targets: Option<Targets>,
    /// The name of the emulator that stands in for its GPUs when a library `libNAME` is preloaded.
    pub(crate) emulator: Option<&'static str>,
    pub(crate) installation: Installation,
    pub(crate) options: OptionFacts,
    pub(crate) variables: VariableFacts,
    pub(crate) stages: StageFacts,
    pub(crate) logs: LogFacts,
    pub(crate) twins: TwinFacts,
    /// How its kernels are debugged, if a debugger can stop in them.
    pub debugging: Option<Debugging>,
    pub(crate) behaviour: &'static dyn Behaviour,
}

/// How a runtime's devices are recognised.
pub(crate) struct Platform {
    pub starts_with: &'static str,
    pub lacks: Option<&'static str>,
    pub gpu: Option<bool>,
}

/// Targets that can be built for with no hardware.
pub(crate) struct Targets {
    /// What each one's name starts with.
    pub prefix: &'static str,
    /// The products that have each.
    pub products: &'static [(&'static str, &'static [&'static str])],
    /// One that every release in use knows.
    pub typical: &'static str,
    /// The context property that brings them up, and its value.
    pub property: [isize; 2],
    /// What their driver's version then holds.
    pub driver_mark: &'static str,
}

pub(crate) struct Installation {
    /// Completes "no device X: …".
    pub hint: &'static str,
    /// Part of the name of its library.
    pub library: Option<&'static str>,
    /// The command that helps when that library lacks another.
    pub dependency_cure: Option<&'static str>,
    /// The user's variables that change what it builds or shows, each with its effect.
    pub notable_variables: Settings,
}

pub(crate) struct OptionFacts {
    /// The levels that it has, in order, each with the options that go after the user's.
    pub levels: &'static [(DebugLevel, &'static str)],
    /// The variable through which options reach every build of a process.
    pub variable: Option<OptionsVariable>,
    /// The user's options that would undo ours, or fail for no good reason.
    pub dropped: &'static [&'static str],
    /// The starts of the options that mean something to it alone. They are left out when a launch moves elsewhere.
    pub own: &'static [&'static str],
    /// Whether a path with spaces may be given to `-I` in double quotes.
    pub takes_quoted_paths: bool,
    /// Whether our options must be given again to a link, and to the load of a binary, or else lose their effect.
    pub repeated: bool,
    /// The options without which a program that is loaded as a binary takes work-groups of uneven sizes.
    pub uniform_binaries: &'static str,
    /// Whether its cache takes programs that differ only in comments and file names for one.
    pub cache_ignores_lines: bool,
}

pub(crate) struct OptionsVariable {
    pub name: &'static str,
    /// What to put in it for a process whose builds cannot be tried twice.
    pub unoptimised: &'static str,
    pub optimised: &'static str,
}

pub(crate) struct VariableFacts {
    /// They keep our builds out of the runtime's own cache, and that cache from hiding them.
    pub cache: Settings,
    /// The user's variables that would hide a build's log or stages from us.
    pub harmful: &'static [&'static str],
    /// The starts of the names of all that it reads. Where they are not known, any variable may change a build.
    pub prefixes: &'static [&'static str],
}

pub(crate) struct StageFacts {
    /// The variables and the options that make it leave its stages behind.
    pub variables: Settings,
    pub options: &'static str,
    /// The options for all stages but the preprocessed text, if that takes a step of its own, which can fail alone.
    pub without_preprocessing: Option<&'static str>,
    /// The options for a link. They may write into the working directory, so they are given only where that is ours.
    pub link_options: &'static str,
    /// Why a successful build has no file for a stage, and the same for any stage that is not listed.
    pub gaps: &'static [(Stage, &'static str)],
    pub other_gaps: &'static str,
    /// The options that make it print the IR after each pass, of which the first that it knows is used, or why none do.
    pub passes: Result<&'static [&'static str], &'static str>,
    /// With a symbol after it, the option that has only such functions printed. With `*`, modules are still printed whole.
    pub passes_of: &'static str,
    /// Whether assembly is to be generated from the linked IR, because it writes none.
    pub derives_assembly: bool,
    /// What the names of its folders in `TMPDIR` start with, if it leaves its stages there.
    pub temp_prefix: Option<&'static str>,
    /// Parts of the paths of the compiler's own headers.
    pub own_headers: &'static [&'static str],
}

pub(crate) struct LogFacts {
    /// The starts of the lines that only report progress, and parts of others that say nothing to the user.
    pub progress: &'static [&'static str],
    pub noise: &'static [&'static str],
    pub faults: &'static [InstallationFault],
}

/// What it takes to build the same program as an application does, and to stay out of that application's way.
pub(crate) struct TwinFacts {
    /// Whether headers are looked for in the working directory. If not, the twin is built in a private one.
    pub searches_cwd: bool,
    /// The variables that hold options.
    pub option_variables: &'static [&'static str],
    /// The variables that it reads for each build, and not only as it starts.
    pub live_variables: &'static [&'static str],
    /// The starts of the options that make it write files, which are the application's own.
    pub dumping_options: &'static [&'static str],
    /// A variable with which it builds other text than it was given.
    pub source_swapper: Option<&'static str>,
    /// Its own folders in the user's cache.
    pub cache_folders: &'static [&'static str],
}

/// A failure of a build that the installation is to blame for, and not the user's code.
pub(crate) struct InstallationFault {
    /// The log holds all of these.
    pub signs: &'static [&'static str],
    pub advice: &'static str,
    /// The command that mends it.
    pub cure: &'static str,
}

/// How a runtime's kernels are debugged.
#[non_exhaustive]
pub struct Debugging {
    /// The debugger's program.
    pub debugger: &'static str,
    /// The variables that the debugger needs in the process that it debugs. None changes how programs are built.
    pub variables: Settings,
    /// The variables that make work-groups run one after another.
    pub in_order: Settings,
    /// How variables are lost or garbled whatever the debug information promises, up to each major version.
    pub(crate) caveats: &'static [(u32, &'static str)],
    /// OpenCL C that adapts the work-item marker. Every runtime's is compiled, so it tests its own macros first.
    pub(crate) marker: &'static str,
}

impl RuntimeFacts {
    /// A runtime that does as the standard says. Each module starts from it.
    pub(super) const STANDARD: Self = Self {
        id: "",
        title: "",
        platform: Platform::named(""),
        names_devices: false,
        interprets: false,
        targets: None,
        emulator: None,
        installation: Installation { hint: "", library: None, dependency_cure: None, notable_variables: &[] },
        options: OptionFacts {
            levels: &[
                (DebugLevel::Unoptimised, "-g -cl-opt-disable"),
                (DebugLevel::OwnOptimisation, "-g"),
                // The standard has no way to ask for less.
                (DebugLevel::LineTables, "-g"),
            ],
            variable: None,
            dropped: &[],
            own: &[],
            takes_quoted_paths: true,
            repeated: false,
            uniform_binaries: "",
            cache_ignores_lines: false,
        },
        variables: VariableFacts { cache: &[], harmful: &[], prefixes: &[""] },
        stages: StageFacts {
            variables: &[],
            options: "",
            without_preprocessing: None,
            link_options: "",
            gaps: &[],
            other_gaps: "this runtime does not expose it",
            passes: Err("this runtime has no way to print the IR between its passes"),
            passes_of: "",
            derives_assembly: false,
            temp_prefix: None,
            own_headers: &["/opencl-c"],
        },
        logs: LogFacts { progress: &[], noise: &[], faults: &[] },
        twins: TwinFacts {
            searches_cwd: true,
            option_variables: &[],
            live_variables: &[],
            dumping_options: &[],
            source_swapper: None,
            cache_folders: &[],
        },
        debugging: None,
        behaviour: &Standard,
    };

    /// The device id that a lower-case target or product name stands for, if it is one of this runtime's.
    pub(crate) fn target(&self, spec: &str) -> Option<String> {
        let targets = self.targets.as_ref()?;
        let product = spec.replace([' ', '-'], "");
        let of_product = targets.products.iter().find(|(_, names)| names.contains(&product.as_str()));
        if spec.starts_with(targets.prefix) {
            Some(spec.into())
        } else {
            of_product.map(|(target, _)| (*target).into())
        }
    }

    /// Its emulator, if this process and its children run on that.
    pub(crate) fn running_emulator(&self) -> Option<&'static str> {
        let preloaded = std::env::var("LD_PRELOAD").ok()?;
        self.emulator.filter(|name| preloaded.contains(&format!("lib{name}")))
    }

    /// A target that every release in use can build for, if the runtime has offline targets.
    pub fn typical_target(&self) -> Option<&'static str> {
        self.targets.as_ref().map(|targets| targets.typical)
    }

    /// The levels from `first` on, each with its options. The last is always [`DebugLevel::Plain`].
    pub(crate) fn levels_from(&self, first: DebugLevel) -> impl Iterator<Item = (DebugLevel, &'static str)> + use<> {
        self.options.levels.iter().copied().filter(move |(level, _)| *level >= first).chain([(DebugLevel::Plain, "")])
    }

    /// The options, if any, that hold a binary to the rule for work-groups that a build with `options` has.
    pub(crate) fn uniformity_options(&self, options: &str) -> &'static str {
        let is_old = Options::parse(options).standard().is_none_or(|version| version.starts_with("CL1"));
        if is_old || options.contains("-cl-uniform-work-group-size") { self.options.uniform_binaries } else { "" }
    }

    /// Why a successful build has no file for `stage`.
    pub(crate) fn gap(&self, stage: Stage) -> &'static str {
        self.stages.gaps.iter().find(|(missing, _)| *missing == stage).map_or(self.stages.other_gaps, |(_, why)| why)
    }

    /// Whether a file that DWARF names is one of the compiler's own headers.
    pub(crate) fn owns_header(&self, path: &std::path::Path) -> bool {
        let tail: std::path::PathBuf = path.iter().skip(path.iter().count().saturating_sub(3)).collect();
        let is_header = path.extension().is_some_and(|extension| extension == "h");
        is_header && self.stages.own_headers.iter().any(|part| format!("/{}", tail.display()).contains(part))
    }

    /// The fault of the installation that a build log shows.
    pub(crate) fn installation_fault(&self, log: &str) -> Option<&'static InstallationFault> {
        self.logs.faults.iter().find(|fault| fault.signs.iter().all(|sign| log.contains(sign)))
    }
}

impl Debugging {
    pub(super) const fn with(debugger: &'static str) -> Self {
        Self { debugger, variables: &[], in_order: &[], caveats: &[], marker: "" }
    }
}

impl Platform {
    pub(super) const fn named(starts_with: &'static str) -> Self {
        Self { starts_with, lacks: None, gpu: None }
    }

    pub fn claims(&self, device: &Device) -> bool {
        device.platform.starts_with(self.starts_with)
            && self.lacks.is_none_or(|word| !device.platform.contains(word))
            && self.gpu.is_none_or(|gpu| gpu == device.gpu)
    }
}
