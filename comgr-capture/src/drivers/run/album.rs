//! Turns what the injected library has saved of launches into launch files, which share one folder of data.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::protocol::{self, Progress, Recording, data_file};
use super::subjects::Subject;
use crate::data::document::{self, Document};
use crate::data::error::{IoContext, Result};
use crate::data::folder::{self, RelPath};
use crate::data::launch::copy_program;
use crate::data::launch::file::{Access, Argument, DataFile, Description, Memory, Region, SUFFIX, Value};
use crate::data::launch::image::{Addressing, ChannelOrder, ChannelType, Filter, Image, ImageType};
use crate::data::names;
use crate::data::recipe::Recipe;

const FOREIGN: &str = "its format or mode is a vendor's own";

/// What a launch reaches that no argument holds.
fn beyond_arguments(subject: &Subject, recording: &Recording) -> Vec<String> {
    let gaps = [
        (subject.has_variables, "the values of its program's program-scope variables are not recorded"),
        (recording.is_indirect, "the memory that it reaches through pointers in its data is not recorded"),
    ];
    gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into()).collect()
}

/// All that a recording will lack.
pub(super) fn gaps(subject: &Subject, recording: &Recording) -> Vec<String> {
    let unrecorded = arguments(subject, recording).0.into_iter().filter_map(|Argument { name, value }| match value {
        Value::Unrecorded { reason } => Some(format!("the argument {name} is not recorded: {reason}")),
        _ => None,
    });
    unrecorded.chain(beyond_arguments(subject, recording)).collect()
}

/// The arguments, and the name of each memory that they use, which is that of the first.
fn arguments(subject: &Subject, recording: &Recording) -> (Vec<Argument>, BTreeMap<usize, String>) {
    let (mut arguments, mut keys) = (Vec::new(), BTreeMap::<usize, String>::new());
    for (parameter, value) in subject.parameters().iter().zip(&recording.arguments) {
        let mut memory = |part: &protocol::Part| {
            let saved = &recording.memories[part.memory];
            let region = (part.size != saved.size).then_some(Region { offset: part.offset, size: part.size });
            let over = part.image.as_ref().map(|over| Some(Image { row_pitch: Some(over.row_pitch), ..image(over)? }));
            let is_known =
                over.as_ref().is_none_or(Option::is_some) && saved.image.iter().all(|own| image(own).is_some());
            let memory = is_known.then(|| keys.entry(part.memory).or_insert(parameter.name.clone()).clone())?;
            Some(match over.flatten() {
                None if saved.image.is_none() => Value::Buffer { memory, region },
                over => Value::Image { memory, region, over },
            })
        };
        let value = match value {
            protocol::Value::Bytes(bytes) => Some(Value::by_value(parameter.element, bytes)),
            &protocol::Value::Local(size) => Some(Value::Local { size }),
            protocol::Value::Memory(None) => Some(Value::Null),
            protocol::Value::Memory(Some(part)) => memory(part),
            protocol::Value::Sampler(settings) => sampler(settings),
            protocol::Value::Unrecorded(reason) => Some(Value::Unrecorded { reason: reason.clone() }),
        };
        let value = value.unwrap_or(Value::Unrecorded { reason: FOREIGN.into() });
        arguments.push(Argument { name: parameter.name.clone(), value });
    }
    (arguments, keys)
}

pub(super) fn image(image: &protocol::Image) -> Option<Image> {
    let known = Image {
        kind: ImageType::from_constant(image.kind)?,
        channel_order: ChannelOrder::from_constant(image.channel_order)?,
        channel_type: ChannelType::from_constant(image.channel_type)?,
        extent: image.extent.clone().try_into().ok()?,
        row_pitch: None,
    };
    (known.pixel_size() == image.pixel).then_some(known)
}

fn sampler(settings: &[usize]) -> Option<Value> {
    let &[normalized, addressing, filter] = settings else { return None };
    Some(Value::Sampler {
        normalized: normalized != 0,
        addressing: Addressing::from_constant(addressing)?,
        filter: Filter::from_constant(filter)?,
    })
}

