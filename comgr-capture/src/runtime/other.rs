//! Any runtime that has no module of its own. It is offered the standard options, and only its binary is kept.

use super::facts::{Installation, OptionFacts, RuntimeFacts, VariableFacts};

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

// NVIDIA's driver is the commonest of these.
pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "other",
    title: "this runtime",
    names_devices: true,
    installation: Installation { hint: "no other runtime is installed", ..STANDARD.installation },
    options: OptionFacts { own: &["-cl-nv-", "-nv-"], ..STANDARD.options },
    variables: VariableFacts { cache: &[("CUDA_CACHE_DISABLE", "1")], ..STANDARD.variables },
    ..STANDARD
};
