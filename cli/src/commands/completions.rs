//! `ocldbg completions`

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::outcome::Outcome;
use crate::output;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ocldbg completions bash > ~/.local/share/bash-completion/completions/ocldbg")]
pub struct Args {
    /// The shell
    #[arg(required_unless_present = "man_pages")]
    shell: Option<Shell>,
    /// Write the manual pages into DIR, for a package
    #[arg(long, value_name = "DIR")]
    man_pages: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    if let Some(dir) = &args.man_pages {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot write the manual pages in {}", dir.display()))?;
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        for command in command.get_subcommands().chain([&command]) {
            let page = clap_mangen::Man::new(command.clone());
            comgr_capture::write_whole(&dir.join(page.get_filename()), |file| page.render(file))?;
        }
    }
    if let Some(shell) = args.shell {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "ocldbg", &mut script);
        output::print(&String::from_utf8(script)?)?;
    }
    Ok(Outcome::Success)
}
