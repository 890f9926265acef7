//! Chooses the launches to record, and turns what the injected library saved into launch files.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard};

use super::protocol::{
    self, COUNTERS, COUNTERS_FILE, Conclusion, Counter, Launching, Orders, Recording, Takes, data_file,
};
use super::wire::Bytes;
use crate::data::device::Device;
use crate::data::document::{self, Document};
use crate::data::element::Element;
use crate::data::error::{IoContext, Result};
use crate::data::folder::RelPath;
use crate::data::launch::copy_program;
use crate::data::launch::file::{Access, Argument, DataFile, Description, Memory, Region, SUFFIX, Value};
use crate::data::launch::image::{Addressing, ChannelOrder, ChannelType, Filter, Image, ImageType};
use crate::data::manifest::Build;
use crate::data::names::{self, Namer};
use crate::data::signature::{Parameter, ParameterKind};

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
    /// Whether it has been launched.
    happened: bool,
    /// Where its data goes, if it can be recorded.
    folder: Option<Bytes>,
    subject: Option<Subject>,
    inputs: Option<Recording>,
    conclusion: Option<Conclusion>,
}

/// What a launch runs, and where.
struct Subject {
    device: Device,
    build: Arc<Build>,
    parameters: Vec<Parameter>,
}

/// It may be used from many threads.
pub(super) struct Recorder {
    slots: Mutex<Vec<Slot>>,
    /// The file in which the program's processes count launches, and each kernel's place there.
    counters: PathBuf,
    places: Mutex<BTreeMap<String, usize>>,
}

impl Recorder {
    /// The counters go in `folder`.
    pub fn new(specs: &[RecordSpec], folder: &Path) -> Result<Self> {
        let (mut slots, mut taken, mut places) = (Vec::<Slot>::new(), Namer::default(), BTreeMap::new());
        for spec in specs {
            if slots.iter().all(|slot| slot.spec != *spec) {
                let several = specs.iter().any(|other| other.kernel == spec.kernel && other != spec);
                let name =
                    names::safe(&spec.kernel) + &if several { format!("-{}", spec.number) } else { String::new() };
                let (spec, name, next) = (spec.clone(), taken.unique(&name), places.len());
                places.entry(spec.kernel.clone()).or_insert(next);
                slots.push(Slot {
                    spec,
                    name,
                    happened: false,
                    folder: None,
                    subject: None,
                    inputs: None,
                    conclusion: None,
                });
            }
        }
        let counters = folder.join(COUNTERS_FILE);
        // Written out, as a process that met a hole on a full disk would die.
        fs::write(&counters, vec![0; if specs.is_empty() { 0 } else { COUNTERS * 8 }]).context("write", &counters)?;
        Ok(Self { slots: Mutex::new(slots), counters, places: Mutex::new(places) })
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.slots.lock().expect("no holder panics")
    }

    pub fn counter(&self, kernel: &str) -> Counter {
        let mut places = self.places.lock().expect("no holder panics");
        let next = places.len();
        let index = Some(*places.entry(kernel.into()).or_insert(next)).filter(|&index| index < COUNTERS);
        let wanted =
            self.slots().iter().filter(|slot| slot.spec.kernel == kernel).map(|slot| slot.spec.number).collect();
        Counter { index, wanted }
    }

    /// `build` is the twin of the kernel's program, which knows the parameters that the program's own may not.
    pub fn launching(
        &self,
        launch: &Launching,
        (device, build): (Device, Option<Arc<Build>>),
        staging: &Path,
    ) -> Option<Orders> {
        let mut slots = self.slots();
        let slot =
            slots.iter_mut().find(|slot| slot.spec.kernel == launch.kernel && slot.spec.number == launch.number)?;
        slot.happened = true;
        let dir = staging.join(slot.files().as_path());
        let folder: Bytes = dir.as_os_str().as_encoded_bytes().into();
        let subject = || {
            device.facts().twins.cannot_record.map_or(Ok(()), Err)?;
            let build =
                build.ok_or("its program came as a binary or as SPIR-V, so there is no source to run elsewhere")?;
            let signature = build.signatures.iter().find(|signature| signature.kernel == launch.kernel);
            let parameters =
                signature.ok_or("our own build of its program does not tell its parameters")?.parameters.clone();
            fs::create_dir(&dir).context("create", &dir).map_err(|error| error.with_cause())?;
            Ok::<_, String>(Subject { device, build, parameters })
        };
        let subject = subject()
            .map_err(|problem| slot.conclusion = Some(Conclusion { folder: folder.clone(), problem: Some(problem) }))
            .ok()?;
        slot.folder = Some(folder.clone());
        Some(Orders { folder, parameters: slot.subject.insert(subject).parameters.iter().map(takes).collect() })
    }

