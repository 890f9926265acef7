//! Builds that the injected library did not see, put together from what the variables made the runtime leave behind.

use super::RunPlan;
use super::journal::Journal;
use crate::data::device::Device;
use crate::data::error::Result;
use crate::data::manifest::{Build, Status};
use crate::data::scratch::Scratch;
use crate::data::source::SourceFile;
use crate::data::stage::Stage;
use crate::pipeline::store;
use crate::runtime::behaviour::Harvested;
use crate::runtime::registry;

pub(super) fn harvest(
    journal: &mut Journal,
    devices: &[Device],
    scratch: &Scratch,
    plan: &RunPlan,
) -> Result<Vec<Build>> {
    let mut builds = Vec::new();
    for runtime in registry::ALL.iter().filter(|runtime| !journal.has_seen(runtime.id)).collect::<Vec<_>>() {
        let devices: Vec<_> = devices.iter().filter(|device| device.runtime == runtime.id).cloned().collect();
        let Some(first) = devices.first() else { continue };
        for (mut found, binary) in runtime.behaviour.harvest_all(scratch) {
            let options = dwarf_check::Options::default().list_files(true);
            let objects = found.iter().filter(|found| found.stage == Stage::Binary);
            let objects: Vec<_> =
                objects.flat_map(|found| dwarf_check::check("", &found.bytes, &options).objects).collect();
            let kernels: Vec<_> = objects.iter().flat_map(|object| &object.kernels).collect();
            let device =
                objects.first().and_then(|object| Device::select(&devices, &object.target).ok()).unwrap_or(first);

            let program = journal.writer.reserve(kernels.first().map_or("program", |kernel| &kernel.name));
            let mut build = Build {
                variables: scratch.redact_all(plan.variables(runtime, scratch)),
                keep_opt: plan.keep_opt,
                status: if objects.is_empty() { Status::Failed } else { Status::Built },
                kernels: kernels.iter().map(|kernel| kernel.name.clone()).collect(),
                ..Build::begin(&program, device)
            };
            // DWARF names the runtime's temp file, which is the program's text.
            let named = objects.iter().flat_map(|object| &object.files).filter(|name| !runtime.owns_header(name));
            let files: Vec<_> = named
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .filter_map(|name| SourceFile::read(name).ok())
                .collect();
            if found.iter().all(|found| found.stage != Stage::Source) {
                let own = files.iter().find(|file| file.name.starts_with(scratch.path()));
                found.extend(own.map(|file| Harvested::new(Stage::Source, "the program", file.text.clone())));
            }
            let dir = journal.writer.staging();
            build.sources = store::copy_sources(dir, &Build::source_root(&build.program), &files)?;
            store::write_stages(dir, &mut build, found, &binary)?;
            builds.push(build);
        }
    }
    Ok(builds)
}
