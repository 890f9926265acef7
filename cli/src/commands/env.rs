//! `ocldbg env`

use comgr_capture::ManualSetup;
use serde_json::json;

use super::devices;
use crate::args::{Format, choose_device};
use crate::outcome::Outcome;
use crate::output;

/// Print the variables that give debug builds without ocldbg, quoted for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eval \"$(ocldbg env -d gfx942)\" && rocgdb ./app")]
pub struct Args {
    /// The device whose runtime is meant; a gfx target or a runtime's name need not be installed
    #[arg(short, long, value_name = "DEVICE")]
    device: Option<String>,
    /// Add debug information, but leave optimisation alone
    #[arg(long)]
    keep_opt: bool,
    /// How to print the variables
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let spec = args.device.as_deref();
    let setup = match spec.and_then(|spec| ManualSetup::for_name(spec, args.keep_opt)) {
        Some(setup) => setup,
        None => {
            let devices = devices::list()?;
            // A machine with only offline targets still has one runtime that is meant.
            let spec = spec.or(devices.first().filter(|device| device.offline).map(|device| device.id.as_str()));
            ManualSetup::for_device(&choose_device(&devices, spec, |_| true)?, args.keep_opt)
        }
    };
    if args.format == Format::Json {
        let ManualSetup { runtime, variables, options, .. } = setup;
        output::json(&json!({ "format": 1, "runtime": runtime, "variables": variables, "options": options }))?;
        return Ok(Outcome::Success);
    }
    for (name, value) in &setup.variables {
        outln!("export {name}={}", shlex::try_quote(value)?)?;
    }
    if let Some(options) = setup.options.filter(|options| !options.is_empty()) {
        outln!(
            "# {} has no variable for options: pass \"{options}\" to clBuildProgram, or use `ocldbg run`.",
            setup.runtime
        )?;
    }
    Ok(Outcome::Success)
}
