//! Chooses the launches to record, and turns what the injected library saved into launch files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::journal::Journal;
use super::protocol::{self, Conclusion, Orders, Recording, data_file};
use crate::data::document::{self, Document};
use crate::data::element::Element;
use crate::data::error::{IoContext, Result};
use crate::data::folder::RelPath;
use crate::data::launch::copy_program;
use crate::data::launch::file::{Argument, DataFile, Description, Memory, Region, SUFFIX, Value};
use crate::data::launch::image::{Addressing, ChannelOrder, ChannelType, Filter, Image, ImageType};
use crate::data::names;

/// `KERNEL[:N]`: the Nth launch of a kernel, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordSpec {
    pub(super) kernel: String,
    number: usize,
}

impl FromStr for RecordSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kernel, number) = text.split_once(':').unwrap_or((text, "1"));
        let number: NonZeroUsize = number.parse().map_err(|_| "expected KERNEL or KERNEL:N, where N counts from 1")?;
        Ok(Self { kernel: kernel.into(), number: number.get() })
    }
}

/// What became of a launch that was to be recorded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The kernel's name.
    pub kernel: String,
    /// The launch file, if there is one.
    pub file: Option<PathBuf>,
    /// Why there is none, or what it lacks.
    pub problems: Vec<String>,
}

struct Slot {
    spec: RecordSpec,
    name: String,
    /// Where its data goes, once it has been launched.
    folder: Option<String>,
    inputs: Option<Recording>,
    conclusion: Option<Conclusion>,
}

pub(super) struct Recorder {
    slots: Vec<Slot>,
    launches: BTreeMap<String, usize>,
}

impl Recorder {
    pub fn new(specs: &[RecordSpec]) -> Self {
        let mut slots: Vec<Slot> = Vec::new();
        let mut taken = BTreeSet::new();
        for spec in specs {
            if slots.iter().all(|slot| slot.spec != *spec) {
                let several = specs.iter().any(|other| other.kernel == spec.kernel && other != spec);
                let name =
                    names::safe(&spec.kernel) + &if several { format!("-{}", spec.number) } else { String::new() };
                slots.push(Slot {
                    spec: spec.clone(),
                    name: names::unique(&name, &mut taken),
                    folder: None,
                    inputs: None,
                    conclusion: None,
                });
            }
        }
        Self { slots, launches: BTreeMap::new() }
    }

    pub fn launching(&mut self, kernel: &str, staging: &Path) -> Result<Orders> {
        let number = self.launches.entry(kernel.into()).or_default();
        *number += 1;
        let mut folder = None;
        if let Some(slot) = self.slots.iter_mut().find(|slot| slot.spec.kernel == kernel && slot.spec.number == *number)
        {
            let dir = staging.join(slot.files().as_path());
            fs::create_dir(&dir).context("create", &dir)?;
            slot.folder = Some(dir.display().to_string());
            folder.clone_from(&slot.folder);
        }
        Ok(Orders { folder, more: self.slots.iter().any(|slot| slot.folder.is_none()) })
    }

    fn slot(&mut self, folder: &String) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.folder.as_ref() == Some(folder))
    }

    pub fn inputs(&mut self, recording: Recording) {
        if let Some(slot) = self.slot(&recording.folder) {
            slot.inputs = Some(recording);
        }
    }

    pub fn outputs(&mut self, conclusion: Conclusion) {
        if let Some(slot) = self.slot(&conclusion.folder) {
            slot.conclusion = Some(conclusion);
        }
    }

    /// Writes the launch files. `destination` is where the staging folder will be.
    pub fn finish(self, journal: &Journal, destination: &Path) -> Result<Vec<Recorded>> {
        let mut recorded = Vec::new();
        for slot in &self.slots {
            let mut problems = Vec::new();
            let written = match &slot.folder {
                Some(_) => slot.write(journal, &mut problems)?,
                None => {
                    problems.push(self.never_happened(&slot.spec));
                    None
                }
            };
            if written.is_none() {
                _ = fs::remove_dir_all(journal.writer.staging().join(slot.files().as_path()));
            }
            let file = written.map(|file| destination.join(file.as_path()));
            recorded.push(Recorded { kernel: slot.spec.kernel.clone(), file, problems });
        }
        Ok(recorded)
    }

    fn never_happened(&self, RecordSpec { kernel, number }: &RecordSpec) -> String {
        let list: String = self.launches.iter().map(|(kernel, count)| format!("\n  {kernel}: {count}")).collect();
        let others =
            if list.is_empty() { "no kernel was launched" } else { "these kernels were launched, this many times:" };
        format!("launch {number} of {kernel} never happened; {others}{list}")
    }
}

impl Slot {
    fn files(&self) -> RelPath {
        RelPath::confine(format!("{}.launch", self.name))
    }

