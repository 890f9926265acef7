//! `ocldbg diff`

mod attributes;
mod builds;
mod changes;
mod code;
mod ranking;
mod text;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use changes::{Differences, STAGES};
use comgr_capture::{Build, Capture, Stage, Status};
use rayon::prelude::*;

use self::changes::{Comparison, Scope};
use super::show::{choose_kernel, stage_parser};
use crate::args::Format;
use crate::listing::{Input, View};
use crate::outcome::Outcome;
use crate::output;
use crate::pager::Pager;

/// Compare two captures or binaries: the kernels and lines that changed most, then all settings, figures and code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg diff before after
  ocldbg diff before after -k blur --stage ir
  ocldbg diff ocldbg-out ocldbg-out -d gfx942 -d gfx1030 --brief

Exit status: 0 no difference, 1 a difference, 2 they could not be compared.")]
pub struct Args {
    /// The first capture folder, or binary
    #[arg(value_name = "A")]
    a: PathBuf,
    /// The second
    #[arg(value_name = "B")]
    b: PathBuf,
    /// Only this kernel, or the one with this in its name
    #[arg(short, long)]
    kernel: Option<String>,
    /// The stage to compare [default: the last that both have]
    #[arg(long, value_parser = stage_parser(STAGES))]
    stage: Option<Stage>,
    /// Only this program; give it twice for one of A and another of B
    #[arg(long = "program", value_name = "NAME")]
    programs: Vec<String>,
    /// Only this device; give it twice for one of A and another of B
    #[arg(short, long = "device", value_name = "DEVICE")]
    devices: Vec<String>,
    /// Also show the changes in library code, and the instructions that only have other registers
    #[arg(short, long)]
    all: bool,
    /// Count the changed lines, and do not show them
    #[arg(long)]
    brief: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    pager: Pager,
}

pub fn run(args: &Args) -> Result<Outcome> {
    if args.programs.len() > 2 || args.devices.len() > 2 {
        bail!("give --program and -d once for both captures, or twice for one each");
    }
    let a = Input::open(&args.a, args.devices.first().map(|s| &**s), args.kernel.as_deref())?;
    let b = Input::open(&args.b, args.devices.last().map(|s| &**s), args.kernel.as_deref())?;
    let mut left = a.select(args.programs.first().map(|s| &**s), args.devices.first().map(|s| &**s))?;
    let mut right = b.select(args.programs.last().map(|s| &**s), args.devices.last().map(|s| &**s))?;
    let kernel =
        args.kernel.as_deref().map(|name| choose_kernel(&[&left[..], &right[..]].concat(), name)).transpose()?;
    for side in [&mut left, &mut right] {
        if side.len() > 1 {
            side.retain(|build| kernel.is_none_or(|kernel| build.kernels.iter().any(|name| name == kernel)));
        }
    }

    let pairs = pair(&mut left, &mut right);
    let caveats = crate::listing::facts::caveats(pairs.iter().flat_map(|&(a, b)| [a, b]));
    let scope = Scope { kernel, stage: args.stage, all: args.all, hunks: !args.brief };
    let compare = |(left, right)| Comparison::new(&View::new(&a, left), &View::new(&b, right), &scope);
    let builds = pairs.into_par_iter().map(compare).collect::<Result<Vec<_>>>()?;
    let titles =
        |capture: &Capture, builds: &[&Build]| builds.iter().map(|build| View::new(capture, build).title()).collect();
    let differs = !left.is_empty() || !right.is_empty() || builds.iter().any(Comparison::differs);
    if let Some(why) = builds.iter().find_map(|build| build.not_compared.as_ref()).filter(|_| !differs) {
        bail!("no difference was found, but {why}");
    }
    if !differs && (a.is_partial() || b.is_partial()) {
        bail!("no difference was found, but not all could be read");
    }
    let ranking = ranking::kernels(&builds).into_iter().map(
        |(build, kernel)| serde_json::json!({ "a": build.a, "b": build.b, "kernel": kernel.name, "cost": kernel.cost }),
    );
    let (only_in_a, only_in_b) = (titles(&a, &left), titles(&b, &right));
    let differences =
        Differences { format: 1, same: !differs, only_in_a, only_in_b, ranking: ranking.collect(), builds };
    match args.format {
        Format::Json => output::json(&differences)?,
        Format::Text => args.pager.print(&text::render(&differences, &args.a, &args.b))?,
    }
    caveats.iter().for_each(|caveat| note!("{caveat}"));
    Ok(Outcome::passed_if(!differs))
}

/// Takes out the builds that belong together: the only two there are, or else by program and device, then by device and a
/// kernel, then by program.
fn pair<'a, 'b>(left: &mut Vec<&'a Build>, right: &mut Vec<&'b Build>) -> Vec<(&'a Build, &'b Build)> {
    if let ([a], [b]) = (&left[..], &right[..]) {
        let pair = (*a, *b);
        (*left, *right) = (Vec::new(), Vec::new());
        return vec![pair];
    }
    let mut pairs = Vec::new();
    let shares_kernel = |a: &Build, b: &Build| {
        let kernels: HashSet<_> = a.kernels.iter().collect();
        b.kernels.iter().any(|kernel| kernels.contains(kernel))
    };
    // The objects of a binary have only such names as we gave them.
    let is_named =
        |a: &Build, b: &Build| a.program == b.program && (a.status != Status::NotRebuilt || shares_kernel(a, b));
    let belong_together = |round, a: &Build, b: &Build| match round {
        0 => a.device.id == b.device.id && is_named(a, b),
        1 => {
            a.device.id == b.device.id && [a, b].iter().any(|it| it.status == Status::NotRebuilt) && shares_kernel(a, b)
        }
        _ => a.program == b.program,
    };
    for round in 0..3 {
        left.retain(|a| {
            let found = right.iter().position(|b| belong_together(round, a, b));
            pairs.extend(found.map(|index| (*a, right.remove(index))));
            found.is_none()
        });
    }
    pairs
}
