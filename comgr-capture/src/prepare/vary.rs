//! Fits a launch file to the user's changes, and to the device.

use super::Builder;
use crate::build::compile::{Delivery, compile};
use crate::build::standard;
use crate::capture::manifest::Status;
use crate::device::Device;
use crate::error::Result;
use crate::job::level::DebugLevel;
use crate::job::recipe::Text;
use crate::job::{Job, Program, Signatures};
use crate::launch::file::Launch;
use crate::launch::variation::Variation;

impl Builder {
    /// The launch with these changes, and with a version of OpenCL C that `device` takes. The notes say where it departs
    /// from what was asked. The launch's own files stay as they are.
    pub fn vary(&mut self, launch: &Launch, variation: &Variation, device: &Device) -> Result<(Launch, Vec<String>)> {
        // The program is built only for that, or if new arguments need its signature.
        let is_doubtful =
            self.settles_standard && standard::next_lower(&launch.program(device, Text::Copies)?).is_some();
        let mut notes: Vec<_> =
            launch.description.lacks.iter().map(|gap| format!("the launch may not run as it did: {gap}")).collect();
        if variation.request.changes_inputs() && launch.description.memory.values().any(|memory| memory.after.is_some())
        {
            notes.push("the inputs are not those of the recording, so its outputs are no reference".to_owned());
        }
        let mut launch = launch.varied(variation)?;
        let has_arguments = !variation.request.arguments.is_empty();
        if !has_arguments && !is_doubtful {
            return Ok((launch, notes));
        }
        let build = |program: &Program| {
            let signatures = if has_arguments { Signatures::Resolved } else { Signatures::None };
            let job = Job { signatures, ..Job::new(program.clone(), device, DebugLevel::Plain, &self.environment) };
            compile(&mut self.worker, None, &job, Delivery::Nowhere)
        };
        let (built, lowered) = standard::with_nearest(launch.program(device, Text::Copies)?, build, |built| {
            (built.status != Status::Built).then_some(&built.log)
        })?;
        if let Some(lowered) = lowered {
            launch = launch.with_standard(lowered);
            notes.push(standard::note(device, lowered));
        }
        if has_arguments {
            let signature = built.signatures.iter().find(|signature| signature.kernel == launch.kernel());
            launch = launch.with_arguments(&variation.request.arguments, signature)?;
        }
        Ok((launch, notes))
    }
}
