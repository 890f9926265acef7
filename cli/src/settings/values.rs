//! The kinds of value that the settings take in more than one spelling.

use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

/// A string, or a list of them. Each has its place in the file.
#[derive(Default)]
pub struct Words(pub Vec<Spanned<String>>);

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|word| word.get_ref().as_str())
    }
}

enum OneOrMany {
    One(String),
    Many(Vec<Spanned<String>>),
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Spanned::<OneOrMany>::deserialize(deserializer)?;
        Ok(Self(match (value.span(), value.into_inner()) {
            (span, OneOrMany::One(word)) => vec![Spanned::new(span, word)],
            (_, OneOrMany::Many(words)) => words,
        }))
    }
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = OneOrMany;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: Error>(self, word: &str) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(word.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<OneOrMany, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

/// Macros, each with its values, in the file's order.
#[derive(Default)]
pub struct Matrix(pub Vec<(Spanned<String>, Vec<MacroValue>)>);

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Table;
        impl<'de> Visitor<'de> for Table {
            type Value = Matrix;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table of macros, such as { TILE = [8, 16] }")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Matrix, A::Error> {
                std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(Matrix)
            }
        }
        deserializer.deserialize_map(Table)
    }
}

/// A value as the compiler is to see it.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct MacroValue(pub String);

impl TryFrom<toml::Value> for MacroValue {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        Ok(Self(match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            // 1.0 has to stay a floating-point number.
            toml::Value::Float(number) if number.is_finite() => format!("{number:?}"),
            toml::Value::Boolean(truth) => u8::from(truth).to_string(),
            _ => return Err("a macro's value is a string, a finite number, true or false"),
        }))
    }
}
