//! A launch with changes on top. The result is a launch file of its own in a temp folder, and the first stays as it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel_listing::c;
use walkdir::WalkDir;

use super::file::{Argument, Description, Launch, Origin, Value};
use super::request::{LaunchRequest, give};
use crate::data::document;
use crate::data::error::{IoContext, Result};
use crate::data::folder::{self, RelPath};
use crate::data::names;
use crate::data::problem::{ArgumentProblem, Problem};
use crate::data::recipe::Text;
use crate::data::scratch::Scratch;
use crate::data::signature::Signature;
use crate::data::source::options::{self, Edit, Item, Options};
use crate::data::source::{SourceFile, headers, layout, wrapper};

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
    /// Whether it leaves a launch as it is.
    pub fn is_empty(&self) -> bool {
        let is_same_program = self.includes.is_empty() && self.defines.is_empty() && self.options.is_empty();
        is_same_program && self.sources.is_empty() && self.request.local.is_none() && !self.changes_inputs()
    }

    /// Whether the recorded outputs are no longer the answer.
    pub(crate) fn changes_inputs(&self) -> bool {
        self.request.global.is_some() || !self.request.arguments.is_empty()
    }
}

impl Launch {
    /// The copies that its program is built from.
    fn copies(&self) -> Result<Vec<RelPath>> {
        let (dir, recipe) = (self.dir(), &self.description.program);
        let mut paths: Vec<_> = recipe.program(dir, Text::Copies)?.files.into_iter().map(|file| file.name).collect();
        if let Some(root) = self.source_root() {
            let entries = WalkDir::new(dir.join(root.as_path())).follow_root_links(false).into_iter().flatten();
            paths.extend(entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()));
        }
        let inside = paths.iter().filter_map(|path| path.strip_prefix(dir).ok());
        let named = recipe.units.iter().flat_map(|unit| unit.sources.iter().chain(unit.headers.values()));
        let mut copies: Vec<_> = inside.chain(named.map(RelPath::as_path)).map(RelPath::confine).collect();
        copies.sort();
        copies.dedup();
        Ok(copies)
    }

    /// The folder that stands for `/`, unless that is simply the launch's own, with whatever else lies there.
    fn source_root(&self) -> Option<&RelPath> {
        Some(&self.description.program.root).filter(|root| root.as_path().file_name().is_some())
    }

    /// The file that a copy was made of.
    fn original(&self, copy: &RelPath) -> Option<PathBuf> {
        Some(Path::new("/").join(copy.as_path().strip_prefix(self.source_root()?.as_path()).ok()?))
    }

    /// The user's name for a file that its program is built from.
    pub(crate) fn own_name(&self, file: &Path) -> PathBuf {
        let original = file.strip_prefix(self.dir()).ok().and_then(|copy| self.original(&RelPath::confine(copy)));
        original.unwrap_or_else(|| self.with_own_names(&file.to_string_lossy()).into())
    }

    /// The user's files that now differ from the copies that the launch runs.
    pub fn changed_originals(&self) -> Vec<PathBuf> {
        let has_changed = |copy: &RelPath| {
            let original = self.original(copy).filter(|original| headers::is_source_file(original))?;
            let is_replaced = self.origin.as_ref().is_some_and(|origin| origin.replaced.contains(copy));
            (!is_replaced && fs::read(&original).ok()? != folder::read(self.dir(), copy).ok()?).then_some(original)
        };
        self.copies().unwrap_or_default().iter().filter_map(has_changed).collect()
    }

    /// The copies of the files that `#line` directives in `files` name, under those names.
    pub(crate) fn files_of_line_marks(&self, files: &[SourceFile]) -> Vec<SourceFile> {
        let names = files.iter().flat_map(|file| c::directives(&file.text)).filter_map(|line| line.line_mark()?.1);
        let read = |name: String| {
            let copy = self.source_root()?.join(&name);
            let is_replaced = self.origin.as_ref().is_some_and(|origin| origin.replaced.contains(&copy));
            Some(SourceFile { text: folder::read(self.dir(), &copy).ok().filter(|_| !is_replaced)?, name: name.into() })
        };
        names.collect::<std::collections::BTreeSet<_>>().into_iter().filter_map(read).collect()
    }

    /// Links the launch file and all that it names into `dir`. Gives the new launch file.
    pub(crate) fn link_into(&self, dir: &Path) -> Result<PathBuf> {
        let memories = self.description.memory.values();
        let data = memories.flat_map(|memory| memory.before.iter().chain(&memory.after)).map(|data| data.file.clone());
        for file in self.copies()?.into_iter().chain(data) {
            folder::link(&folder::locate(self.dir(), &file)?, dir, &file)?;
        }
        document::write(dir, &RelPath::confine(self.path.file_name().unwrap_or_default()), &self.description)
    }

    /// The launch with every change but those to its arguments, which need the signature of the changed program.
    pub(crate) fn varied(&self, variation: &Variation) -> Result<Self> {
        let (mut launch, request) = (self.clone(), &variation.request);
        let description = &mut launch.description;
        if let Some(global) = &request.global {
            description.global.clone_from(global);
            description.offset.take_if(|offset| offset.iter().all(|&start| start == 0));
        }
        description.local = request.local.clone().or(description.local.take());
        for memory in description.memory.values_mut().filter(|_| variation.changes_inputs()) {
            memory.after = None;
        }
        description.validate().map_err(Problem::InvalidLaunch)?;

        let folder = Scratch::new()?;
        launch.path = launch.link_into(&folder.dumps())?;
        let mut origin = Origin { path: self.path().into(), replaced: Vec::new(), folder };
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
            origin.replaced.push(copy);
        }
        added.anchor(&cwd);
        launch.add_options(&added)?;
        launch.origin = Some(Arc::new(origin));
        launch.store()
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
    pub(crate) fn set_arguments(mut self, request: &LaunchRequest, signature: Option<&Signature>) -> Result<Self> {
        let dir = self.dir().to_owned();
        let Description { arguments, memory: memories, global, .. } = &mut self.description;
        for (index, spec) in request.arguments.iter().enumerate() {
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
                let key = if memories.contains_key(&name) { format!("{name} ({})", index + 1) } else { name.clone() };
                let file = RelPath::confine(format!("varied/{index}-{}.before.bin", names::safe(&name)));
                value = given.store(key, memories, &dir, file)?;
            }
            match place {
                Some(place) => arguments[place].value = value,
                None => arguments.push(Argument { name, value }),
            }
        }
        memories.retain(|key, _| arguments.iter().any(|argument| argument.value.memory_name() == Some(key)));
        self.store()
    }

    /// Asks for another version of OpenCL C.
    pub(crate) fn set_standard(mut self, standard: &str) -> Result<Self> {
        for unit in &mut self.description.program.units {
            let mut options = Options::parse(&unit.options);
            options.set_standard(standard);
            unit.options = options.to_string();
        }
        self.store()
    }

    /// Writes the description of a launch that is in its temp folder.
    fn store(self) -> Result<Self> {
        assert!(self.origin.is_some(), "only a launch of our own is written again");
        document::write(self.dir(), &RelPath::confine(self.path.file_name().unwrap_or_default()), &self.description)?;
        Ok(self)
    }

    /// `text`, with the names of the user's own folder in place of those of the temp folder.
    pub(crate) fn with_own_names(&self, text: &str) -> String {
        text.replace(&*self.dir().to_string_lossy(), &self.path().parent().unwrap_or(self.dir()).to_string_lossy())
    }
}
