//! The values of a finding. They stay typed until it is shown, so nothing is ever read back out of a message.

use std::fmt::Debug;

use serde::Serialize;
use serde_json::{Map, Value};

use super::origin::LaunchId;

/// What one kind of finding knows beside its place. The fields that it serialises become keys of the finding's JSON.
pub trait Facts: Values + Debug + Send + Sync {
    /// What happened, as a clause that starts in lower case.
    fn message(&self) -> String;

    /// What would cure this very fault, and what else to know of it, each as such a clause.
    fn help(&self) -> Vec<String> {
        Vec::new()
    }

    /// What tells it from another finding of its code at the same lines of the same kernel. It is the same in each launch.
    fn subject(&self) -> String {
        String::new()
    }

    /// The message, for one of a program's many launches.
    fn message_in(&self, launch: &LaunchId) -> String {
        format!("{launch}: {}", self.message())
    }
}

/// The part of `Serialize` that a trait object can have.
pub trait Values {
    /// The fields of a struct, or of an untagged enum's variant. Any other type has none.
    fn values(&self) -> Map<String, Value>;
}

impl<T: Serialize> Values for T {
    fn values(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => Map::new(),
        }
    }
}

/// The words of another tool, such as a sanitiser or a compiler, which gives us no values.
#[derive(Debug, Serialize)]
pub struct Quoted(pub String);

impl Facts for Quoted {
    fn message(&self) -> String {
        self.0.clone()
    }
}
