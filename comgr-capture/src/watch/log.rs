//! Turns the injected library's log of launches into the capture's list of them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

use ocldbg_inject::protocol::{Logged, Value};
use ocldbg_inject::wire;
use serde_json::Value as Json;

use super::kernels::Kernels;
use super::times::{Timed, Work};
use crate::capture::paths::LIST_FILE;
use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::launch::list::{Launches, ListedArgument};
use crate::types::datatype::DataType;
use crate::types::signature::Parameter;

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

pub(super) fn write_list(log: &Path, kernels: &Kernels, times: &[Timed], staging: &Path) -> Result<()> {
    let mut seconds = HashMap::new();
    for timed in times {
        if let Work::Launch { kernel, number } = &timed.work {
            seconds.insert((kernel.as_str(), *number), timed.duration.as_secs_f64());
        }
    }
    let (mut log, path) =
        (BufReader::new(File::open(log).context("read", log)?), folder::vacate(staging, &RelPath::confine(LIST_FILE))?);
    let logged = std::iter::from_fn(|| wire::read(&mut log).ok());
    let entries = logged.filter_map(|Logged { kernel, number, sizes, arguments }| {
        let launched = kernels.get(kernel)?;
        let (kernel, device) = (launched.name.clone(), launched.device.id.clone());
        let arguments = launched.parameters().iter().zip(&arguments).filter_map(argument).collect();
        Some(Launches {
            seconds: seconds.get(&(&*kernel, number)).copied(),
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
            while let Some(next) = entries.next_if(|next| launches.is_repeated_by(next)) {
                launches.take_in(&next);
            }
            serde_json::to_writer(&mut file, &launches)?;
            writeln!(file)?;
        }
        file.flush()
    };
    write().context("write", &path)
}
