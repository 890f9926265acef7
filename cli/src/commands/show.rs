//! `ocldbg show`

mod address;
mod args;
mod cfg;
mod passes;
mod registers;
mod request;
mod stage;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use args::Format;
use args::Shown;
pub use args::{Args, stage_parser};
use comgr_capture::Build;
use request::{Request, find_line};

use crate::listing::{Input, View};
use crate::outcome::Outcome;
use crate::output::shell_word;

/// How many kernels an error offers to choose from.
const MAX_CHOICES: usize = 60;

/// The kernel that `wanted` is the name of, or else a part of the name of.
pub fn choose_kernel<'a>(builds: &[&'a Build], wanted: &str) -> Result<&'a str> {
    let all: BTreeSet<_> = builds.iter().flat_map(|build| &build.kernels).map(String::as_str).collect();
    let fitting: Vec<_> = all.iter().copied().filter(|name| name.contains(wanted)).collect();
    let list = |names: &[&str]| {
        let more = names
            .get(MAX_CHOICES + 1..)
            .map(|rest| format!("\n  and {} more, which `ocldbg stages` lists", rest.len() + 1));
        names
            .iter()
            .take(MAX_CHOICES)
            .map(|name| format!("\n  -k {}", shell_word(name)))
            .chain(more)
            .collect::<String>()
    };
    match (all.get(wanted), &fitting[..]) {
        (Some(name), _) | (_, [name]) => Ok(name),
        _ if all.is_empty() => {
            bail!("there is no kernel {wanted}, nor any other; `ocldbg stages` says how the build ended")
        }
        (_, []) => bail!("there is no kernel {wanted}; choose one of:{}", list(&Vec::from_iter(all))),
        _ => bail!("several kernels have {wanted} in their name; choose one of:{}", list(&fitting)),
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let is = |shown| args.shown == Some(shown);
    ensure!(args.format != Format::Dot || is(Shown::Cfg), "--format dot is only for `show cfg`");
    ensure!(args.pass.is_none() || is(Shown::Passes), "--pass is only for `show passes`");
    ensure!(
        args.stage.is_none() || is(Shown::Cfg) || is(Shown::Registers),
        "--stage is only for `show cfg` and `show registers`"
    );

    let capture = Input::open(&args.dir, args.selection.device.as_deref(), args.kernel.as_deref())?;
    let mut builds = args.selection.all(&capture)?;
    let kernel = args.kernel.as_deref().map(|wanted| choose_kernel(&builds, wanted)).transpose()?;
    if let Some((file, _)) = args.line.as_ref().filter(|_| kernel.is_none()) {
        builds.retain(|build| !View::new(&capture, build).sources.named(file).is_empty());
    }
    let build = if let [build] = builds[..] { build } else { args.selection.one(&capture, kernel)? };
    let view = &View::new(&capture, build);
    let place = args.line.as_ref().map(|(file, line)| find_line(view, file, *line)).transpose()?;
    let request = Request { args, view, kernel, place };
    match (args.shown, args.addresses.is_empty()) {
        (Some(Shown::Stage(stage)), true) => stage::show(&request, stage),
        (Some(Shown::Stage(stage)), false) => address::show(&request, stage),
        (None, _) => address::show(&request, view.final_stage()),
        (_, false) => bail!("--address goes with a stage, as in `ocldbg show binary --address 0x1a40`"),
        (Some(Shown::Registers), _) => registers::show(&request),
        (Some(Shown::Cfg), _) => cfg::show(&request),
        (Some(Shown::Passes), _) => passes::show(&request),
    }?;
    Ok(Outcome::Success)
}
