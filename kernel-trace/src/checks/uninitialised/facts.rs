//! What a finding says of an unset value.

use serde::Serialize;

use crate::finding::Facts;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Decision {
    Branch,
    Address,
    Output,
}

#[derive(Debug, Serialize)]
pub(super) struct Use {
    pub variable: String,
    pub element: String,
    /// The line of its declaration, unless it is a buffer.
    pub declared: Option<u64>,
    pub decides: Option<Decision>,
    /// The condition, or what is accessed.
    #[serde(skip)]
    pub subject: String,
}

impl Facts for Use {
    fn message(&self) -> String {
        let Self { element, declared, subject, .. } = self;
        let decided = match self.decides {
            Some(Decision::Branch) => format!("the condition {subject}"),
            Some(Decision::Address) => format!("the index in {}", subject.split('[').next().unwrap_or(subject)),
            Some(Decision::Output) => format!("the output {subject}"),
            None => "what the work-item does".into(),
        };
        match declared {
            Some(line) => {
                format!("{decided} depends on {element}, which has not been set since its declaration at line {line}")
            }
            None => format!("{decided} depends on {element}, which nothing has written since its buffer was made"),
        }
    }

    fn subject(&self) -> String {
        self.variable.clone()
    }
}
