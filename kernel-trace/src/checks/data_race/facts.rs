//! What is said of a race.

use serde::Serialize;

use super::pairs::{Race, Role};
use crate::finding::Facts;
use crate::probe::Mode;

/// What would order the two accesses.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Cure {
    Barrier,
    /// The barrier between them names other memory.
    FenceFlag,
    Atomic,
    /// They are in different groups, and only one of them writes.
    Launch,
}

#[derive(Debug, Serialize)]
pub(super) struct RaceFacts {
    element: String,
    /// `local` or `global`.
    memory: &'static str,
    cure: Cure,
    lockstep: Option<u32>,
    #[serde(skip)]
    accesses: [(String, &'static str); 2],
    #[serde(skip)]
    across_groups: bool,
}

impl RaceFacts {
    pub fn new(Race { pair: [a, b], lockstep, .. }: &Race, roles: [&Role; 2], element: String, is_local: bool) -> Self {
        let (across_groups, both_write) = (a.group != b.group, roles.iter().all(|role| role.mode != Mode::Load));
        let cure = match () {
            () if !across_groups && a.barriers != b.barriers => Cure::FenceFlag,
            () if both_write && (across_groups || a.site == b.site) => Cure::Atomic,
            () if across_groups => Cure::Launch,
            () => Cure::Barrier,
        };
        let (memory, accesses) =
            (if is_local { "local" } else { "global" }, roles.map(|it| (it.text.clone(), it.mode.verb())));
        Self { element, memory, cure, lockstep: *lockstep, accesses, across_groups }
    }
}

impl Facts for RaceFacts {
    fn message(&self) -> String {
        let Self { element, accesses: [(first, verb), (second, other_verb)], .. } = self;
        let other = if self.across_groups { "group" } else { "work-item" };
        format!("{first} {verb} {element}, and {second} {other_verb} it in another {other}")
    }

    fn help(&self) -> Vec<String> {
        let flag = format!("CLK_{}_MEM_FENCE", self.memory.to_uppercase());
        let cure = match self.cure {
            Cure::Barrier => format!("a barrier({flag}) between the two would order them"),
            Cure::FenceFlag => format!("the barrier between the two lacks the flag {flag}"),
            Cure::Atomic => "use an atomic function, or give each work-item its own element".into(),
            Cure::Launch => {
                "no barrier orders two groups: use a second launch, or a fence and an atomic function".into()
            }
        };
        let lockstep = self.lockstep.map(|size| {
            let narrow = match size {
                ..=8 => "on CPUs, and on NVIDIA's GPUs from Volta on",
                9..=32 => "on CPUs, on NVIDIA's GPUs from Volta on, and on Intel's, whose waves may have 8",
                _ => "on CPUs, on NVIDIA's and Intel's GPUs, and on AMD's RDNA, whose waves have 32",
            };
            format!("this is right only where {size} neighbouring work-items run in step, which --lockstep {size} accepts. It breaks {narrow}")
        });
        [cure].into_iter().chain(lockstep).collect()
    }
}

/// One work-item's side of a race, for its events.
#[derive(Debug, Serialize)]
pub(super) struct Racing(pub String);

impl Facts for Racing {
    fn message(&self) -> String {
        format!("another work-item touches {} too", self.0)
    }
}
