//! `NAME.launch.json`: one kernel launch, with everything that it needs. `docs/formats.md` describes its keys.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tempfile::TempDir;

use super::image::{Addressing, Filter, Image};
use crate::error::refusal::Refusal;
use crate::error::{Error, IoContext, Result};
use crate::files::document::{self, Document, Migration};
use crate::files::folder::{self, RelPath};
use crate::job::recipe::{Recipe, Text};
use crate::types::element::{Element, Number};
use crate::types::signature::{Parameter, Signature, as_written};

pub(crate) const SUFFIX: &str = crate::capture::paths::LAUNCH_FILE;
/// The name of a program that is one text.
pub(crate) const TEXT_FILE: &str = "kernel.cl";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Description {
    pub format: u32,
    pub kernel: String,
    /// The device of the recording, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_on: Option<String>,
    /// What the launch reached beside its arguments, and the recording does not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks: Vec<String>,
    pub global: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<Vec<usize>>,
    pub arguments: Vec<Argument>,
    /// The buffers and images, by name. Several arguments may share one.
    #[serde(default)]
    pub memory: BTreeMap<String, Memory>,
    pub program: Recipe,
}

impl Document for Description {
    const MIGRATIONS: &[Migration] = &[];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Argument {
    pub name: String,
    #[serde(flatten)]
    pub value: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum Value {
    /// A number or a list of them. What JSON has no number for is a string: `"inf"`, `"NaN"`.
    Scalar {
        #[serde(rename = "type")]
        element: Element,
        value: Json,
    },
    /// A struct, or any value as it lies in memory.
    Bytes {
        hex: String,
    },
    Local {
        size: usize,
    },
    /// All of a memory or, as a sub-buffer, part of it.
    Buffer {
        memory: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        region: Option<Region>,
    },
    /// A memory that is an image, or an image that lies `over` a buffer or a region of one.
    Image {
        memory: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        region: Option<Region>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        over: Option<Image>,
    },
    Null,
    Sampler {
        normalized: bool,
        addressing: Addressing,
        filter: Filter,
    },
    /// The launch cannot run until this is replaced by hand.
    Unrecorded {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Region {
    pub offset: usize,
    pub size: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Memory {
    pub size: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// Without it, kernels may read and write the memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// Without it, the memory starts as zeros.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<DataFile>,
    /// Whether it is never filled if it has no `before`, so that the sanitiser reports a use of what it holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uninitialised: bool,
    /// The bytes of a buffer that nothing had written, whatever `before` has there. Each range has its start and its end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unset: Vec<[usize; 2]>,
    /// Without it, there is nothing to compare with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<DataFile>,
}

/// What kernels may do with a memory, as its `cl_mem_flags` say.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    WriteOnly = 1 << 1,
    ReadOnly = 1 << 2,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DataFile {
    pub file: RelPath,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crc32: Option<String>,
}

impl DataFile {
    /// Describes a file in `dir` as it is now.
    pub fn of(dir: &Path, file: RelPath) -> Result<Self> {
        let path = folder::locate(dir, &file)?;
        Ok(Self { file, crc32: Some(crc32(&path).context("read", &path)?) })
    }

    /// Whether two files in `dir` hold the same bytes. Equal checksums only say that it is worth looking.
    pub fn same_contents(&self, other: &Self, dir: &Path) -> Result<bool> {
        let (ours, theirs) = (folder::locate(dir, &self.file)?, folder::locate(dir, &other.file)?);
        let compare = || {
            let mut same = true;
            super::data_files::in_step((File::open(&ours)?, File::open(&theirs)?), 1, |_, ours, theirs| {
                same &= ours == theirs
            })
            .map(|()| same)
        };
        Ok(self.crc32 == other.crc32 && compare().context("compare", &ours)?)
    }
}

fn crc32(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut chunk) = (File::open(path)?, crc32fast::Hasher::new(), vec![0; 1 << 18]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(format!("{:08x}", hasher.finalize())),
            length => hasher.update(&chunk[..length]),
        }
    }
}

impl Value {
    /// A by-value argument: as numbers where they give the same bytes back, and else as the bytes.
    pub fn by_value(element: Option<Element>, bytes: &[u8]) -> Self {
        let as_numbers = element.filter(|element| element.size() == bytes.len()).and_then(|element| {
            let lanes = bytes.chunks(element.scalar.size).take(element.lanes).map(|lane| element.scalar.format(lane));
            let mut lanes: Vec<_> = lanes.map(|text| text.parse().unwrap_or(Json::String(text))).collect();
            let value = Self::Scalar { element, value: if lanes.len() == 1 { lanes.remove(0) } else { lanes.into() } };
            let used = element.lanes * element.scalar.size;
            (value.bytes().ok()??[..used] == bytes[..used]).then_some(value)
        });
        as_numbers.unwrap_or_else(|| Self::Bytes { hex: bytes.iter().map(|byte| format!("{byte:02x}")).collect() })
    }

    pub fn memory_name(&self) -> Option<&String> {
        if let Self::Buffer { memory, .. } | Self::Image { memory, .. } = self { Some(memory) } else { None }
    }

    pub fn region(&self) -> Option<Region> {
        if let Self::Buffer { region, .. } | Self::Image { region, .. } = self { *region } else { None }
    }

    /// The memory as this argument sees it, without its contents.
    pub fn memory(&self, memories: &BTreeMap<String, Memory>) -> Option<Memory> {
        let whole = memories.get(self.memory_name()?)?;
        let size = self.region().map_or(whole.size, |region| region.size);
        Some(Memory { size, image: whole.image.clone(), access: whole.access, ..Memory::default() })
    }

    /// The bytes of a buffer that nothing has written, counted from this argument's first.
    pub fn unset(&self, memories: &BTreeMap<String, Memory>) -> Vec<[usize; 2]> {
        let Self::Buffer { memory, region } = self else { return Vec::new() };
        let Some(whole) = memories.get(memory) else { return Vec::new() };
        let Region { offset, size } = region.unwrap_or(Region { offset: 0, size: whole.size });
        let ranges = if whole.uninitialised && whole.before.is_none() { &[[0, whole.size]] } else { &whole.unset[..] };
        let own = ranges.iter().map(|range| range.map(|byte| byte.saturating_sub(offset).min(size)));
        own.filter(|[start, end]| start < end).collect()
    }

    /// The bytes of a by-value argument.
    pub fn bytes(&self) -> Result<Option<Vec<u8>>, String> {
        match self {
            Self::Scalar { element, value } => {
                let number = |json: &Json| Number::parse(&json.as_str().map_or_else(|| json.to_string(), Into::into));
                let lanes = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                element.encode_one(&lanes.iter().map(number).collect::<Result<Vec<_>, _>>()?).map(Some)
            }
            Self::Bytes { hex } => {
                let byte = |at| hex.get(at..at + 2).and_then(|pair| u8::from_str_radix(pair, 16).ok());
                let bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>();
                bytes.map(Some).ok_or_else(|| "\"hex\" must be pairs of hexadecimal digits".into())
            }
            _ => Ok(None),
        }
    }
}

/// One run of a kernel: its sizes, its arguments and its program.
///
/// It is a value. A change gives another launch and leaves every file as it is, until [`Self::save`] writes a new folder.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The file that it was read from, before any change.
    path: PathBuf,
    pub(crate) description: Description,
    /// `None` as long as it is what that file says.
    pub(super) changes: Option<Changes>,
}

/// The files of a changed launch that do not lie beside its launch file. Clones share the temp folders.
#[derive(Clone, Debug, Default)]
pub(super) struct Changes {
    /// The folder with the copies of its sources, once its program has changed.
    pub sources: Option<Arc<TempDir>>,
    /// The copies whose place the user's own files have taken.
    pub replaced: Vec<RelPath>,
    /// The folder of each data file that is new.
    pub data: BTreeMap<RelPath, Arc<TempDir>>,
}

impl Launch {
    /// Reads a launch file, and verifies its sizes, its arguments and every data file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let launch = Self::read(path.as_ref())?;
        for (name, memory) in &launch.description.memory {
            let mut files: Vec<_> = memory.before.iter().chain(&memory.after).collect();
            files.dedup();
            files.into_iter().try_for_each(|data| launch.verify(name, memory, data))?;
        }
        launch.description.program.program(launch.dir(), Text::Copies)?;
        Ok(launch)
    }

    /// As [`Self::open`], without the work of reading the data.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let path = path.canonicalize().context("read", path)?;
        let name = RelPath::confine(path.file_name().unwrap_or_default());
        let description: Description = document::read(path.parent().unwrap_or(&path), &name)?;
        description.validate().map_err(|problem| Error::Format { path: path.clone(), problem })?;
        Ok(Self { path, description, changes: None })
    }

