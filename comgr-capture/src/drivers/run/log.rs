//! Turns the injected library's log of launches into the capture's list of them.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use serde_json::Value as Json;

use super::protocol::{Logged, Value};
use super::subjects::Subjects;
use super::wire::{Wire, read_frame};
use crate::data::datatype::DataType;
use crate::data::error::{IoContext, Result};
use crate::data::folder::{self, RelPath};
use crate::data::launch::list::{LIST_FILE, Launches, ListedArgument};
use crate::data::signature::Parameter;

fn argument((parameter, value): (&Parameter, &Value)) -> Option<ListedArgument> {
    let text = match (value, parameter.datatype()) {
        (Value::Local(size), _) => format!("local:{size}"),
        (Value::Bytes(bytes), known @ (DataType::Element(_) | DataType::Struct { .. }))
            if known.size() == bytes.len() =>
        {
            known.format(bytes)
        }
        (Value::Bytes(bytes), _) => bytes.iter().fold("bytes:".into(), |text, byte| format!("{text}{byte:02x}")),
        _ => return None,
    };
    Some(ListedArgument { name: parameter.name.clone(), value: text.parse().map_or(Json::String(text), Json::Number) })
}

pub(super) fn write_list(log: &Path, subjects: &Subjects, staging: &Path) -> Result<()> {
    let (mut log, path) =
        (BufReader::new(File::open(log).context("read", log)?), folder::vacate(staging, &RelPath::confine(LIST_FILE))?);
    let logged = std::iter::from_fn(|| Logged::take(&mut &read_frame(&mut log).ok()?[..]));
    let entries = logged.filter_map(|Logged { subject, number, sizes, arguments }| {
        let subject = subjects.get(subject)?;
        let (kernel, device) = (subject.kernel.clone(), subject.device.id.clone());
        let arguments = subject.parameters().iter().zip(&arguments).filter_map(argument).collect();
        Some(Launches {
            kernel,
            first: number,
            count: 1,
            device,
            global: sizes.global,
            local: sizes.local,
            offset: sizes.offset,
            arguments,
        })
    });
    let write = || {
        let (mut file, mut entries) = (BufWriter::new(File::create(&path)?), entries.peekable());
        while let Some(mut launches) = entries.next() {
            while entries.next_if(|next| launches.is_repeated_by(next)).is_some() {
                launches.count += 1;
            }
            serde_json::to_writer(&mut file, &launches)?;
            writeln!(file)?;
        }
        file.flush()
    };
    write().context("write", &path)
}
