//! The capture in the making: the programs and builds of a run, under their names.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use ocldbg_inject::protocol::DeviceInfo;

use super::event::Event;
use crate::build::store::StoredProgram;
use crate::capture::SourceCopies;
use crate::capture::manifest::Build;
use crate::capture::paths::GENERATED;
use crate::capture::writer::Writer;
use crate::device::Device;
use crate::error::Result;
use crate::files::folder::RelPath;
use crate::files::names::{self, Namer};

type Observer = Box<dyn Fn(Event<'_>) + Send>;

/// A build's call, and its place among that call's devices.
pub(super) type Order = (usize, usize);

/// It may be used from many threads. No lock is held over a build or a check.
pub(super) struct RunCapture {
    staging: PathBuf,
    /// Takes every named source under its full name, for a debugger to search.
    view: PathBuf,
    observer: Mutex<Observer>,
    entries: Mutex<Entries>,
}

struct Entries {
    writer: Writer,
    devices: Vec<Device>,
    device_ids: Namer,
    /// Our copies of texts that are in no file.
    generated: HashMap<Vec<u8>, RelPath>,
    generated_names: Namer,
    /// The latest program with each digest, and the devices that it has been built for.
    programs: HashMap<String, (Arc<StoredProgram>, Vec<String>)>,
    builds: BTreeMap<Order, Build>,
}

impl RunCapture {
    pub fn new(writer: Writer, view: &Path, observer: Observer) -> Self {
        Self {
            staging: writer.staging().into(),
            view: view.into(),
            observer: Mutex::new(observer),
            entries: Mutex::new(Entries {
                writer,
                devices: Vec::new(),
                device_ids: Namer::default(),
                generated: HashMap::new(),
                generated_names: Namer::default(),
                programs: HashMap::new(),
                builds: BTreeMap::new(),
            }),
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().expect("no holder panics")
    }

    pub fn staging(&self) -> &Path {
        &self.staging
    }

    pub fn view(&self) -> &Path {
        &self.view
    }

    pub fn warn(&self, text: String) {
        self.tell(Event::Warning(text));
    }

    pub fn tell(&self, event: Event<'_>) {
        self.observer.lock().expect("no observer panics")(event);
    }

    /// Checks a build, and tells the observer.
    pub fn announce(&self, build: &Build) -> Result<()> {
        let report = SourceCopies { dir: &self.staging, build }.check()?;
        self.tell(Event::Built { build, report });
        Ok(())
    }

    /// Two kinds of device on one runtime get ids of their own.
    pub fn device(&self, info: &DeviceInfo) -> Device {
        let mut device =
            Device::identify(info.platform.clone(), info.name.trim().into(), info.driver.clone(), info.gpu);
        let mut entries = self.entries();
        entries.devices.iter().find(|known| known.is_like(&device)).cloned().unwrap_or_else(|| {
            device.id = entries.device_ids.unique(&device.id);
            entries.devices.push(device.clone());
            device
        })
    }

    /// The place in the capture for a copy of `text`, and the absolute path that it will have.
    pub fn generated(&self, text: &[u8], name: &str) -> (RelPath, PathBuf) {
        let Entries { writer, generated, generated_names, .. } = &mut *self.entries();
        let fresh = || RelPath::confine(GENERATED).join(format!("{}.cl", generated_names.unique(&names::safe(name))));
        let free =
            || std::iter::repeat_with(fresh).find(|copy| writer.has_room_for(copy, text)).expect("it is endless");
        let copy = generated.entry(text.into()).or_insert_with(free);
        (copy.clone(), writer.destination().join(copy.as_path()))
    }

    pub fn reserve(&self, name: &str) -> String {
        self.entries().writer.reserve(name)
    }

    /// The stored program that a new build for `device` belongs to. One program serves several devices. A new
    /// one is stored under the name that it gets.
    pub fn program(
        &self,
        digest: String,
        device: &Device,
        name: &str,
        store: impl FnOnce(&str) -> Result<StoredProgram>,
    ) -> Result<Arc<StoredProgram>> {
        let mut entries = self.entries();
        if let Some((program, devices)) = entries.programs.get_mut(&digest).filter(|(_, ids)| !ids.contains(&device.id))
        {
            devices.push(device.id.clone());
            return Ok(program.clone());
        }
        let name = entries.writer.reserve(name);
        let program = Arc::new(store(&name)?);
        entries.programs.insert(digest, (program.clone(), vec![device.id.clone()]));
        Ok(program)
    }

    pub fn add(&self, order: Order, build: Build) {
        self.entries().builds.insert(order, build);
    }

    /// The builds, in the order of the program's calls.
    pub fn into_builds(self) -> (Writer, Vec<Build>) {
        let entries = self.entries.into_inner().expect("no holder panics");
        (entries.writer, entries.builds.into_values().collect())
    }
}