    /// One that is in no file. Its data is in `data`, where a file may be longer than its memory.
    pub(crate) fn in_folders(description: Description, data: &Path, sources: Arc<TempDir>) -> Self {
        let changes = Some(Changes { sources: Some(sources), ..Changes::default() });
        Self {
            path: data.join(format!("{}{SUFFIX}", crate::files::names::safe(&description.kernel))),
            description,
            changes,
        }
    }

    fn verify(&self, name: &str, memory: &Memory, data: &DataFile) -> Result<()> {
        let path = self.locate_data(data)?;
        let length = path.metadata().context("read", &path)?.len();
        let problem = if length != memory.size as u64 {
            format!(
                "has {length} bytes, but the memory {name:?} has {}; copy the file again, or record again",
                memory.size
            )
        } else if data.crc32.is_some() && data.crc32 != Some(crc32(&path).context("read", &path)?) {
            "has changed since it was saved; if you meant that, delete its \"crc32\" in the launch file".into()
        } else {
            return Ok(());
        };
        Err(Error::Format { path, problem })
    }

    /// Whether `path` is named as launch files are.
    pub fn is_launch_file(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "json")
    }

    /// The absolute path of the file that it was read from, before any change.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it differs from that file.
    pub(crate) fn is_changed(&self) -> bool {
        self.changes.is_some()
    }

    /// The temp folder that holds its sources, if its program has changed.
    pub(crate) fn temp_sources(&self) -> Option<&Arc<TempDir>> {
        self.changes.as_ref()?.sources.as_ref()
    }

    /// The folder in which the paths of its program start.
    pub(crate) fn dir(&self) -> &Path {
        self.temp_sources().map_or(self.home(), |folder| folder.path())
    }

    /// The folder of its launch file.
    pub(super) fn home(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub(crate) fn locate_data(&self, data: &DataFile) -> Result<PathBuf> {
        let own = self.changes.as_ref().and_then(|changes| changes.data.get(&data.file));
        folder::locate(own.map_or(self.home(), |folder| folder.path()), &data.file)
    }

    /// Whether it was recorded on a device of this name.
    pub fn was_recorded_on(&self, device: &crate::device::Device) -> bool {
        self.description.recorded_on == Some(device.to_string())
    }

    /// Whether any argument is a buffer with bytes that nothing has written.
    pub(crate) fn has_unset_buffers(&self) -> bool {
        self.description.arguments.iter().any(|argument| !argument.value.unset(&self.description.memory).is_empty())
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.description.kernel
    }

    /// The number of work-items in each dimension.
    pub fn global(&self) -> &[usize] {
        &self.description.global
    }

    /// The size of a work-group, unless the runtime is left to choose.
    pub fn local(&self) -> Option<&[usize]> {
        self.description.local.as_deref()
    }

    /// The global id of the first work-item, unless it is zero.
    pub fn offset(&self) -> Option<&[usize]> {
        self.description.offset.as_deref()
    }
}