/// The folder `NAME.launch` in a capture that is being made.
pub(super) struct Album {
    dir: PathBuf,
    files: RelPath,
    /// The data files so far, by size and checksum, so that equal contents are kept once.
    data: HashMap<(usize, Option<String>), DataFile>,
    /// By the name of the program.
    recipes: BTreeMap<String, Recipe>,
}

/// One launch whose data files are in `folder`.
pub(super) struct Take<'a> {
    pub subject: &'a Subject,
    pub recording: &'a Recording,
    pub folder: &'a Path,
    pub progress: Progress,
}

impl Album {
    pub fn new(dir: &Path, name: &str) -> Self {
        let files = RelPath::confine(format!("{name}.launch"));
        Self { dir: dir.into(), files, data: HashMap::new(), recipes: BTreeMap::new() }
    }

    pub fn folder(&self) -> PathBuf {
        self.dir.join(self.files.as_path())
    }

    /// Writes `NAME.launch.json`, and moves the data in under names that start with `prefix`.
    pub fn add(&mut self, name: &str, prefix: &str, take: &Take<'_>) -> Result<RelPath> {
        let Take { subject, recording, .. } = take;
        let ((arguments, keys), mut memory) = (arguments(subject, recording), BTreeMap::new());
        for (index, key) in keys {
            let saved = &recording.memories[index];
            let (before, after) = self.data(take, index, &format!("{prefix}{index}-{}", names::safe(&key)))?;
            let access =
                [Access::ReadOnly, Access::WriteOnly].into_iter().find(|&access| saved.flags & access as usize != 0);
            let image = saved.image.as_ref().and_then(image);
            memory.insert(
                key,
                Memory { size: saved.size, image, access, before: Some(before), uninitialised: false, after },
            );
        }
        let description = Description {
            format: Description::VERSION,
            kernel: subject.kernel.clone(),
            recorded_on: Some(subject.device.to_string()),
            lacks: beyond_arguments(subject, recording),
            global: recording.sizes.global.clone(),
            local: recording.sizes.local.clone(),
            offset: recording.sizes.offset.clone(),
            arguments,
            memory,
            program: self.recipe(subject)?,
        };
        let file = RelPath::confine(format!("{name}{SUFFIX}"));
        document::write(&self.dir, &file, &description).map(|_| file)
    }

    fn recipe(&mut self, subject: &Subject) -> Result<Recipe> {
        let build = subject.build.as_ref().expect("a launch is recorded only if it has a signature");
        if !self.recipes.contains_key(&build.program) {
            // The program may be built again from other text between two launches.
            let files = if self.recipes.is_empty() {
                self.files.clone()
            } else {
                self.files.join(format!("program-{}", self.recipes.len() + 1))
            };
            let here = RelPath::try_from(".".to_owned()).expect("it stays inside");
            self.recipes.insert(build.program.clone(), copy_program(&self.dir, build, &here, &files)?);
        }
        Ok(self.recipes[&build.program].clone())
    }

    fn data(&mut self, take: &Take<'_>, index: usize, stem: &str) -> Result<(DataFile, Option<DataFile>)> {
        let size = take.recording.memories[index].size;
        let bring = |after: bool| {
            let from = take.folder.join(data_file(index, after));
            let file = self.files.join(format!("{stem}.{}.bin", if after { "after" } else { "before" }));
            File::options()
                .write(true)
                .open(&from)
                .and_then(|file| file.set_len(size as u64))
                .context("keep", &from)?;
            folder::link(&from, &self.dir, &file)?;
            _ = fs::remove_file(from);
            DataFile::of(&self.dir, file)
        };
        let (before, after) = std::thread::scope(|scope| {
            let after = (take.progress == Progress::Outputs).then(|| scope.spawn(|| bring(true)));
            (bring(false), after.map(|thread| thread.join().expect("it does not panic")))
        });
        Ok((self.once(size, before?)?, after.map(|after| self.once(size, after?)).transpose()?))
    }

    /// An earlier file with the same contents, if there is one.
    fn once(&mut self, size: usize, new: DataFile) -> Result<DataFile> {
        let old = self.data.entry((size, new.crc32.clone())).or_insert(new.clone());
        if *old == new || !old.same_contents(&new, &self.dir)? {
            return Ok(new);
        }
        _ = fs::remove_file(self.dir.join(new.file.as_path()));
        Ok(old.clone())
    }
}
