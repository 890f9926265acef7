//! A launch that a user describes: sizes, and `NAME[LEN]=VALUE` for each argument.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::data_files::{self, MAX_BUFFER};
use super::file::{Argument, DataFile, Description, Launch, Memory, Value};
use super::image::{Addressing, ChannelOrder, ChannelType, Filter, Image, ImageType};
use crate::capture::Capture;
use crate::capture::manifest::Build;
use crate::capture::paths::SESSION;
use crate::capture::session::Room;
use crate::error::Result;
use crate::error::problem::ArgumentProblem::{self, Unfit};
use crate::error::problem::Problem;
use crate::files::document::{self, Document};
use crate::files::folder::{self, RelPath};
use crate::files::names;
use crate::types::datatype::DataType;
use crate::types::element::Number;
use crate::types::signature::{Parameter, ParameterKind, Signature};

const DEFAULT_GLOBAL: usize = 64;

/// One `NAME[LEN]=VALUE`.
#[derive(Clone, Debug)]
pub struct ArgumentSpec {
    name: String,
    length: Option<usize>,
    value: Spec,
    text: String,
}

#[derive(Clone, Debug)]
enum Spec {
    List(Vec<Number>),
    Iota,
    Uninitialised,
    Fill(Vec<Number>),
    File(PathBuf),
    Local(usize),
}

impl fmt::Display for ArgumentSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl ArgumentSpec {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// The file that holds its value, if one does.
    pub fn file(&self) -> Option<&Path> {
        if let Spec::File(path) = &self.value { Some(path) } else { None }
    }
}

impl FromStr for ArgumentSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "VALUE is 64, 1,2,3, iota, fill:1.5, @data.npy, @data.bin or local:BYTES";
        let (name, value) = text.split_once('=').ok_or(format!("expected NAME=VALUE, where {FORMS}"))?;
        let count = |text: &str| text.parse().ok().filter(|&n| n > 0).ok_or(format!("{text:?} is not a count above 0"));
        let numbers = |list: &str| list.split(',').map(Number::parse).collect::<Result<_, _>>();
        let (name, length) = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((name, length)) => (name, Some(count(length)?)),
            None => (name, None),
        };
        let value = match (value.strip_prefix('@'), value.split_once(':')) {
            (Some(path), _) => Spec::File(path.into()),
            (_, Some(("fill", list))) => Spec::Fill(numbers(list)?),
            (_, Some(("local", bytes))) => Spec::Local(count(bytes)?),
            _ if value == "iota" => Spec::Iota,
            _ if matches!(value, "uninitialised" | "uninitialized") => Spec::Uninitialised,
            _ => Spec::List(numbers(value).map_err(|error| format!("{error}; {FORMS}"))?),
        };
        Ok(Self { name: name.into(), length, value, text: text.into() })
    }
}

/// The launch that a user asks for, before the kernel's signature is known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LaunchRequest {
    /// The kernel. It may be left out if the program has only one.
    pub kernel: Option<String>,
    /// The number of work-items in each dimension. By default 64, or one work-group of a size that is set.
    pub global: Option<Vec<usize>>,
    /// The size of a work-group. By default what the kernel requires, else the runtime's choice.
    pub local: Option<Vec<usize>>,
    /// The arguments. A buffer or image that is not named is zeroed.
    pub arguments: Vec<ArgumentSpec>,
}

/// What an argument is given.
pub(super) enum Given {
    Plain(Value),
    /// A memory of its own, and its contents unless they are all zero.
    Memory(Memory, Option<Vec<u8>>),
}

impl Given {
    /// Enters a memory under `key`, with its contents in `file` in `dir`.
    pub fn store(
        self,
        key: String,
        memories: &mut BTreeMap<String, Memory>,
        dir: &Path,
        file: RelPath,
    ) -> Result<Value> {
        let (mut memory, contents) = match self {
            Self::Plain(value) => return Ok(value),
            Self::Memory(memory, contents) => (memory, contents),
        };
        if let Some(bytes) = contents {
            folder::write(dir, &file, &bytes)?;
            memory.before = Some(DataFile::of(dir, file)?);
        }
        let is_image = memory.image.is_some();
        memories.insert(key.clone(), memory);
        Ok(if is_image {
            Value::Image { memory: key, region: None, over: None }
        } else {
            Value::Buffer { memory: key, region: None }
        })
    }
}