impl Description {
    /// The contents of its memories, before and after.
    pub fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        self.memory.values().flat_map(|memory| memory.before.iter().chain(&memory.after))
    }

    /// Each parameter with the argument of its name, wherever that stands.
    pub fn paired<'a>(&'a self, signature: &'a Signature) -> Result<Vec<(&'a Parameter, &'a Argument)>, Refusal> {
        if signature.parameters.len() != self.arguments.len() {
            return Err(Refusal::ArgumentCount { count: self.arguments.len(), signature: signature.clone().into() });
        }
        let pair = |(parameter, in_place): (&'a Parameter, &'a Argument)| {
            let named = [in_place]
                .into_iter()
                .chain(&self.arguments)
                .find(|argument| as_written(&argument.name) == parameter.name);
            let missing =
                || Refusal::NoArgument { parameter: parameter.name.clone(), signature: signature.clone().into() };
            Ok((parameter, named.ok_or_else(missing)?))
        };
        signature.parameters.iter().zip(&self.arguments).map(pair).collect()
    }

    pub fn validate(&self) -> Result<(), String> {
        Self::validate_sizes(&self.global, self.local.as_ref(), self.offset.as_ref())?;
        if self.program.units.is_empty() {
            return Err("the program has no units".into());
        }
        for (name, memory) in &self.memory {
            if memory.size == 0 || memory.image.as_ref().is_some_and(|image| image.size() != Some(memory.size)) {
                return Err(format!(
                    "the size of the memory {name:?} must be at least 1, and that of its image's pixels"
                ));
            }
            if memory.unset.iter().any(|&[start, end]| start > end || end > memory.size) {
                return Err(format!(
                    "each range that is \"unset\" of the memory {name:?} must lie in it, and end after it starts"
                ));
            }
        }
        let argument = |argument: &Argument| {
            self.validate_value(&argument.value).map_err(|e| format!("argument {}: {e}", argument.name))
        };
        self.arguments.iter().try_for_each(argument)
    }

    pub fn validate_sizes(
        global: &[usize],
        local: Option<&Vec<usize>>,
        offset: Option<&Vec<usize>>,
    ) -> Result<(), String> {
        let dimensions = global.len();
        if !(1..=3).contains(&dimensions) || global.contains(&0) {
            return Err("the global size needs one to three numbers, each at least 1".into());
        }
        if local.iter().chain(&offset).any(|sizes| sizes.len() != dimensions) {
            return Err(format!("the local size and the offset need as many numbers as the global size, {dimensions}"));
        }
        if local.is_some_and(|sizes| sizes.contains(&0)) {
            return Err("the local size must be at least 1".into());
        }
        Ok(())
    }

    fn validate_value(&self, value: &Value) -> Result<(), String> {
        let memory = |name: &String, image: bool| match self.memory.get(name) {
            Some(memory) if memory.image.is_some() == image => Ok(memory),
            _ => Err(format!("\"memory\" has no {} named {name:?}", if image { "image" } else { "buffer" })),
        };
        let Some(name) = value.memory_name() else { return value.bytes().map(drop) };
        let is_image = matches!(value, Value::Image { over: None, .. });
        let whole = memory(name, is_image)?.size;
        let Region { offset, size } = value.region().unwrap_or(Region { offset: 0, size: whole });
        if size == 0 || offset.saturating_add(size) > whole || is_image && size < whole {
            return Err(format!("its region is empty, or ends beyond the {whole} bytes of {name:?}"));
        }
        match value {
            Value::Image { over: Some(image), .. } if image.size().is_none_or(|needed| needed > size) => {
                Err(format!("its image is larger than the {size} bytes that it lies over"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_survives_the_file() {
        let nan_with_payload = 0x7fc0_1234u32.to_le_bytes();
        for (type_name, bytes, spelled) in [
            ("float", &0.1f32.to_le_bytes()[..], r#""value":0.1"#),
            ("float", &f32::NEG_INFINITY.to_le_bytes(), r#""value":"-inf""#),
            ("float", &nan_with_payload, r#""hex":"3412c07f""#),
            ("ulong", &[0xff; 8], r#""value":18446744073709551615"#),
            ("char2", &[0xff, 2], r#""value":[-1,2]"#),
            ("struct p", &[1, 2, 3], r#""hex":"010203""#),
        ] {
            let json = serde_json::to_string(&Value::by_value(Element::parse(type_name), bytes)).unwrap();
            assert!(json.contains(spelled), "{json}");
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap().bytes().unwrap().unwrap(), bytes);
        }
    }
}