    pub fn inputs(&self, recording: Recording) {
        if let Some(slot) = self.slots().iter_mut().find(|slot| slot.folder.as_ref() == Some(&recording.folder)) {
            slot.inputs = Some(recording);
        }
    }

    pub fn outputs(&self, conclusion: Conclusion) {
        if let Some(slot) = self.slots().iter_mut().find(|slot| slot.folder.as_ref() == Some(&conclusion.folder)) {
            slot.conclusion = Some(conclusion);
        }
    }

    /// Writes the launch files into `staging`, which will be at `destination`.
    pub fn finish(self, staging: &Path, destination: &Path) -> Result<Vec<Recorded>> {
        let mut recorded = Vec::new();
        for slot in self.slots().iter() {
            let mut problems = Vec::new();
            let written = if slot.happened {
                slot.write(staging, &mut problems)?
            } else {
                problems.push(self.never_happened(&slot.spec));
                None
            };
            if written.is_none() {
                _ = fs::remove_dir_all(staging.join(slot.files().as_path()));
            }
            let file = written.map(|file| destination.join(file.as_path()));
            recorded.push(Recorded { kernel: slot.spec.kernel.clone(), file, problems });
        }
        Ok(recorded)
    }

    fn never_happened(&self, RecordSpec { kernel, number }: &RecordSpec) -> String {
        let counters = fs::read(&self.counters).unwrap_or_default();
        let count = |place: usize| {
            counters.as_chunks().0.get(place).copied().map(u64::from_ne_bytes).filter(|&count| count > 0)
        };
        let places = self.places.lock().expect("no holder panics");
        let list: String =
            places.iter().filter_map(|(kernel, &place)| Some(format!("\n  {kernel}: {}", count(place)?))).collect();
        let others =
            if list.is_empty() { "no kernel was launched" } else { "these kernels were launched, this many times:" };
        format!("launch {number} of {kernel} never happened; {others}{list}")
    }
}

fn takes(parameter: &Parameter) -> Takes {
    match parameter.kind {
        _ if parameter.type_name == "queue_t" => Takes::Other("it is a device queue".into()),
        ParameterKind::Value => Takes::Value(()),
        ParameterKind::Local => Takes::Local(()),
        ParameterKind::Sampler => Takes::Sampler(()),
        ParameterKind::Buffer | ParameterKind::Image | ParameterKind::Pipe => Takes::Memory(()),
    }
}

impl Slot {
    fn files(&self) -> RelPath {
        RelPath::confine(format!("{}.launch", self.name))
    }

    fn write(&self, dir: &Path, problems: &mut Vec<String>) -> Result<Option<RelPath>> {
        let failure = match &self.conclusion {
            Some(conclusion) => conclusion.problem.clone(),
            None => Some("the program ended before the launch did".into()),
        };
        let (Some(inputs), Some(Subject { device, build, parameters })) = (&self.inputs, &self.subject) else {
            problems.extend(failure);
            return Ok(None);
        };
        let finished = failure.is_none();
        problems.extend(failure.map(|failure| format!("only the inputs are saved: {failure}")));

        let (mut arguments, mut memory) = (Vec::new(), BTreeMap::new());
        // A memory is named after the first argument that uses it.
        let mut memory_names = BTreeMap::new();
        for (Parameter { name, type_name, .. }, value) in parameters.iter().zip(&inputs.arguments) {
            let value = match value {
                protocol::Value::Bytes(bytes) => Some(Value::by_value(Element::parse(type_name), bytes)),
                &protocol::Value::Local(size) => Some(Value::Local { size }),
                protocol::Value::Memory(None) => Some(Value::Null),
                protocol::Value::Memory(Some(part)) => {
                    let saved = &inputs.memories[part.memory];
                    let key = memory_names.entry(part.memory).or_insert(name).clone();
                    let image = saved.image.as_ref().map(image);
                    if image.as_ref().is_none_or(Option::is_some) && !memory.contains_key(&key) {
                        let (before, after) = self.data(dir, part.memory, &key, finished)?;
                        let access = [Access::ReadOnly, Access::WriteOnly]
                            .into_iter()
                            .find(|&access| saved.flags & access as usize != 0);
                        memory.insert(
                            key.clone(),
                            Memory {
                                size: saved.size,
                                image: image.clone().flatten(),
                                access,
                                before: Some(before),
                                after,
                            },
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
    fn data(&self, dir: &Path, index: usize, name: &str, finished: bool) -> Result<(DataFile, Option<DataFile>)> {
        let saved = |after| dir.join(self.files().join(data_file(index, after)).as_path());
        let keep = |after| {
            let file = self.files().join(data_file(index, after).replacen('.', &format!("-{}.", names::safe(name)), 1));
            fs::rename(saved(after), dir.join(file.as_path())).context("keep", &saved(after))?;
            DataFile::of(dir, file)
        };
        if !finished {
            _ = fs::remove_file(saved(true));
            return keep(false).map(|before| (before, None));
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
