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
mod replay;
mod report;
mod run;
mod show;
mod stages;
pub mod trace;

use clap::{Parser, Subcommand};

use crate::outcome::Outcome;

/// Makes OpenCL kernels debuggable, proves that they are, and opens the debugger on them
#[derive(Parser)]
#[command(
    name = "ocldbg",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  ocldbg prepare vecadd.cl -d gfx942            build with DWARF, and keep every stage
  ocldbg debug vecadd.cl --arg a=iota           stop inside the kernel, with no host program
  ocldbg debug -b vecadd.cl:6 -- ./app          stop inside the kernel of your program
  ocldbg trace vecadd.cl --work-item 37         every value of one work-item, with no debugger
  ocldbg check build/                           fail unless every kernel has line tables

Exit status: 0 done or passed, 1 your code or binary failed, 2 the job could not be done."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Declares the commands, in the order of `--help`. Each module has `Args`, which documents it, and `run`.
macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Cli {
            pub fn run(self) -> anyhow::Result<Outcome> {
                match self.command {
                    $(Command::$variant(args) => $module::run(&args),)*
                }
            }
        }
    };
}

commands! {
    Prepare => prepare,
    Run => run,
    Check => check,
    Debug => debug,
    Trace => trace,
    Replay => replay,
    Export => export,
    Launches => launches,
    Stages => stages,
    Show => show,
    Diff => diff,
    Report => report,
    Devices => devices,
    Doctor => doctor,
    Env => env,
    Explain => explain,
    Completions => completions,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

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
