//! Changes to a launch. Each gives a new one, whose new files are in temp folders, and the first stays as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Arc;

use kernel_listing::c;

use super::file::{Argument, DataFile, Description, Launch, TEXT_FILE, Value};
use super::request::{ArgumentSpec, LaunchRequest, give};
use crate::error::problem::{ArgumentProblem, Problem};
use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::files::names;
use crate::job::recipe::{Recipe, Text, Unit};
use crate::source::options::{self, Edit, Item, Options};
use crate::source::{SourceFile, headers, layout, temp_folder, wrapper};
use crate::types::element::{Class, Scalar};
use crate::types::signature::Signature;

/// Changes to a launch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Variation {
    /// The sizes and the arguments that take the place of the launch's own.
    pub request: LaunchRequest,
    /// More folders to search for headers.
    pub includes: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`. Each takes the place of the launch's own of that name.
    pub defines: Vec<String>,
    /// Options that go after the launch's own.
    pub options: String,
    /// Files that each take the place of the launch's copy of them.
    pub sources: Vec<PathBuf>,
}

impl Variation {
    fn changes_program(&self) -> bool {
        !(self.includes.is_empty() && self.defines.is_empty() && self.options.is_empty() && self.sources.is_empty())
    }
}

impl LaunchRequest {
    /// Whether, on top of a launch, it makes the recorded outputs no longer the answer.
    pub(crate) fn changes_inputs(&self) -> bool {
        self.global.is_some() || !self.arguments.is_empty()
    }
}

impl Launch {
    /// This launch with the sizes and the arguments that `request` gives. Its program stays, so an executable of this
    /// launch runs the new one too. `signature` is that of its kernel.
    pub fn with(&self, request: &LaunchRequest, signature: &Signature) -> Result<Self> {
        self.with_sizes(request)?.with_arguments(&request.arguments, Some(signature))
    }

    /// The launch with every change but those to its arguments, which need the signature of the changed program.
    pub(crate) fn varied(&self, variation: &Variation) -> Result<Self> {
        let launch = self.with_sizes(&variation.request)?;
        if variation.changes_program() { launch.with_program_changes(variation) } else { Ok(launch) }
    }

    fn with_sizes(&self, request: &LaunchRequest) -> Result<Self> {
        let mut launch = self.clone();
        if !request.changes_inputs() && request.local.is_none() {
            return Ok(launch);
        }
        launch.changes.get_or_insert_default();
        let description = &mut launch.description;
        if let Some(global) = &request.global {
            description.global.clone_from(global);
            description.offset.take_if(|offset| offset.iter().all(|&start| start == 0));
        }
        description.local = request.local.clone().or(description.local.take());
        for memory in description.memory.values_mut().filter(|_| request.changes_inputs()) {
            memory.after = None;
        }
        description.validate().map_err(Problem::InvalidLaunch)?;
        Ok(launch)
    }

    fn with_program_changes(&self, variation: &Variation) -> Result<Self> {
        let (folder, mut launch) = (temp_folder()?, self.clone());
        for copy in launch.copies()? {
            folder::link(&folder::locate(launch.dir(), &copy)?, folder.path(), &copy)?;
        }
        launch.changes.get_or_insert_default().sources = Some(folder.into());
        let cwd = std::env::current_dir().context("find", "the working directory".as_ref())?;
        if let Some(missing) = variation.includes.iter().find(|include| !include.is_dir()) {
            return Err(Problem::NoIncludeFolder { path: missing.clone() }.into());
        }
        let defines = variation.defines.iter().cloned().map(Item::Define);
        let items = variation.includes.iter().cloned().map(Item::Include).chain(defines);
        let mut added = Options(items.chain(Options::parse(&variation.options).0).collect());
        for source in &variation.sources {
            let file = SourceFile::of_user(source)?;
            let copy = self.copy_for(&file)?;
            folder::write(launch.dir(), &copy, &wrapper::numbered(&file.name, 1, &file.text))?;
            // An edit may include a header that the launch has never seen.
            added.0.extend(file.name.parent().map(|dir| Item::Include(dir.into())));
            launch.changes.get_or_insert_default().replaced.push(copy);
        }
        added.anchor(&cwd);
        launch.add_options(&added)?;
        Ok(launch)
    }

    /// Adds options to every unit, and copies of the headers that only they lead to.
    fn add_options(&mut self, added: &Options) -> Result<()> {
        let (dir, recipe) = (self.dir().to_owned(), &mut self.description.program);
        let program = recipe.program(&dir, Text::Copies)?;
        for (unit, built) in recipe.units.iter_mut().zip(&program.units) {
            let is_overridden = |item: &Item| {
                let own = Options(vec![item.clone()]);
                own.defines().any(|(name, _)| added.defines().any(|(other, _)| name == other))
                    || own.standard().is_some() && added.standard().is_some()
            };
            let kept = options::edit(&unit.options, |item| if is_overridden(item) { Edit::Drop } else { Edit::Keep });
            unit.options = options::join([kept, added.to_string()]);
            let found = headers::find(&program.files, &Options([&built.options.0[..], &added.0].concat()));
            for header in found.iter().filter(|header| added.includes().any(|include| header.name.starts_with(include)))
            {
                let copy = recipe.root.join(layout::home(&header.name).as_path());
                if folder::locate(&dir, &copy).is_err() {
                    folder::write(&dir, &copy, &header.text)?;
                }
            }
        }
        Ok(())
    }

    /// The copy that a file of the user's stands for: that of this very file, of its name, or of the kernel that it has.
    fn copy_for(&self, file: &SourceFile) -> Result<RelPath> {
        let (copies, kernel) = (self.copies()?, self.kernel().to_owned());
        let units = &self.description.program.units;
        let is_text = |copy: &RelPath| {
            units.iter().flat_map(|unit| &unit.sources).any(|own| RelPath::confine(own.as_path()) == *copy)
        };
        let has_kernel =
            |copy: &RelPath| folder::read(self.dir(), copy).is_ok_and(|text| c::kernels(&text).contains(&kernel));
        // A file that only a `#line` directive names is not compiled.
        let compiled = self.description.program.program(self.dir(), Text::Copies)?.files;
        let marked = self.files_of_line_marks(&compiled);
        let is_only_marked = |copy: &RelPath| {
            marked.iter().any(|file| copy.as_path().ends_with(RelPath::confine(&file.name).as_path()))
                && !is_text(copy)
                && compiled.iter().all(|file| !file.name.ends_with(copy.as_path()))
        };
        let copies: Vec<_> = copies.into_iter().filter(|copy| !is_only_marked(copy)).collect();
        let declares_it = c::kernels(&file.text).contains(&kernel);
        let tests: [&dyn Fn(&RelPath) -> bool; 4] = [
            &|copy| self.original(copy).as_ref() == Some(&file.name),
            &|copy| copy.as_path().file_name() == file.name.file_name(),
            &|copy| declares_it && has_kernel(copy),
            &|copy| is_text(copy) && (copies.len() == 1 || declares_it),
        ];
        for test in tests {
            if let [only] = copies.iter().filter(|copy| test(copy)).collect::<Vec<_>>()[..] {
                return Ok(only.clone());
            }
        }
        let choices = copies.iter().map(|copy| self.original(copy).unwrap_or(copy.as_path().into())).collect();
        Err(Problem::NoSuchSource { path: file.name.clone(), choices }.into())
    }

    /// Gives arguments new values. Without a signature, as the program does not build, they can have none.
    pub(crate) fn with_arguments(mut self, specs: &[ArgumentSpec], signature: Option<&Signature>) -> Result<Self> {
        for spec in specs {
            let file = self.free_data_file(spec.name());
            let changes = self.changes.get_or_insert_default();
            let Description { arguments, memory: memories, global, .. } = &mut self.description;
            let name = spec.name().to_owned();
            let place = arguments.iter().position(|argument| argument.name == name);
            let mut value = Value::Unrecorded { reason: "its program did not build".into() };
            if let Some(signature) = signature {
                let unfit =
                    |problem| Problem::Argument { name: name.clone(), problem, signature: signature.clone().into() };
                let parameter = signature.parameters.iter().find(|parameter| parameter.name == name);
                let parameter = parameter.ok_or_else(|| unfit(ArgumentProblem::NoSuchParameter))?;
                let like = place.and_then(|place| arguments[place].value.memory(memories));
                let given = give(parameter, Some(spec), global, like.as_ref()).map_err(unfit)?;
                // Other arguments may share the memory that this one had.
                let key =
                    names::numbered(&name, "").find(|key| !memories.contains_key(key)).expect("numbers do not run out");
                let folder = Arc::new(temp_folder()?);
                value = given.store(key, memories, folder.path(), file.clone())?;
                changes.data.insert(file, folder);
            }
            match place {
                Some(place) => arguments[place].value = value,
                None => arguments.push(Argument { name, value }),
            }
        }
        Ok(self.without_unused_data())
    }

    /// The launch with a program of one text in place of its own.
    pub(crate) fn with_text(mut self, text: &[u8], options: &str) -> Result<Self> {
        let (folder, file) = (temp_folder()?, RelPath::confine(TEXT_FILE));
        folder::write(folder.path(), &file, text)?;
        let unit = Unit { sources: vec![file], options: options.into(), headers: BTreeMap::new() };
        let root = RelPath::try_from(".".to_owned()).expect("it stays inside");
        self.description.program =
            Recipe { units: vec![unit], link_options: None, root, layout: layout::Layout::default() };
        let changes = self.changes.get_or_insert_default();
        (changes.sources, changes.replaced) = (Some(folder.into()), Vec::new());
        Ok(self)
    }

    /// The launch with other last bits in each float of its buffers, if it has any. Zeros and infinities stay.
    pub(crate) fn nudged(&self, signature: &Signature, seed: u64) -> Result<Option<Self>> {
        let (mut launch, mut done) = (self.clone(), BTreeSet::new());
        for (parameter, Argument { value, .. }) in self.description.paired(signature)? {
            let (floats, stride) = (parameter.floats().places, parameter.datatype().size());
            let Value::Buffer { memory, region } = value else { continue };
            if floats.is_empty() || !done.insert(memory) {
                continue;
            }
            let mut bytes = self.contents(memory)?;
            let range = region.map_or(0..bytes.len(), |it| it.offset..it.offset + it.size);
            for (index, element) in bytes[range].chunks_exact_mut(stride).enumerate() {
                for &(at, size) in &floats {
                    let number = Scalar::find(Class::Float, size).map(|it| it.decode(&element[at..]).as_f64());
                    let noise = BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, memory, index, at)) as u8;
                    element[at] ^=
                        if number.is_some_and(f64::is_normal) { noise & (2 * size as u8 - 1).min(15) } else { 0 };
                }
            }
            launch = launch.with_contents(memory, &bytes)?;
        }
        Ok((!done.is_empty()).then_some(launch))
    }

    /// What a memory holds before the launch.
    pub(crate) fn contents(&self, name: &str) -> Result<Vec<u8>> {
        let memory = &self.description.memory[name];
        let file = memory.before.as_ref().map(|data| self.locate_data(data)).transpose()?;
        let mut bytes = file.map(|file| std::fs::read(&file).context("read", &file)).transpose()?.unwrap_or_default();
        bytes.resize(memory.size, 0);
        Ok(bytes)
    }

    /// The launch with these bytes in a memory, which gets their size. It has no recorded outputs.
    pub(crate) fn with_contents(mut self, name: &str, bytes: &[u8]) -> Result<Self> {
        let (folder, file) = (Arc::new(temp_folder()?), self.free_data_file(name));
        folder::write(folder.path(), &file, bytes)?;
        self.description.memory.values_mut().for_each(|memory| memory.after = None);
        let memory = self.description.memory.get_mut(name).expect("the launch has it");
        (memory.size, memory.before) = (bytes.len(), Some(DataFile { file: file.clone(), crc32: None }));
        memory.unset = memory.unset.iter().map(|range| range.map(|byte| byte.min(bytes.len()))).collect();
        self.changes.get_or_insert_default().data.insert(file, folder);
        Ok(self.without_unused_data())
    }

    fn free_data_file(&self, name: &str) -> RelPath {
        let is_free = |file: &RelPath| self.description.data_files().all(|data| data.file != *file);
        let stem = format!("varied/{}", names::safe(name));
        names::numbered(&stem, ".before.bin").map(RelPath::confine).find(is_free).expect("numbers do not run out")
    }

    /// Lets go of the memories that no argument has, and of the files that no memory has.
    pub(crate) fn without_unused_data(mut self) -> Self {
        let Description { arguments, memory: memories, .. } = &mut self.description;
        memories.retain(|key, _| arguments.iter().any(|argument| argument.value.memory_name() == Some(key)));
        if let Some(changes) = &mut self.changes {
            changes.data.retain(|file, _| self.description.data_files().any(|data| data.file == *file));
        }
        self
    }

    /// The launch with another version of OpenCL C.
    pub(crate) fn with_standard(mut self, standard: &str) -> Self {
        self.changes.get_or_insert_default();
        for unit in &mut self.description.program.units {
            let mut options = Options::parse(&unit.options);
            options.set_standard(standard);
            unit.options = options.to_string();
        }
        self
    }
}
