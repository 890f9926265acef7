//! `ocldbg launches`

use std::path::PathBuf;

use anyhow::Context;
use comgr_capture::{Capture, Launches};
use serde::Serialize;

use crate::args::{DEFAULT_CAPTURE, Dimensions, Format};
use crate::outcome::Outcome;
use crate::output::{self, STRONG, clean, count};

/// List the launches that `run --launches` has seen
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg run --launches -- ./app && ocldbg launches
  ocldbg launches -k blur_x --format json")]
pub struct Args {
    /// The capture folder
    #[arg(default_value = DEFAULT_CAPTURE, value_name = "DIR")]
    dir: PathBuf,
    /// Only the launches of this kernel
    #[arg(short, long, value_name = "KERNEL")]
    kernel: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The most launches in a round that is folded as a whole.
const MAX_ROUND: usize = 64;

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let missing =
        || format!("{} lists no launches; make the list with `ocldbg run --launches -- PROGRAM`", args.dir.display());
    let listed = Launches::of_capture(Capture::open(&args.dir)?.dir())?.with_context(missing)?;
    let mut all = Vec::<Launches>::new();
    for next in listed {
        match (next?, all.last_mut()) {
            (next, _) if args.kernel.as_ref().is_some_and(|kernel| *kernel != next.kernel) => {}
            (next, Some(last)) if last.is_repeated_by(&next) => last.take_in(&next),
            (next, _) => all.push(next),
        }
    }
    let launches = fold_rounds(&all);
    match args.format {
        Format::Json => {
            #[derive(Serialize)]
            struct List {
                format: u32,
                launches: Vec<Launches>,
            }
            output::json(&List { format: 1, launches })?;
        }
        Format::Text => {
            let total = launches.iter().fold(0usize, |total, some| total.saturating_add(some.count));
            let table = output::table(&launches.iter().map(row).collect::<Vec<_>>());
            output::print(&format!("{table}{}.\n", count(total, "launch").replace("launchs", "launches")))?;
        }
    }
    Ok(Outcome::Success)
}

/// Folds each loop that launches the same few kernels in the same way, round after round.
fn fold_rounds(mut rest: &[Launches]) -> Vec<Launches> {
    let mut folded = Vec::new();
    while !rest.is_empty() {
        let rounds = |length: usize| {
            let pairs = rest.chunks_exact(length).zip(rest.chunks_exact(length).skip(1));
            1 + pairs.take_while(|(round, next)| round.iter().zip(*next).all(|(a, b)| a.is_repeated_by(b))).count()
        };
        let lengths = 2..=MAX_ROUND.min(rest.len() / 2);
        let (length, rounds) =
            lengths.map(|length| (length, rounds(length))).find(|&(_, rounds)| rounds > 1).unwrap_or((1, 1));
        let (all, later) = rest.split_at(length * rounds);
        for (place, first) in all[..length].iter().enumerate() {
            let mut launches = first.clone();
            all[place..].iter().step_by(length).skip(1).for_each(|later| launches.take_in(later));
            folded.push(launches);
        }
        rest = later;
    }
    folded
}

fn row(launches: &Launches) -> Vec<String> {
    let Launches { kernel, first, count, global, local, offset, arguments, seconds, .. } = launches;
    let last = if *count > 1 { format!("-{}", first.saturating_add(count - 1)) } else { String::new() };
    let offset = offset.as_ref().filter(|offset| offset.iter().any(|&start| start > 0));
    let sizes = [("global", Some(global)), ("local", local.as_ref()), ("offset", offset)];
    let sizes: Vec<_> =
        sizes.into_iter().filter_map(|(name, sizes)| Some(format!("{name} {}", Dimensions(sizes?.clone())))).collect();
    let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let arguments: Vec<_> =
        arguments.iter().map(|argument| format!("{}={}", argument.name, text(&argument.value))).collect();
    vec![
        format!("{STRONG}{}:{first}{last}{STRONG:#}", clean(kernel)),
        seconds.map(output::duration).unwrap_or_default(),
        sizes.join(", "),
        clean(&arguments.join(" ")).into(),
    ]
}
