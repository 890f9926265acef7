//! How a value lies in an event's words.

use crate::probe::{Context, Form, Held, Number, Regions, Type, Value, Words, bits, lanes, offset_of};

/// The most numbers that are recorded of one struct or array.
const MAX_NUMBERS: usize = 64;

pub(super) enum Shape {
    /// One word for each lane.
    Number(Number),
    /// Whether a condition holds.
    Truth,
    /// The tag of its region, and its offset there.
    Pointer,
    List(Vec<Shape>),
    Struct(Vec<(String, Shape)>),
}

impl Shape {
    /// Appends the expressions for a value's words. `None` for a value that has none, such as an image.
    pub fn of(cx: &mut Context<'_>, at: usize, value: Held<'_>, words: &mut Vec<String>) -> Option<Self> {
        Self::within(cx, at, value, words, &mut { MAX_NUMBERS })
    }

    fn within(
        cx: &mut Context<'_>,
        at: usize,
        value: Held<'_>,
        words: &mut Vec<String>,
        room: &mut usize,
    ) -> Option<Self> {
        let Held { text, of, region } = value;
        if *room == 0 {
            cx.gap(at, format!("only the first {MAX_NUMBERS} numbers of a struct or an array are recorded"));
            return None;
        }
        let mut part =
            |cx: &mut Context<'_>, text: String, of: &Type| Self::within(cx, at, Held::new(&text, of), words, room);
        match &of.form {
            &Form::Number(number) => {
                words.extend(lanes(text, number).iter().map(|lane| bits(lane, number)));
                *room = room.saturating_sub(number.lanes);
                Some(Self::Number(number))
            }
            Form::Pointer(pointee) => {
                let region = region.map_or_else(|| cx.look_up(text, of), Into::into);
                words.extend([format!("{region}.tag"), offset_of(text, &region, pointee.space)]);
                *room -= 1;
                Some(Self::Pointer)
            }
            Form::Array(element, Some(length)) => {
                let items = (0..*length).map_while(|index| part(cx, format!("{text}[{index}]"), element));
                Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty()).map(Self::List)
            }
            &Form::Record(id) => {
                let mut fields = Vec::new();
                for (name, of) in cx.types.fields(id)?.iter() {
                    // The fields of a member with no name are reached as the record's own.
                    match part(cx, if name.is_empty() { text.into() } else { format!("{text}.{name}") }, of) {
                        Some(Self::Struct(inner)) if name.is_empty() => fields.extend(inner),
                        shape => fields.extend(shape.map(|shape| (name.clone(), shape))),
                    }
                }
                Some(Self::Struct(fields))
            }
            _ => None,
        }
    }

    pub fn read(&self, words: &mut Words<'_>, regions: &Regions) -> Option<Value> {
        Some(match self {
            &Self::Number(number @ Number { lanes: 1, .. }) => Value::scalar(number, words.next()?),
            &Self::Number(number) => Value::Vector(
                (0..number.lanes).map(|_| Some(Value::scalar(number, words.next()?))).collect::<Option<_>>()?,
            ),
            Self::Truth => Value::Truth(words.next()? != 0),
            Self::Pointer => {
                let [tag, offset] = words.array()?;
                regions.pointer(tag, offset).map_or(Value::Address(offset), Value::Pointer)
            }
            Self::List(items) => {
                Value::Array(items.iter().map(|item| item.read(words, regions)).collect::<Option<_>>()?)
            }
            Self::Struct(fields) => {
                let field = |(name, shape): &(String, Self)| Some((name.clone(), shape.read(words, regions)?));
                Value::Struct(fields.iter().map(field).collect::<Option<_>>()?)
            }
        })
    }
}