    fn write(&self, journal: &Journal, problems: &mut Vec<String>) -> Result<Option<RelPath>> {
        let dir = journal.writer.staging();
        let failure = match &self.conclusion {
            Some(conclusion) => conclusion.problem.clone(),
            None => Some("the program ended before the launch did".into()),
        };
        let Some(inputs) = &self.inputs else {
            problems.extend(failure);
            return Ok(None);
        };
        let device = journal.device(&inputs.device);
        let program = inputs.step.and_then(|step| journal.program_of(step));
        let builds = journal.builds.values().filter(|build| Some(&build.program) == program && build.recipe.is_some());
        let Some(build) = builds.min_by_key(|build| build.device.id != device.id) else {
            problems.push("its program came as a binary or as SPIR-V, so there is no source to run elsewhere".into());
            return Ok(None);
        };
        let finished = failure.is_none();
        problems.extend(failure.map(|failure| format!("only the inputs are saved: {failure}")));

        let (mut arguments, mut memory) = (Vec::new(), BTreeMap::new());
        // A memory is named after the first argument that uses it.
        let mut memory_names = BTreeMap::new();
        for protocol::Argument { name, type_name, value } in &inputs.arguments {
            let value = match value {
                protocol::Value::Bytes(bytes) => Some(Value::by_value(Element::parse(type_name), bytes)),
                &protocol::Value::Local(size) => Some(Value::Local { size }),
                protocol::Value::Memory(None) => Some(Value::Null),
                protocol::Value::Memory(Some(part)) => {
                    let saved = &inputs.memories[part.memory];
                    let key = memory_names.entry(part.memory).or_insert(name).clone();
                    let image = saved.image.as_ref().map(image);
                    if image.as_ref().is_none_or(Option::is_some) && !memory.contains_key(&key) {
                        let (before, after) = self.data(dir, part.memory, &key, saved.writable, finished)?;
                        memory.insert(
                            key.clone(),
                            Memory { size: saved.size, image: image.clone().flatten(), before: Some(before), after },
                        );
                    }
                    let region = (part.size != saved.size).then_some(Region { offset: part.offset, size: part.size });
                    match image {
                        None => Some(Value::Buffer { memory: key, region }),
                        Some(known) => known.map(|_| Value::Image { memory: key }),
                    }
                }
                protocol::Value::Sampler(settings) => sampler(settings),
                protocol::Value::Unrecorded(reason) => Some(Value::Unrecorded { reason: reason.clone() }),
            };
            let value = value.unwrap_or(Value::Unrecorded { reason: "its format or mode is a vendor's own".into() });
            if let Value::Unrecorded { reason } = &value {
                problems.push(format!("the argument {name} is not recorded: {reason}"));
            }
            arguments.push(Argument { name: name.clone(), value });
        }

        let description = Description {
            format: Description::VERSION,
            kernel: self.spec.kernel.clone(),
            recorded_on: Some(device.to_string()),
            global: inputs.global.clone(),
            local: inputs.local.clone(),
            offset: inputs.offset.clone(),
            arguments,
            memory,
            program: copy_program(
                dir,
                build,
                &RelPath::try_from(".".to_owned()).expect("it stays inside"),
                &self.files(),
            )?,
        };
        let file = RelPath::confine(format!("{}{SUFFIX}", self.name));
        document::write(dir, &file, &description)?;
        Ok(Some(file))
    }

    /// Names a memory's data files. Contents that the kernel did not change are kept once.
    fn data(
        &self,
        dir: &Path,
        index: usize,
        name: &str,
        writable: bool,
        finished: bool,
    ) -> Result<(DataFile, Option<DataFile>)> {
        let saved = |after| dir.join(self.files().join(data_file(index, after)).as_path());
        let keep = |after| {
            let file = self.files().join(data_file(index, after).replacen('.', &format!("-{}.", names::safe(name)), 1));
            fs::rename(saved(after), dir.join(file.as_path())).context("keep", &saved(after))?;
            DataFile::of(dir, file)
        };
        if !finished || !writable {
            _ = fs::remove_file(saved(true));
            return keep(false).map(|before| (before.clone(), finished.then_some(before)));
        }
        let (before, after) = std::thread::scope(|scope| {
            let after = scope.spawn(|| keep(true));
            (keep(false), after.join().expect("it does not panic"))
        });
        let (before, after) = (before?, after?);
        if before.same_contents(&after, dir)? {
            _ = fs::remove_file(dir.join(after.file.as_path()));
            return Ok((before.clone(), Some(before)));
        }
        Ok((before, Some(after)))
    }
}

fn image(image: &protocol::Image) -> Option<Image> {
    Some(Image {
        kind: ImageType::from_constant(image.kind)?,
        channel_order: ChannelOrder::from_constant(image.channel_order)?,
        channel_type: ChannelType::from_constant(image.channel_type)?,
        extent: image.extent.clone().try_into().ok()?,
    })
}

fn sampler(settings: &[usize]) -> Option<Value> {
    let &[normalized, addressing, filter] = settings else { return None };
    Some(Value::Sampler {
        normalized: normalized != 0,
        addressing: Addressing::from_constant(addressing)?,
        filter: Filter::from_constant(filter)?,
    })
}
