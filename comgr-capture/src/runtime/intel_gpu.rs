//! Intel's GPU runtime, whose program binary is a zebin. Written from Intel's documentation; not run on hardware.

use super::facts::{Debugging, Installation, Platform, RuntimeFacts, TwinFacts, VariableFacts};

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "intel-gpu",
    title: "Intel's GPU runtime",
    platform: Platform { gpu: Some(true), ..Platform::named("Intel") },
    installation: Installation {
        hint: "no Intel GPU was found (its runtime is intel-opencl-icd)",
        ..STANDARD.installation
    },
    variables: VariableFacts { cache: &[("NEO_CACHE_PERSISTENT", "0")], ..STANDARD.variables },
    twins: TwinFacts { cache_folders: &["neo_compiler_cache"], ..STANDARD.twins },
    debugging: Some(Debugging { variables: &[("ZET_ENABLE_PROGRAM_DEBUGGING", "1")], ..Debugging::with("gdb-oneapi") }),
    ..STANDARD
};
