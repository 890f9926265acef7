//! The element of the outputs that is furthest from its reference.

use kernel_trace::{Kind, Value};
use serde::Serialize;

use super::subject::{Element, Run};
use super::{Answer, Question};
use crate::data::error::Result;
use crate::drivers::replay::output::Output;

/// A disagreement between two sides, or between an output and what was expected of it.
#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    /// There is no place for an output that the traced work-item does not write.
    pub file: Option<String>,
    /// See `file`.
    pub line: Option<usize>,
    /// What differs.
    pub name: String,
    /// Its value on the first side, and on the second or as expected. `None` where a side has no such event.
    pub values: [Option<Value>; 2],
    /// Its place among each side's events.
    #[serde(skip)]
    pub events: [Option<usize>; 2],
}

impl From<kernel_trace::Divergence> for Divergence {
    fn from(kernel_trace::Divergence { file, line, name, values, events }: kernel_trace::Divergence) -> Self {
        Self { file: Some(file), line: Some(line), name, values, events: events.map(Some) }
    }
}

pub(super) struct Worst {
    pub element: Element,
    /// With the field, in a struct.
    pub name: String,
    /// In the reference, and in the output.
    pub values: [String; 2],
}

/// Compares the first side's outputs with the second's, or with what is expected.
pub(super) fn worst(runs: &mut [Run], question: &Question) -> Result<Option<Worst>> {
    match runs {
        [first, second] => {
            first.replay.outputs.iter_mut().for_each(|output| output.expect_same_as(&second.replay.outputs));
            furthest(first.replay.outputs.iter(), question)
        }
        _ => {
            let outputs = &mut runs[0].replay.outputs;
            Output::expect_all(outputs, &question.expected)?;
            furthest(
                outputs.iter().filter(|output| question.expected.iter().any(|(name, _)| name == output.name())),
                question,
            )
        }
    }
}

pub(super) fn furthest<'a>(outputs: impl Iterator<Item = &'a Output>, question: &Question) -> Result<Option<Worst>> {
    let mut found = None::<(f64, Worst)>;
    for output in outputs {
        let Some(comparison) = output.compare_within(question.tolerance)? else { continue };
        let Some(difference) = comparison.worst.into_iter().next() else { continue };
        let values = [difference.recorded, difference.replayed];
        let is_finite = values.iter().all(|value| !value.contains("NaN") && !value.contains("inf"));
        let error = comparison.largest_absolute.filter(|_| is_finite).unwrap_or(f64::INFINITY);
        if found.as_ref().is_none_or(|(largest, _)| error > *largest) {
            let element = Element { name: output.name().into(), index: output.own_index(difference.index) };
            let name = difference
                .field
                .map_or(element.to_string(), |field| format!("{element}.{}", field.trim_start_matches('.')));
            found = Some((error, Worst { element, name, values }));
        }
    }
    Ok(found.map(|(_, worst)| worst))
}

impl Worst {
    /// Places it at the traced work-item's last store to it.
    pub fn divergence(self, answer: &Answer) -> Divergence {
        let writer = answer.writers.iter().rfind(|writer| writer.work_item == answer.work_item);
        let store = |side: usize| {
            let (writer, events) = (writer?, &answer.traces.get(side)?.events);
            let is_store = |index: &usize| {
                let event = &events[*index];
                matches!(event.kind, Kind::Store | Kind::Atomic)
                    && (&event.file, event.line) == (&writer.file, writer.line)
            };
            let is_named = |index: &usize| {
                events[*index].element.as_ref().unwrap_or(&events[*index].name).starts_with(&self.element.to_string())
            };
            let mut stores = (0..events.len()).rev().filter(is_store);
            stores.clone().find(is_named).or(stores.next())
        };
        let events = [store(0), store(1)];
        let [reference, actual] = self.values.map(|text| Some(Value::parse(&text)));
        let (file, line) = writer.map(|writer| (writer.file.clone(), writer.line)).unzip();
        Divergence { file, line, name: self.name, values: [actual, reference], events }
    }
}