impl LaunchRequest {
    /// Which of a program's kernels is meant.
    pub fn choose<'a>(&self, kernels: &'a [String]) -> Result<&'a str> {
        Ok(match (&self.kernel, kernels) {
            (_, []) => Err(Problem::NoKernels),
            (None, [only]) => Ok(only),
            (None, _) => Err(Problem::SeveralKernels { kernels: kernels.into() }),
            (Some(name), _) => (kernels.iter().find(|kernel| *kernel == name))
                .ok_or_else(|| Problem::NoSuchKernel { name: name.clone(), kernels: kernels.into() }),
        }?)
    }

    /// Writes the launch into the capture's `debug` folder, with the data and a copy of the build's sources.
    pub fn save(&self, capture: &Capture, build: &Build, signatures: &[Signature]) -> Result<Launch> {
        let kernels: Vec<_> = signatures.iter().map(|signature| signature.kernel.clone()).collect();
        let kernel = self.choose(&kernels)?;
        let signature =
            signatures.iter().find(|signature| signature.kernel == kernel).expect("it was chosen among them");
        let unfit =
            |name: &str, problem| Problem::Argument { name: name.into(), problem, signature: signature.clone().into() };
        if let Some(spec) = self.arguments.iter().find(|spec| signature.parameters.iter().all(|p| p.name != spec.name))
        {
            return Err(unfit(&spec.name, ArgumentProblem::NoSuchParameter).into());
        }
        let (global, local) = self.sizes(signature);
        // Whatever can refuse the launch comes before the files of the last one are replaced.
        Description::validate_sizes(&global, local.as_ref(), None).map_err(Problem::InvalidLaunch)?;
        let given = signature.parameters.iter().map(|parameter| {
            let spec = self.arguments.iter().rfind(|spec| spec.name == parameter.name);
            give(parameter, spec, &global, None).map_err(|problem| unfit(&parameter.name, problem))
        });
        let given: Vec<_> = given.collect::<Result<_, _>>()?;

        let inputs = self.files().collect();
        let (room, session) = (Room::for_launch(capture.dir(), kernel, &inputs)?, RelPath::confine(SESSION));
        let home = capture.dir().join(SESSION);
        let files = RelPath::confine(room.data.as_path().file_name().unwrap_or_default());
        let (mut arguments, mut memories) = (Vec::new(), BTreeMap::new());
        for (Parameter { name, .. }, given) in signature.parameters.iter().zip(given) {
            let file = files.join(format!("{}-{}.before.bin", arguments.len(), names::safe(name)));
            let value = given.store(name.clone(), &mut memories, &home, file)?;
            arguments.push(Argument { name: name.clone(), value });
        }

        let program = super::sources::copy_program(capture.dir(), build, &session, &files)?;
        let kernel = kernel.to_owned();
        let description = Description {
            format: Description::VERSION,
            kernel,
            recorded_on: None,
            lacks: Vec::new(),
            global,
            local,
            offset: None,
            arguments,
            memory: memories,
            program,
        };
        description.validate().map_err(Problem::InvalidLaunch)?;
        let file = document::write(capture.dir(), &room.file, &description)?;
        room.enter(capture.dir())?;
        Launch::read(&file)
    }

    /// The data files that its arguments name.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.arguments.iter().filter_map(ArgumentSpec::file).map(|file| data_files::split(file).0)
    }

    /// The global and the local size that a launch of this kernel gets.
    pub fn sizes(&self, signature: &Signature) -> (Vec<usize>, Option<Vec<usize>>) {
        let required = signature.required_local.clone().map(|mut sizes| {
            let needed = sizes.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
            sizes.truncate(needed.max(self.global.as_ref().map_or(1, Vec::len)));
            sizes
        });
        let local = self.local.clone().or(required);
        let global = self.global.clone().unwrap_or_else(|| match local.as_deref() {
            None | Some([0]) => vec![DEFAULT_GLOBAL],
            Some([size]) => vec![DEFAULT_GLOBAL.next_multiple_of(*size)],
            Some(sizes) => sizes.to_vec(),
        });
        (global, local)
    }
}

