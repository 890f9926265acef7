//! A program's commands and builds in the Trace Event Format, which Perfetto opens.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use comgr_capture::{Timed, Work};
use serde_json::json;

/// How the file starts.
pub(super) const START: &str = r#"{"generator":"ocldbg","traceEvents":["#;

/// The rows of one queue, or of one process's builds. What overlaps cannot share a row.
struct Track {
    name: String,
    /// Each with its id, and the end of its last slice.
    rows: Vec<(usize, Duration)>,
}

/// `all` is in the order of its starts.
pub(super) fn write(all: &[Timed], out: &mut impl Write) -> io::Result<()> {
    let (mut out, mut separator) = (io::BufWriter::new(out), START);
    let mut put = |event| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
    put(
        json!({ "ph": "M", "name": "process_name", "pid": all.first().map_or(0, |first| first.process), "args": { "name": "OpenCL" } }),
    )?;
    let (mut tracks, mut queues, mut rows) = (HashMap::new(), 0, 0);
    for Timed { work, process, queue, start, duration } in all {
        let track = tracks.entry((process, queue)).or_insert_with(|| {
            queues += usize::from(queue.is_some());
            Track { name: queue.map_or("Builds".into(), |_| format!("Queue {queues}")), rows: Vec::new() }
        });
        let free = track.rows.iter().position(|(_, end)| end <= start).unwrap_or(track.rows.len());
        if free == track.rows.len() {
            rows += 1;
            track.rows.push((rows, Duration::ZERO));
            put(
                json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": rows, "args": { "name": track.name } }),
            )?;
        }
        track.rows[free].1 = *start + *duration;
        let (category, name, details) = match work {
            Work::Launch { kernel, number } => ("kernel", kernel, json!({ "launch": number })),
            Work::Transfer { function, bytes } => ("transfer", function, json!({ "bytes": bytes })),
            Work::Build { function, kernels } => ("build", function, json!({ "kernels": kernels.join(", ") })),
        };
        let [start, duration] = [start, duration].map(|time| time.as_nanos() as f64 / 1e3);
        let row = track.rows[free].0;
        put(
            json!({ "ph": "X", "cat": category, "name": name, "pid": process, "tid": row, "ts": start, "dur": duration, "args": details }),
        )?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}
