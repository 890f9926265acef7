//! Fits a launch file to the user's changes, and to the device.

use super::Builder;
use crate::data::device::Device;
use crate::data::error::Result;
use crate::data::job::{Job, Program, Signatures};
use crate::data::launch::file::Launch;
use crate::data::launch::variation::Variation;
use crate::data::level::DebugLevel;
use crate::data::manifest::Status;
use crate::data::recipe::Text;
use crate::pipeline::compile::{Delivery, compile};
use crate::pipeline::standard;

impl Builder {
    /// The launch with these changes, and with a version of OpenCL C that `device` takes. The notes say where it departs
    /// from what was asked. The launch's own files stay as they are.
    pub fn vary(&mut self, launch: &Launch, variation: &Variation, device: &Device) -> Result<(Launch, Vec<String>)> {
        let is_doubtful = standard::next_lower(&launch.program(device, Text::Copies)?).is_some();
        self.vary_and_try(launch, variation, device, is_doubtful)
    }

    /// The program is built only if new arguments need its signature, or if it `is_doubtful`.
    pub(crate) fn vary_and_try(
        &mut self,
        launch: &Launch,
        variation: &Variation,
        device: &Device,
        is_doubtful: bool,
    ) -> Result<(Launch, Vec<String>)> {
        let mut notes: Vec<_> =
            launch.description.lacks.iter().map(|gap| format!("the launch may not run as it did: {gap}")).collect();
        if variation.changes_inputs() && launch.description.memory.values().any(|memory| memory.after.is_some()) {
            notes.push("the inputs are not those of the recording, so its outputs are no reference".to_owned());
        }
        let mut launch = if variation.is_empty() { launch.clone() } else { launch.varied(variation)? };
        let has_arguments = !variation.request.arguments.is_empty();
        if !has_arguments && !is_doubtful {
            return Ok((launch, notes));
        }
        let build = |program: &Program| {
            let signatures = if has_arguments { Signatures::Resolved } else { Signatures::None };
            let job = Job { signatures, ..Job::new(program.clone(), device, DebugLevel::Plain, &self.environment) };
            compile(&mut self.worker, None, &job, Delivery::InWorker)
        };
        let (built, lowered) = standard::with_nearest(launch.program(device, Text::Copies)?, build, |built| {
            (built.status != Status::Built).then_some(&built.log)
        })?;
        if let Some(lowered) = lowered {
            launch = if variation.is_empty() { launch.varied(variation)? } else { launch }.set_standard(lowered)?;
            notes.push(standard::note(device, lowered));
        }
        if has_arguments {
            let signature = built.signatures.iter().find(|signature| signature.kernel == launch.kernel());
            launch = launch.set_arguments(&variation.request, signature)?;
        }
        Ok((launch, notes))
    }
}
