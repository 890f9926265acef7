//! One module for each command.

mod check;
mod completions;
mod debug;
mod devices;
mod diff;
mod doctor;
mod env;
mod explain;
mod export;
mod launches;
mod prepare;
mod profile;
mod replay;
mod report;
mod run;
mod show;
mod stages;
pub mod trace;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::outcome::Outcome;

/// Finds out why an OpenCL kernel is wrong or slow, and makes it debuggable
#[derive(Parser)]
#[command(
    name = "ocldbg",
    version,
    max_term_width = 110,
    after_help = "\
Start from what you see:
  Wrong results                        ocldbg run --find all -- ./app
  Results that change from run to run  ocldbg run --find race,uninitialised,order -- ./app
  Right on one device, wrong on this   ocldbg run --find differs -- ./app
  A crash or a hang                    ocldbg run --find bounds,crash,hang -- ./app
  NaN                                  ocldbg run --find nan -- ./app
  A slow kernel                        ocldbg profile -- ./app
  A debugger with no source            ocldbg debug -- ./app

Exit status: 0 done or passed, 1 your code or binary failed, 2 the job could not be done."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Declares the commands, in the groups of `--help`. Each module has `Args`, which documents it, and `run`.
macro_rules! commands {
    ($($heading:literal { $($variant:ident => $module:ident,)* })*) => {
        #[derive(Subcommand)]
        enum Command {
            $($($variant(Box<$module::Args>),)*)*
        }

        const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),*])),*];

        impl Cli {
            pub fn run(self) -> anyhow::Result<Outcome> {
                match self.command {
                    $($(Command::$variant(args) => $module::run(&args),)*)*
                }
            }
        }
    };
}

commands! {
    "Wrong or changing results, NaN, a crash or a hang" {
        Run => run,
        Trace => trace,
        Launches => launches,
        Explain => explain,
    }
    "Right on one device, wrong on another" {
        Replay => replay,
        Export => export,
    }
    "A slow kernel" {
        Profile => profile,
        Stages => stages,
        Show => show,
        Diff => diff,
        Report => report,
    }
    "A debugger with no source" {
        Debug => debug,
        Prepare => prepare,
        Check => check,
        Env => env,
    }
    "Setting up" {
        Devices => devices,
        Doctor => doctor,
        Completions => completions,
    }
}

impl Cli {
    /// As `parse`, with the commands of `--help` in groups, which clap cannot list by itself.
    pub fn from_command_line() -> Self {
        let command = Self::command();
        let (heading, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
        let row = |name: &&str| {
            let about = command.find_subcommand(name).and_then(clap::Command::get_about).map(ToString::to_string);
            format!("  {literal}{name:12}{literal:#} {}\n", about.unwrap_or_default())
        };
        let group = |(title, names): &(&str, &[&str])| {
            format!("{heading}{title}:{heading:#}\n{}\n", String::from_iter(names.iter().map(row)))
        };
        let groups = String::from_iter(GROUPS.iter().map(group));
        let template = format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
        );
        Self::from_arg_matches(&command.help_template(template).get_matches()).unwrap_or_else(|error| error.exit())
    }
}

#[cfg(test)]
mod reference;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains(&format!("ocldbg {}", command.get_name())), "{} has no example", command.get_name());
        }
    }
}
