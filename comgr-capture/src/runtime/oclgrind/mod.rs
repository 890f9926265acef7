//! Oclgrind, which interprets LLVM IR and reports bad memory accesses and races.

pub mod sanitizer;

use super::behaviour::{Behaviour, BuildOutput, Content, Harvested};
use super::facts::{Installation, OptionFacts, Platform, RuntimeFacts, StageFacts};
use crate::capture::stage::Stage;
use crate::job::level::DebugLevel;

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

pub(crate) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "oclgrind",
    title: "Oclgrind",
    platform: Platform::named("Oclgrind"),
    interprets: true,
    installation: Installation {
        hint: "Oclgrind is not registered (install oclgrind, and name its liboclgrind-rt-icd.so in an .icd file)",
        ..STANDARD.installation
    },
    // It always keeps debug information, and refuses to be told to.
    options: OptionFacts {
        levels: &[(DebugLevel::Unoptimised, "-cl-opt-disable"), (DebugLevel::OwnOptimisation, "")],
        dropped: &["-g"],
        ..STANDARD.options
    },
    stages: StageFacts { other_gaps: "Oclgrind keeps only the front end's IR, which it interprets", ..STANDARD.stages },
    behaviour: &Oclgrind,
    ..STANDARD
};

struct Oclgrind;

impl Behaviour for Oclgrind {
    fn harvest(&self, output: &BuildOutput<'_>) -> Vec<Harvested> {
        let is_bitcode = Content::of(output.binary) == Content::Bitcode;
        is_bitcode.then(|| Harvested::new(Stage::IrFrontend, "clang", output.binary)).into_iter().collect()
    }
}