/// A memory takes its length, its access and its image's format from the one that it is to be `like`.
pub(super) fn give(
    parameter: &Parameter,
    spec: Option<&ArgumentSpec>,
    global: &[usize],
    like: Option<&Memory>,
) -> Result<Given, ArgumentProblem> {
    let plain = |value| Ok(Given::Plain(value));
    let memory = |image, (size, contents)| {
        let access = like.and_then(|like| like.access);
        let uninitialised = spec.is_some_and(|spec| matches!(spec.value, Spec::Uninitialised));
        Ok(Given::Memory(Memory { size, image, access, uninitialised, ..Memory::default() }, contents))
    };
    match (parameter.kind, spec.map(|spec| &spec.value)) {
        (ParameterKind::Local, Some(&Spec::Local(size))) => plain(Value::Local { size }),
        (ParameterKind::Local, _) => Err(ArgumentProblem::NeedsLocalSize),
        (_, Some(Spec::Local(_))) => Err(Unfit("it is not a pointer to local memory".into())),
        (ParameterKind::Value, value) => plain(Value::by_value(parameter.element, &by_value(parameter, value)?)),
        (ParameterKind::Buffer, _) => {
            let (datatype, items) =
                (parameter.datatype(), global.iter().fold(1, |all, &size| size.saturating_mul(all)));
            memory(None, contents(&datatype, spec, like.map_or(items, |like| like.size.div_ceil(datatype.size())))?)
        }
        (ParameterKind::Image, _) => {
            let image = like.and_then(|like| like.image.clone()).map_or_else(|| new_image(parameter, global), Ok)?;
            let (pixel, pixels) = (image.pixel(), image.size().unwrap_or(usize::MAX) / image.pixel().size());
            let (size, contents) = contents(&DataType::Element(pixel), spec, pixels)?;
            if image.size() != Some(size) {
                return Err(Unfit(format!("the image is {pixels} of {pixel}, and the data has another size")));
            }
            memory(Some(image), (size, contents))
        }
        (ParameterKind::Sampler, None) => {
            plain(Value::Sampler { normalized: false, addressing: Addressing::ClampToEdge, filter: Filter::Nearest })
        }
        (ParameterKind::Sampler, Some(_)) => {
            Err(Unfit("a sampler takes no value here; edit it in the launch file".into()))
        }
        (ParameterKind::Pipe, _) => Err(ArgumentProblem::Pipe),
    }
}

/// An image of one `float4` for each work-item.
fn new_image(parameter: &Parameter, global: &[usize]) -> Result<Image, ArgumentProblem> {
    let (kind, dimensions) = match parameter.type_name.as_str() {
        "image2d_t" => (ImageType::Image2d, 2),
        "image3d_t" => (ImageType::Image3d, 3),
        other => return Err(ArgumentProblem::NeedsRecording(other.into())),
    };
    let extent = std::array::from_fn(|axis| *global.get(axis).filter(|_| axis < dimensions).unwrap_or(&1));
    Ok(Image { kind, channel_order: ChannelOrder::Rgba, channel_type: ChannelType::Float, extent, row_pitch: None })
}

fn by_value(parameter: &Parameter, value: Option<&Spec>) -> Result<Vec<u8>, ArgumentProblem> {
    let bytes = match (value, parameter.datatype()) {
        (Some(Spec::File(path)), datatype) => data_files::read(path, &parameter.name, &datatype)?,
        (_, DataType::Opaque(_)) => return Err(ArgumentProblem::NeedsFile),
        (Some(Spec::List(numbers) | Spec::Fill(numbers)), datatype) => datatype.encode_one(numbers)?,
        _ => return Err(ArgumentProblem::NeedsValue),
    };
    match parameter.size {
        Some(size) if size != bytes.len() => {
            Err(Unfit(format!("it takes {size} bytes, and was given {}", bytes.len())))
        }
        _ => Ok(bytes),
    }
}

/// A memory's size, and its contents unless they are all zero.
fn contents(
    datatype: &DataType,
    spec: Option<&ArgumentSpec>,
    items: usize,
) -> Result<(usize, Option<Vec<u8>>), String> {
    let stride = datatype.size();
    let size_of = |length: usize| {
        let size = length.checked_mul(stride).filter(|&size| size <= MAX_BUFFER);
        size.ok_or(format!("{length} elements are more than the limit of {} GiB", MAX_BUFFER >> 30))
    };
    let Some(spec) = spec else { return Ok((size_of(items)?, None)) };
    let length = spec.length.unwrap_or(items);
    let mut bytes = match &spec.value {
        Spec::Uninitialised => return Ok((size_of(length)?, None)),
        Spec::Fill(numbers) if numbers[..] == [Number::Integer(0)] => return Ok((size_of(length)?, None)),
        Spec::Fill(numbers) => size_of(length).and(datatype.encode_one(numbers))?.repeat(length),
        Spec::Iota => {
            size_of(length)?;
            datatype.encode((0..(length * datatype.scalars().len()) as i128).map(Number::Integer))?
        }
        Spec::List(numbers) => datatype.encode(numbers.iter().copied())?,
        Spec::File(path) => data_files::read(path, &spec.name, datatype)?,
        Spec::Local(_) => unreachable!("`give` has refused it"),
    };
    if bytes.is_empty() || !bytes.len().is_multiple_of(stride) {
        return Err(format!("its {} bytes are not one or more elements of {stride} bytes", bytes.len()));
    }
    if let Some(length) = spec.length {
        let size = size_of(length)?;
        if matches!(spec.value, Spec::List(_)) && bytes.len() > size {
            return Err(format!("there are more values than the {length} elements"));
        }
        bytes.resize(size, 0);
    }
    Ok((bytes.len(), Some(bytes)))
}
