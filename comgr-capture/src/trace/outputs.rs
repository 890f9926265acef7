//! The element of the outputs that is furthest from its reference.

use std::fmt;

use kernel_trace::{Kind, Trace, Value};

use super::report::{Divergence, TraceReport};
use super::request::TraceRequest;
use crate::error::Result;
use crate::replay::Replay;
use crate::replay::output::Output;
use crate::types::datatype::Field;

/// An element of a buffer, or a pixel of an image.
#[derive(Clone, Debug)]
pub(super) struct Element {
    pub name: String,
    pub index: usize,
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.name, self.index)
    }
}

/// One launch with probes.
pub(super) struct Run {
    pub trace: Trace,
    pub replay: Replay,
}

pub(super) struct Worst {
    pub element: Element,
    /// With the field, in a struct.
    pub name: String,
    /// In the reference, and in the output.
    pub values: [String; 2],
}

/// Compares the first side's outputs with the second's, or with what is expected.
pub(super) fn worst(runs: &mut [Run], request: &TraceRequest) -> Result<Option<Worst>> {
    match runs {
        [first, second] => {
            first.replay.outputs.iter_mut().for_each(|output| output.expect_same_as(&second.replay.outputs));
            furthest(first.replay.outputs.iter(), request)
        }
        _ => {
            let outputs = &mut runs[0].replay.outputs;
            Output::expect_all(outputs, &request.expected)?;
            furthest(
                outputs.iter().filter(|output| request.expected.iter().any(|(name, _)| name == output.name())),
                request,
            )
        }
    }
}

pub(super) fn furthest<'a>(outputs: impl Iterator<Item = &'a Output>, request: &TraceRequest) -> Result<Option<Worst>> {
    let mut found = None::<(f64, Worst)>;
    for output in outputs {
        let Some(comparison) = output.compare_within(request.tolerance)? else { continue };
        let Some(difference) = comparison.worst.into_iter().next() else { continue };
        let values = [difference.recorded, difference.replayed];
        let is_finite = values.iter().all(|value| !value.contains("NaN") && !value.contains("inf"));
        let error = comparison.largest_absolute.filter(|_| is_finite).unwrap_or(f64::INFINITY);
        if found.as_ref().is_none_or(|(largest, _)| error > *largest) {
            let element = Element { name: output.name().into(), index: output.own_index(difference.index) };
            let name =
                difference.field.map_or(element.to_string(), |field| format!("{element}{}", Field::accessor(&field)));
            found = Some((error, Worst { element, name, values }));
        }
    }
    Ok(found.map(|(_, worst)| worst))
}

impl Worst {
    /// Places it at the traced work-item's last store to it.
    pub fn divergence(self, report: &TraceReport) -> Divergence {
        let writer = report.writers.iter().rfind(|writer| writer.work_item == report.work_item);
        let store = |side: usize| {
            let (writer, events) = (writer?, &report.traces.get(side)?.events);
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
