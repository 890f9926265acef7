//! What all work-items read and wrote of each buffer, for a person.

use comgr_capture::trace::{BufferUse, Elements};

use crate::output::{self, STRONG, WARNING, clean, count};

/// The most ranges that are named of one kind.
const NAMED: usize = 3;

fn ranges(elements: &Elements, length: u64) -> String {
    let range = |&[start, end]: &[u64; 2]| if end == start + 1 { start.to_string() } else { format!("{start}..{end}") };
    let named = elements.ranges.iter().take(NAMED).map(range).collect::<Vec<_>>().join(", ");
    match elements.ranges.len() {
        _ if elements.count == length => "all".into(),
        ..=NAMED => named,
        _ => format!("{named}, ... ({} in all)", elements.count),
    }
}

fn row(buffer: &BufferUse) -> Vec<String> {
    let kinds = [("read", &buffer.read), ("written", &buffer.written), ("never touched", &buffer.untouched)];
    let used = kinds.into_iter().filter(|(_, elements)| elements.count > 0);
    let mut said: Vec<_> =
        used.map(|(verb, elements)| format!("{verb}: {}", ranges(elements, buffer.length))).collect();
    said.last_mut()
        .filter(|_| buffer.untouched.count > 0)
        .into_iter()
        .for_each(|it| *it = format!("{WARNING}{it}{WARNING:#}"));
    said.extend((buffer.step > 1).then(|| format!("counted in steps of {}", buffer.step)));
    vec![format!("  {}", clean(&buffer.name)), count(buffer.length as usize, "element"), said.join("; ")]
}

/// `is_whole` says whether all of the kernel was followed.
pub(super) fn render(buffers: &[BufferUse], is_whole: bool) -> String {
    if buffers.is_empty() {
        return String::new();
    }
    let but = if is_whole { "" } else { ", as far as they were followed" };
    format!(
        "\n{STRONG}Buffers, in all work-items{but}{STRONG:#}\n{}",
        output::table(&Vec::from_iter(buffers.iter().map(row)))
    )
}
