//! For a program that our library cannot reach: the runtimes' variables change its own builds, and the capture is put
//! together from what they leave behind.

use std::fs;
use std::mem::ManuallyDrop;
use std::path::Path;

use super::caches;
use super::plan::RunPlan;
use crate::build::store::{self, CapturedBuild};
use crate::capture::manifest::{Build, Status};
use crate::capture::stage::Stage;
use crate::capture::writer::Writer;
use crate::device::Device;
use crate::error::Result;
use crate::files::folder::children;
use crate::job::scratch::Scratch;
use crate::job::{Environment, Variables};
use crate::runtime::behaviour::Harvested;
use crate::runtime::facts::RuntimeFacts;
use crate::runtime::registry;
use crate::source::SourceFile;
use crate::worker::client::{WaitLimit, Worker};

const CAVEAT: &str = "the capture comes from the variables alone: sources have temp names, and options are unknown. The \
    program ran the debug builds, so delete any kernel binaries that it has cached";

pub(super) struct VariablesOnly {
    /// The program's temp folder may be in it, so it is not simply deleted.
    scratch: ManuallyDrop<Scratch>,
    devices: Vec<Device>,
    keep_opt: bool,
}

impl VariablesOnly {
    pub fn new(plan: &RunPlan, devices: Vec<Device>) -> Result<Self> {
        Ok(Self { scratch: ManuallyDrop::new(Scratch::new()?), devices, keep_opt: plan.keep_opt })
    }

    /// Moving the program's temp folder is a cost worth paying only for a runtime that is there.
    fn runtimes(&self) -> impl Iterator<Item = &'static RuntimeFacts> {
        let is_there = |runtime: &RuntimeFacts| self.devices.iter().any(|device| device.runtime == runtime.id);
        registry::ALL.iter().copied().filter(move |runtime| runtime.stages.temp_prefix.is_none() || is_there(runtime))
    }

    pub fn variables(&self) -> Variables {
        let runtimes =
            self.runtimes().flat_map(|runtime| runtime.process_wide_variables(Some(&self.scratch), self.keep_opt));
        runtimes.chain(caches::SWITCHES.iter().map(|&(name, value)| (name.into(), value.into()))).collect()
    }

    pub fn harvest(
        self,
        writer: &mut Writer,
        wait_limit: &WaitLimit,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Build>> {
        let (mut builds, mut worker) = (Vec::new(), Worker::new(&Environment::default(), wait_limit)?);
        for runtime in self.runtimes() {
            let devices: Vec<_> = self.devices.iter().filter(|device| device.runtime == runtime.id).cloned().collect();
            for (found, binary) in
                if devices.is_empty() { Vec::new() } else { runtime.behaviour.harvest_all(&self.scratch) }
            {
                let build = self.capture(writer, &devices, found, &binary)?;
                builds.push(CapturedBuild::from(build).complete(writer.staging(), &mut worker)?);
            }
        }
        warnings.extend((!builds.is_empty()).then(|| CAVEAT.into()));
        if !self.clear() {
            warnings.push(format!("the program's own temp files are in {}", self.scratch.temp().display()));
        }
        Ok(builds)
    }

    /// `devices` are those of one runtime.
    fn capture(
        &self,
        writer: &mut Writer,
        devices: &[Device],
        mut found: Vec<Harvested>,
        binary: &[u8],
    ) -> Result<Build> {
        let (scratch, first, runtime) = (&*self.scratch, &devices[0], devices[0].facts());
        let options = dwarf_check::Options::default().list_files(true);
        let objects = found.iter().filter(|found| found.stage == Stage::Binary);
        let objects: Vec<_> =
            objects.flat_map(|found| dwarf_check::check("", &found.bytes, &options).objects).collect();
        let kernels: Vec<_> = objects.iter().flat_map(|object| &object.kernels).collect();
        let device = objects.first().and_then(|object| Device::select(devices, &object.target).ok()).unwrap_or(first);

        let program = writer.reserve(kernels.first().map_or("program", |kernel| &kernel.name));
        let mut build = Build {
            variables: scratch.redact_all(runtime.process_wide_variables(Some(scratch), self.keep_opt)),
            keep_opt: self.keep_opt,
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
        let dir = writer.staging();
        build.sources = store::copy_sources(dir, &Build::source_root(&build.program), &files)?;
        store::write_stages(dir, &mut build, found, binary)?;
        Ok(build)
    }

    /// Deletes what the runtimes have left. Gives whether that was all, and the folder has gone.
    fn clear(&self) -> bool {
        let prefixes = || self.runtimes().filter_map(|runtime| runtime.stages.temp_prefix);
        let is_runtimes = |path: &Path| {
            prefixes().any(|start| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)))
        };
        let left = children(&self.scratch.temp()).into_iter().filter(|path| is_runtimes(path));
        left.chain([self.scratch.dumps(), self.scratch.cache()]).for_each(|dir| _ = fs::remove_dir_all(dir));
        _ = fs::remove_dir(self.scratch.temp());
        fs::remove_dir(self.scratch.path()).is_ok()
    }
}

impl Drop for VariablesOnly {
    fn drop(&mut self) {
        self.clear();
    }
}
