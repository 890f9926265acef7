//! `ocldbg devices`

use std::time::Duration;

use anyhow::bail;
use comgr_capture::{Builder, Device};
use serde_json::json;

use crate::args::Format;
use crate::interrupt;
use crate::outcome::Outcome;
use crate::output::{self, FAINT, STRONG, clean};

/// List the devices that kernels can be built for
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ocldbg devices --all")]
pub struct Args {
    /// Also list offline targets with their features, such as gfx90a:xnack-
    #[arg(long)]
    all: bool,
    /// How to print the list; JSON always has every device
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// The devices of this machine, best first.
pub fn list() -> anyhow::Result<Vec<Device>> {
    Ok(Builder::start(false, &interrupt::wait_limit(Duration::from_secs(60))?)?.devices().to_vec())
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let devices = list()?;
    if devices.is_empty() {
        bail!("no OpenCL device was found; `ocldbg doctor` says why");
    }
    if args.format == Format::Json {
        output::json(&json!({ "format": 1, "devices": devices }))?;
        return Ok(Outcome::Success);
    }

    let default = Device::preferred(&devices, |_| true).ok();
    let row = |device: &Device| {
        let (name, kind) = match (device.offline, device.gpu) {
            (true, _) => (device.products().join(", "), "offline: builds, but cannot run"),
            (false, gpu) => (device.name.clone(), if gpu { "GPU" } else { "CPU" }),
        };
        let kind = device.emulator.as_ref().map_or(kind.into(), |name| format!("{kind}, emulated by {name}"));
        let kind = if Some(device) == default { format!("{kind}, the default") } else { kind };
        let id = format!("{STRONG}{}{STRONG:#}", clean(&device.id));
        vec![device.index.to_string(), id, device.runtime.clone(), kind, clean(&name).into_owned()]
    };
    let header = ["#", "DEVICE", "RUNTIME", "KIND", "NAME"].map(|title| format!("{FAINT}{title}{FAINT:#}")).to_vec();
    let shown = devices.iter().filter(|device| args.all || !device.offline || !device.id.contains(':'));
    output::print(&output::table(&std::iter::once(header).chain(shown.map(row)).collect::<Vec<_>>()))?;
    Ok(Outcome::Success)
}
