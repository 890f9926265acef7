//! Turns what the injected library has saved of launches into launch files, which share one folder of data.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ocldbg_inject::protocol::{self, Progress, Recording, data_file};

use super::kernels::Kernel;
use crate::error::{IoContext, Result};
use crate::files::document::{self, Document};
use crate::files::folder::{self, RelPath};
use crate::files::names;
use crate::job::recipe::Recipe;
use crate::launch::copy_program;
use crate::launch::file::{Access, Argument, DataFile, Description, Memory, Region, SUFFIX, Value};
use crate::launch::image::{Addressing, ChannelOrder, ChannelType, Filter, Image, ImageType};
use crate::types::signature::ProgramVariables;

const FOREIGN: &str = "its format or mode is a vendor's own";

/// What a launch reaches that no argument holds, and what else it `lacks`.
fn beyond_arguments(kernel: &Kernel, recording: &Recording, lacks: Option<&str>) -> Vec<String> {
    let variables = kernel.build.as_ref().map(|build| build.program_variables);
    let gaps = [
        (
            variables == Some(ProgramVariables::Present),
            "the values of its program's program-scope variables are not recorded",
        ),
        (
            variables == Some(ProgramVariables::Unknown),
            "its program may have program-scope variables, which are not recorded; only a clang that reads it can tell",
        ),
        (recording.is_indirect, "the memory that it reaches through pointers in its data is not recorded"),
    ];
    gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap).chain(lacks).map(Into::into).collect()
}

/// All that a recording will lack.
pub(super) fn gaps(kernel: &Kernel, recording: &Recording, lacks: Option<&str>) -> Vec<String> {
    let unrecorded = arguments(kernel, recording).0.into_iter().filter_map(|Argument { name, value }| match value {
        Value::Unrecorded { reason } => Some(format!("the argument {name} is not recorded: {reason}")),
        _ => None,
    });
    unrecorded.chain(beyond_arguments(kernel, recording, lacks)).collect()
}

/// The arguments, and the name of each memory that they use, which is that of the first.
fn arguments(kernel: &Kernel, recording: &Recording) -> (Vec<Argument>, BTreeMap<usize, String>) {
    let (mut arguments, mut keys) = (Vec::new(), BTreeMap::<usize, String>::new());
    for (parameter, value) in kernel.parameters().iter().zip(&recording.arguments) {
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
        extent: image.extent,
        row_pitch: None,
    };
    (known.pixel_size() == image.pixel).then_some(known)
}

fn sampler(&[normalized, addressing, filter]: &[usize; 3]) -> Option<Value> {
    Some(Value::Sampler {
        normalized: normalized != 0,
        addressing: Addressing::from_constant(addressing)?,
        filter: Filter::from_constant(filter)?,
    })
}

/// A launch's description. `data` gives the files of the memory with this number and name, from before and after it.
pub(super) fn description(
    Saved { kernel, recording, lacks, .. }: &Saved<'_>,
    program: Recipe,
    mut data: impl FnMut(usize, &str) -> Result<(DataFile, Option<DataFile>)>,
) -> Result<Description> {
    let ((arguments, keys), mut memory) = (arguments(kernel, recording), BTreeMap::new());
    for (index, key) in keys {
        let (protocol::Memory { size, image: pixels, flags, unset, .. }, (before, after)) =
            (&recording.memories[index], data(index, &key)?);
        let access = [Access::ReadOnly, Access::WriteOnly].into_iter().find(|&access| flags & access as usize != 0);
        let (image, unset) = (pixels.as_ref().and_then(image), unset.clone());
        memory.insert(
            key,
            Memory { size: *size, image, access, before: Some(before), uninitialised: false, unset, after },
        );
    }
    Ok(Description {
        format: Description::VERSION,
        kernel: kernel.name.clone(),
        recorded_on: Some(kernel.device.to_string()),
        lacks: beyond_arguments(kernel, recording, *lacks),
        global: recording.sizes.global.clone(),
        local: recording.sizes.local.clone(),
        offset: recording.sizes.offset.clone(),
        arguments,
        memory,
        program,
    })
}

/// The folder `NAME.launch` in a capture that is being made.
pub(super) struct RecordingFolder {
    dir: PathBuf,
    files: RelPath,
    /// The data files so far, by size and checksum, so that equal contents are kept once.
    data: HashMap<(usize, Option<String>), DataFile>,
    /// By the name of the program.
    recipes: BTreeMap<String, Recipe>,
}

/// One launch whose data files are in `folder`.
pub(super) struct Saved<'a> {
    pub kernel: &'a Kernel,
    pub recording: &'a Recording,
    pub folder: &'a Path,
    pub progress: Progress,
    pub lacks: Option<&'a str>,
    /// Whether the library goes on using the files.
    pub is_lent: bool,
}

impl RecordingFolder {
    pub fn new(dir: &Path, name: &str) -> Self {
        let files = RelPath::confine(format!("{name}.launch"));
        Self { dir: dir.into(), files, data: HashMap::new(), recipes: BTreeMap::new() }
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(self.files.as_path())
    }

    /// Writes `NAME.launch.json`, and moves the data in under names that start with `prefix`.
    pub fn add(&mut self, name: &str, prefix: &str, saved: &Saved<'_>) -> Result<RelPath> {
        let program = self.recipe(saved.kernel)?;
        let data = |index, key: &str| self.data(saved, index, &format!("{prefix}{index}-{}", names::safe(key)));
        let description = description(saved, program, data)?;
        let file = RelPath::confine(format!("{name}{SUFFIX}"));
        document::write(&self.dir, &file, &description).map(|_| file)
    }

    fn recipe(&mut self, kernel: &Kernel) -> Result<Recipe> {
        let build = kernel.build.as_ref().expect("a launch is recorded only if it has a signature");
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

    fn data(&mut self, saved: &Saved<'_>, index: usize, stem: &str) -> Result<(DataFile, Option<DataFile>)> {
        let size = saved.recording.memories[index].size;
        let bring = |after: bool| {
            let from = saved.folder.join(data_file(index, after));
            let file = self.files.join(format!("{stem}.{}.bin", if after { "after" } else { "before" }));
            let keep = |path: &Path| File::options().write(true).open(path)?.set_len(size as u64);
            if saved.is_lent {
                let copy = folder::vacate(&self.dir, &file)?;
                fs::copy(&from, &copy).and_then(|_| keep(&copy)).context("keep", &from)?;
            } else {
                keep(&from).context("keep", &from)?;
                folder::link(&from, &self.dir, &file)?;
                _ = fs::remove_file(from);
            }
            DataFile::of(&self.dir, file)
        };
        let (before, after) = std::thread::scope(|scope| {
            let after = (saved.progress == Progress::Outputs).then(|| scope.spawn(|| bring(true)));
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
