//! The tracer's checks. They run in a worker, on a copy of each launch's inputs, so this search has no evidence to examine.

use kernel_trace::finding::Code;
use kernel_trace::{checks, codes};

use super::method::{Choice, Method};

pub(super) const METHOD: &dyn Method = &Checks;

struct Checks;

impl Method for Checks {
    fn codes(&self) -> Vec<&'static Code> {
        Vec::new()
    }

    fn choices(&self) -> Vec<Choice> {
        vec![
            Choice {
                name: "checks",
                summary: "A launch fails any of the checks of `trace`",
                codes: checks::by_default(&[]),
            },
            Choice {
                name: "race",
                summary: "Two work-items race, or only some of a group reach a barrier",
                codes: vec![&codes::DATA_RACE, &codes::BARRIER_DIVERGENCE],
            },
            Choice {
                name: "uninitialised",
                summary: "A launch uses a variable, or bytes of a buffer, that nothing has set",
                codes: vec![&codes::UNINITIALISED],
            },
        ]
    }

    fn needs_clang(&self) -> bool {
        true
    }

    fn needs_the_end(&self) -> bool {
        true
    }
}
