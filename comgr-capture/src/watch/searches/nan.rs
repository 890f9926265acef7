//! A launch that writes a NaN or an infinity to a floating-point argument.

use std::time::Duration;

use kernel_trace::codes::NOT_FINITE;
use kernel_trace::finding::{Code, Facts, Finding, LaunchId};
use ocldbg_inject::protocol::{Gap, Value};
use ocldbg_inject::searches::nan::{Floats, NotFinite};
use ocldbg_inject::wire::{decode, encode};
use serde::Serialize;

use super::method::{Examined, Method, Orders, Seen};
use crate::types::datatype::{DataType, Field};
use crate::types::element::{Class, Scalar};
use crate::types::signature::{Parameter, ParameterKind};
use crate::watch::kernels::Kernel;
use crate::watch::recordings;

pub(super) const METHOD: &dyn Method = &Nan;

static CODE: Code = Code::error(
    "nan",
    "A launch of a program writes a NaN or an infinity",
    "An element of a floating-point argument is not finite after the launch, and had another value before it. The \
     kernel has either made that value, or passed on a NaN from its inputs. An infinity that it has not made out of finite \
     values, such as a constant or a copy, is no finding.",
    "give the recording to `ocldbg trace --nan`, which names the operation and its operands",
);

struct Nan;

impl Method for Nan {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&CODE]
    }

    fn needs_the_end(&self) -> bool {
        true
    }

    fn trace_flags(&self) -> &'static str {
        " --nan"
    }

    fn orders(&self, kernel: &Kernel, _: Duration) -> Orders {
        let mut gaps = Vec::from_iter(kernel.signature().err().map(Gap::from));
        let floats: Vec<_> = kernel.parameters().iter().map(|parameter| floats(parameter, &mut gaps)).collect();
        Orders { bytes: encode(&floats), gaps }
    }

    fn examine(&self, seen: &Seen<'_>) -> Option<Examined> {
        let (found, recording) = (decode::<NotFinite>(seen.evidence)?, seen.recording?);
        let checked = (seen.check)(vec![&NOT_FINITE]);
        let made = checked.iter().flat_map(|it| &it.findings).find(|finding| finding.code == &NOT_FINITE);
        // After another fault, the run with probes has other values than the program's.
        let is_passed_on = checked.as_ref().is_some_and(|it| it.findings.is_empty() && it.not_checked.is_empty());
        if is_passed_on && (!found.is_nan || seen.has_spoilt_input) {
            return Some(Examined { spoils: seen.has_spoilt_input, ..Examined::default() });
        }
        let parameter = seen.kernel?.parameters().get(found.argument)?;
        let Value::Memory(Some(part)) = recording.arguments.get(found.argument)? else { return None };
        let image = recording.image(part).and_then(recordings::image);
        let datatype = image.map_or(parameter.datatype(), |image| DataType::Element(image.pixel()));
        let (index, offset) = (found.offset / datatype.size(), found.offset % datatype.size());
        let field = datatype.fields().into_iter().rfind(|field| field.offset <= offset)?;
        let lane =
            (field.element.lanes > 1).then(|| format!("s{:x}", (offset - field.offset) / field.element.scalar.size));
        let member = [field.name].into_iter().chain(lane).map(|part| Field::accessor(&part)).collect();
        let value = Scalar::find(Class::Float, found.value.len())?.format(&found.value);
        let argument = parameter.name.clone();
        let finding = Finding::new(&CODE, Written { value, argument, index, member, elements: found.count });
        let site = made.map(|made| made.site.clone()).unwrap_or_default();
        Some(Examined { spoils: true, ..Finding { site, ..finding }.into() })
    }
}

fn floats(parameter: &Parameter, gaps: &mut Vec<Gap>) -> Floats {
    match parameter.kind {
        _ if parameter.is_const => Floats::None,
        ParameterKind::Image => Floats::OfImage,
        ParameterKind::Buffer | ParameterKind::Pipe => {
            let floats = parameter.floats();
            let gap =
                |why| Gap::new(format!("{} may hold floats that were not looked at, as {why}", parameter.name), "");
            gaps.extend(floats.unknown.map(gap));
            if floats.places.is_empty() {
                Floats::None
            } else {
                Floats::InElements(parameter.datatype().size(), floats.places)
            }
        }
        _ => Floats::None,
    }
}

#[derive(Debug, Serialize)]
struct Written {
    value: String,
    argument: String,
    index: usize,
    /// Such as `.velocity.s2`.
    member: String,
    /// How many of the argument's floats the launch has made so.
    elements: usize,
}

impl Facts for Written {
    fn message(&self) -> String {
        let Self { value, argument, index, member, elements } = self;
        let more = if *elements > 1 { format!(", the first of {elements} that are not finite") } else { String::new() };
        format!("writes {value} to {argument}[{index}]{member}{more}")
    }

    fn message_in(&self, launch: &LaunchId) -> String {
        format!("{launch} {}", self.message())
    }
}
