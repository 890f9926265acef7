//! A launch that gives other outputs on another device, or with other options.

use std::sync::Arc;

use kernel_trace::codes::DIFFERS;
use kernel_trace::finding::{Code, Facts, Finding, LaunchId};
use ocldbg_inject::protocol::Gap;
use serde::Serialize;
use serde_json::{Map, Value};

use super::method::{Choice, Examined, Method, Seen};
use crate::differences::{Mismatch, Verdict};
use crate::launch::failure::LaunchFailure;

pub(super) const METHOD: &dyn Method = &Differs;

struct Differs;

impl Method for Differs {
    fn codes(&self) -> Vec<&'static Code> {
        Vec::new()
    }

    fn choices(&self) -> Vec<Choice> {
        let summary = "A launch gives other outputs on another device, or with other options";
        vec![Choice { name: DIFFERS.name, summary, codes: vec![&DIFFERS] }]
    }

    fn compares(&self) -> bool {
        true
    }

    fn needs_the_end(&self) -> bool {
        true
    }

    fn examine(&self, seen: &Seen<'_>) -> Option<Examined> {
        let missed = |gap| Examined { gaps: vec![gap], ..Examined::default() };
        Some(match (seen.compare)() {
            Err(gap) => missed(gap),
            Ok(Verdict::Same) => Examined::default(),
            Ok(Verdict::Failed(failure)) => missed(failed(&failure)),
            Ok(Verdict::Harmless(why)) => Examined { remarks: vec![why], ..Examined::default() },
            Ok(Verdict::Explained(mismatch, findings)) => {
                let with_effect = |finding: Finding| {
                    let cause =
                        Cause { values: finding.facts.values(), own: finding.facts, mismatch: mismatch.clone() };
                    Finding { facts: Arc::new(cause), ..finding }
                };
                Examined { findings: findings.into_iter().map(with_effect).collect(), ..Examined::default() }
            }
            Ok(Verdict::Unexplained(mismatch, unchecked)) => {
                let suspect = unchecked.is_none().then_some("compiler");
                Finding::new(&DIFFERS, Difference { mismatch, suspect, unchecked }).into()
            }
        })
    }
}

fn failed(failure: &LaunchFailure) -> Gap {
    let (why, cure) = match failure {
        LaunchFailure::Endless(_) => (failure.to_string(), "give it longer with --timeout"),
        LaunchFailure::DoesNotBuild(_) => (format!("it does not build: {}", failure.in_one_line()), ""),
        _ => (failure.in_one_line(), "look for faults of the kernel with --find all"),
    };
    Gap::new(format!("their second run has no outputs, as {why}"), cure)
}

#[derive(Debug, Serialize)]
struct Difference {
    #[serde(flatten)]
    mismatch: Mismatch,
    suspect: Option<&'static str>,
    /// What keeps us from naming one.
    #[serde(skip)]
    unchecked: Option<String>,
}

impl Facts for Difference {
    fn message(&self) -> String {
        self.mismatch.clause()
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        format!("{launch} {}", self.message())
    }

    fn help(&self) -> Vec<String> {
        vec![match &self.unchecked {
            None => "the checks find no race and no undefined behaviour in it, so a compiler is the suspect".into(),
            Some(why) => format!("the kernel or a compiler may be at fault, as the checks are not whole: {why}"),
        }]
    }
}

/// A finding of the checks, in a launch that differs.
#[derive(Debug, Serialize)]
struct Cause {
    #[serde(skip)]
    own: Arc<dyn Facts>,
    #[serde(flatten)]
    values: Map<String, Value>,
    #[serde(rename = "difference")]
    mismatch: Mismatch,
}

impl Facts for Cause {
    fn message(&self) -> String {
        self.own.message()
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        self.own.message_in(launch)
    }

    fn subject(&self) -> String {
        self.own.subject()
    }

    fn help(&self) -> Vec<String> {
        [self.own.help(), vec![format!("this can be why the launch {}", self.mismatch.clause())]].concat()
    }
}
