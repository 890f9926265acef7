//! What changed most: the kernels by their cost, and the source lines by their instructions.

use std::cmp::Reverse;

use super::changes::Cost;
use super::changes::{Comparison, KernelChange, State};
use crate::findings::names;
use crate::listing::render::{self, PLACE, SOURCE};
use crate::output::{self, BAD, FAINT, GOOD, STRONG, clean};

/// How many kernels, and how many source lines, lead the text.
const KERNELS: usize = 20;
const LINES: usize = 10;

/// The kernels that are not the same, with the greatest change first.
pub fn kernels(builds: &[Comparison]) -> Vec<(&Comparison, &KernelChange)> {
    let all = builds.iter().flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)));
    let mut changed: Vec<_> = all.filter(|(_, kernel)| kernel.state != State::Same).collect();
    changed.sort_by_key(|(_, kernel)| Reverse(kernel.cost.change()));
    changed
}

fn cell(figure: Option<[u64; 2]>, more_is_better: bool) -> String {
    match figure {
        None => "-".into(),
        Some([a, b]) if a == b => format!("{FAINT}{a}{FAINT:#}"),
        Some([a, b]) => {
            let style = if (b > a) == more_is_better { GOOD } else { BAD };
            format!("{a} -> {b} {style}({:+}){style:#}", i128::from(b) - i128::from(a))
        }
    }
}

/// A table of at most `limit` rows, the last cell of which names the build. It is left out if there is only one.
fn table(mut rows: Vec<Vec<String>>, limit: usize, builds: &[Comparison]) -> String {
    let more = rows.len().saturating_sub(1 + limit);
    rows.truncate(1 + limit);
    rows.iter_mut().filter(|_| builds.len() == 1).for_each(|row| _ = row.pop());
    match more {
        _ if rows.len() == 1 => String::new(),
        0 => output::table(&rows) + "\n",
        _ => format!("{}{FAINT}and {more} more{FAINT:#}\n\n", output::table(&rows)),
    }
}

pub fn text(builds: &[Comparison]) -> String {
    let mut costs = vec![render::header(["Kernel", "Occupancy", "Spills", "Instructions", "In"])];
    for (build, kernel) in kernels(builds).into_iter().filter(|(_, kernel)| kernel.cost.change() != [0; 3]) {
        let name = format!("{STRONG}{}{STRONG:#}", clean(&names::short(&kernel.name)));
        let Cost { occupancy, spills, instructions } = kernel.cost;
        costs.push(vec![
            name,
            cell(occupancy, true),
            cell(spills, false),
            cell(instructions, false),
            clean(&build.b).into(),
        ]);
    }
    let mut grown: Vec<_> = builds.iter().flat_map(|build| build.grown.iter().map(move |line| (build, line))).collect();
    grown.sort_by_key(|(_, line)| Reverse(line.b - line.a));
    let mut lines = vec![render::header(["Line that grew", "Instructions", "Text", "In"])];
    for (build, line) in grown {
        let text: String = line.text.chars().take(70).collect();
        lines.push(vec![
            format!("{PLACE}{}:{}{PLACE:#}", clean(&line.file), line.line),
            cell(Some([line.a as u64, line.b as u64]), false),
            if text.is_empty() { "-".into() } else { format!("{SOURCE}{}{SOURCE:#}", render::code(&text)) },
            clean(&build.b).into(),
        ]);
    }
    table(costs, KERNELS, builds) + &table(lines, LINES, builds)
}
