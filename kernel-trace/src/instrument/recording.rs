//! The code that records an event.

use std::ops::Range;
use std::path::Path;

use super::rewriter::{Rewriter, STATE};
use crate::front::types::{Form, Number, Type};
use crate::sites::{Kind, Name, Recording, Role, Shape};

/// The most numbers that are recorded of one struct or array.
const MAX_NUMBERS: usize = 64;

/// The parameter of a function that holds its call's site, or 0 if that call is not recorded.
pub(super) const CALL: &str = "__ocldbg_call";

/// An event that is about to become code.
pub(super) struct Event {
    pub at: usize,
    pub kind: Kind,
    pub name: Name,
    /// The expressions that give the name's words.
    pub words: Vec<String>,
    pub extent: Option<Range<usize>>,
}

impl Event {
    pub fn new(at: usize, kind: Kind, name: impl Into<String>) -> Self {
        Self { at, kind, name: Name::of(name), words: Vec::new(), extent: None }
    }
}

/// A value that can be read again without any effect.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub text: &'a str,
    pub of: &'a Type,
    /// Its region, if it is a pointer and that is known.
    pub region: Option<&'a str>,
}

/// The lanes of a vector, or a scalar itself.
pub(super) fn lanes(text: &str, number: Number) -> Vec<String> {
    if number.lanes == 1 {
        vec![text.into()]
    } else {
        (0..number.lanes).map(|lane| format!("{text}.s{lane:x}")).collect()
    }
}

/// An integer with the bits of one lane.
pub(super) fn bits(lane: &str, number: Number) -> String {
    match number.bits {
        _ if !number.is_float() => lane.into(),
        16 => format!("__builtin_astype({lane}, ushort)"),
        32 => format!("__builtin_astype({lane}, uint)"),
        _ => format!("__builtin_astype({lane}, ulong)"),
    }
}

/// The statements that append words to the events.
pub(super) fn put(words: &[String]) -> String {
    let call = |some: &[String]| {
        format!("__ocldbg_put({STATE}->buffer, {}, {}{}); ", some.len(), some.join(", "), ", 0".repeat(4 - some.len()))
    };
    words.chunks(4).map(call).collect()
}

impl Rewriter<'_, '_> {
    /// The condition under which an event of this place is recorded.
    pub fn records(&self, at: usize) -> String {
        let ((file, line), options) = (self.text.place(at), self.program.options);
        let is_chosen = |(name, number): &(String, usize)| *number == line && Path::new(file).ends_with(name);
        match () {
            () if options.checks_only => "0".into(),
            () if options.lines.is_empty() || options.lines.iter().any(is_chosen) => format!("{STATE}->is_traced"),
            () => format!("{CALL} != 0"),
        }
    }

    /// Gives the number of an event's site.
    pub fn event_site(&mut self, event: Event, shape: Option<Shape>) -> usize {
        let extent = event.extent.map(|extent| self.origin + extent.start..self.origin + extent.end);
        self.site(event.at, Role::Event(Recording { kind: event.kind, name: event.name, shape, extent }))
    }

    /// A statement that records an event.
    pub fn record(&mut self, mut event: Event, value: Option<Held<'_>>) -> String {
        if self.program.options.checks_only {
            return String::new();
        }
        let (at, mut words) = (event.at, std::mem::take(&mut event.words));
        let shape = value.and_then(|value| self.shape(at, &value, &mut words, &mut { MAX_NUMBERS }));
        words.insert(0, self.event_site(event, shape).to_string());
        format!("if (__OCLDBG_RARELY({})) {{ {}}} ", self.records(at), put(&words))
    }

    /// Appends the expressions for a value's words. `None` for a value that has none, such as an image.
    fn shape(&mut self, at: usize, value: &Held<'_>, words: &mut Vec<String>, room: &mut usize) -> Option<Shape> {
        let Held { text, of, region } = *value;
        if *room == 0 {
            self.gap(at, format!("only the first {MAX_NUMBERS} numbers of a struct or an array are recorded"));
            return None;
        }
        let mut part = |this: &mut Self, text: String, of: &Type| {
            this.shape(at, &Held { text: &text, of, region: None }, words, room)
        };
        match &of.form {
            &Form::Number(number) => {
                words.extend(lanes(text, number).iter().map(|lane| bits(lane, number)));
                *room = room.saturating_sub(number.lanes);
                Some(Shape::Number(number))
            }
            Form::Pointer(_) => {
                let region = region.map_or_else(|| self.look_up(text, of), Into::into);
                words.extend([format!("{region}.tag"), format!("(ulong){text} - {region}.base")]);
                *room -= 1;
                Some(Shape::Pointer)
            }
            Form::Array(element, Some(length)) => {
                let items = (0..*length).map_while(|index| part(self, format!("{text}[{index}]"), element));
                Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty()).map(Shape::List)
            }
            &Form::Record(id) => {
                let mut fields = Vec::new();
                for (name, of) in self.types.fields(id)?.iter() {
                    // The fields of a member with no name are reached as the record's own.
                    match part(self, if name.is_empty() { text.into() } else { format!("{text}.{name}") }, of) {
                        Some(Shape::Struct(inner)) if name.is_empty() => fields.extend(inner),
                        shape => fields.extend(shape.map(|shape| (name.clone(), shape))),
                    }
                }
                Some(Shape::Struct(fields))
            }
            _ => None,
        }
    }
}
