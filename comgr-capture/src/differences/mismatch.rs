//! The elements in which two runs of a launch differ.

use serde::Serialize;

use crate::replay::compare::Comparison;

/// Of all outputs together.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Mismatch {
    /// How many differ.
    pub differing: usize,
    /// The first few of each output.
    pub elements: Vec<Element>,
    /// The second run, as the end of a clause.
    pub against: String,
    /// The names of those that have any.
    #[serde(skip)]
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Element {
    /// Such as `out[3].velocity`.
    pub element: String,
    pub value: String,
    /// In the second run.
    pub other_value: String,
}

impl Mismatch {
    /// Each comparison has its output's name, and the first run as its reference. There is at least one difference.
    pub fn new(comparisons: &[(String, Comparison)], against: String) -> Self {
        let elements = comparisons.iter().flat_map(|(name, comparison)| {
            comparison.first.iter().map(move |it| Element {
                element: format!("{name}{}", it.path()),
                value: it.recorded.clone(),
                other_value: it.replayed.clone(),
            })
        });
        let outputs = comparisons.iter().map(|it| it.0.clone()).collect();
        Self {
            outputs,
            differing: comparisons.iter().map(|it| it.1.differing).sum(),
            elements: elements.collect(),
            against,
        }
    }

    /// As a clause that has the launch for its subject.
    pub fn clause(&self) -> String {
        let (Self { differing, against, .. }, Element { element, value, other_value }) = (self, &self.elements[0]);
        let more =
            if *differing > 1 { format!(", the first of {differing} elements that differ") } else { String::new() };
        format!("gives {element} = {value}, and {other_value} {against}{more}")
    }
}
