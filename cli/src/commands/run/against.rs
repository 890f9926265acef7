//! The flags of `--find differs`.

use anyhow::{Result, ensure};
use comgr_capture::{Against, Replayer, Search, WaitLimit};
use kernel_trace::finding::Finding;

use crate::args::{ROUNDING, ToleranceArgs, choose_device};
use crate::output::shell_word;

#[derive(clap::Args)]
#[command(next_help_heading = "Comparing", mut_arg("ulps", |arg| arg.help(ROUNDING)))]
pub struct AgainstArgs {
    /// With --find differs: run each launch on this device too
    #[arg(short, long, value_name = "DEVICE")]
    device: Option<String>,
    /// With --find differs: run each launch with these options added too [default: -cl-opt-disable]
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, conflicts_with = "device")]
    against: Option<String>,
    #[command(flatten)]
    within: ToleranceArgs,
}

impl AgainstArgs {
    pub fn resolve(&self, searches: &[Search], wait_limit: &WaitLimit) -> Result<Against> {
        let mut against = Against::default();
        (against.options, against.tolerance) = (self.against.clone(), self.within.given());
        let is_given = self.device.is_some() || against.options.is_some() || against.tolerance.is_some();
        ensure!(
            !is_given || searches.iter().any(|search| search.compares()),
            "-d, --against and the tolerances are for --find differs; the program chooses its own device"
        );
        if let Some(spec) = &self.device {
            let device = choose_device(Replayer::start(wait_limit)?.devices(), Some(spec), |_| true)?;
            ensure!(
                !device.offline,
                "{device} only builds kernels; choose a device that `ocldbg devices` lists as one that runs them"
            );
            against.device = Some(device);
        }
        Ok(against)
    }

    /// The flags, each after a space, that give another command the two sides of a finding.
    pub fn sides(&self, against: &Against, finding: &Finding) -> String {
        let own = finding.launch.as_ref().and_then(|launch| launch.device.as_deref()).unwrap_or_default();
        let sides = match &against.device {
            Some(other) => format!(" -d {} -d {}", shell_word(own), shell_word(&other.id)),
            None => format!(" --against={}", shell_word(against.added_options())),
        };
        sides + &self.within.flags()
    }
}
