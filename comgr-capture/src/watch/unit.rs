//! A translation unit of a running program: its text, its options, and its headers as they were when it was compiled.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernel_listing::c;
use ocldbg_inject::protocol::Named;

use super::capture::RunCapture;
use super::environment::{Surroundings, path, twin_options};
use super::matching::Finder;
use super::naming::{NamedText, Naming, unconditional_kernel};
use super::plan::RunPlan;
use crate::build::store;
use crate::error::Result;
use crate::files::folder::RelPath;
use crate::job::{Program, ProgramUnit, Source};
use crate::runtime::facts::RuntimeFacts;
use crate::source::options::{Item, Options};
use crate::source::{SourceFile, headers};

/// One of the program's calls, and what names its texts.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub runtime: &'static RuntimeFacts,
    pub surroundings: &'a Surroundings,
    pub options: &'a str,
    pub finder: &'a Finder,
    pub capture: &'a RunCapture,
}

#[derive(Clone)]
pub(super) struct SeenUnit {
    pub source: NamedText,
    pub in_memory: Vec<(String, NamedText)>,
    /// The program's own options.
    pub options: String,
    /// The same, and those of its environment, fit for another working directory.
    pub anchored: Options,
    /// Its texts as they came, each in the place from which it includes, and all that they include.
    roots: Vec<SourceFile>,
    pub headers: Vec<SourceFile>,
    cwd: PathBuf,
}

impl Context<'_> {
    /// Takes a unit down. `kernels` waits for the compiler's list of them, and is asked only if the text leaves doubt.
    pub fn unit(&self, text: &[u8], in_memory: &[Named], kernels: impl FnOnce() -> Vec<String>) -> Arc<SeenUnit> {
        let (cwd, from_environment) =
            (&self.surroundings.cwd, Options::parse(&self.surroundings.options(self.runtime)));
        let mut anchored = Options::parse(self.options);
        anchored.0.extend(from_environment.0.into_iter().filter(|item| !matches!(item, Item::Other(_))));
        anchored.anchor(cwd);

        // A runtime that searches the working directory does so first, as if the text were a file there.
        let searches_cwd = self.runtime.twins.searches_cwd;
        let home = if searches_cwd { cwd.join("<source>") } else { "/dev/null/<source>".into() };
        let texts = [text].into_iter().chain(in_memory.iter().map(|header| &header.value[..]));
        let roots: Vec<_> = texts.map(|text| SourceFile { name: home.clone(), text: text.into() }).collect();
        let headers::Scan { files: headers, too_large, .. } = headers::scan(&roots, &anchored);
        too_large.iter().for_each(|path| self.capture.warn(headers::left_out(path)));
        let is_beside = |operand: &[u8]| {
            operand.split(|&byte| byte == b'"').nth(1).is_some_and(|name| cwd.join(path(name)).is_file())
        };
        if searches_cwd
            && roots
                .iter()
                .flat_map(|root| c::directives(&root.text))
                .any(|line| line.name == "include" && is_beside(&line.operand))
        {
            anchored.0.insert(0, Item::Include(cwd.clone()));
        }

        let all = || roots.iter().chain(&headers).map(|file| &file.text[..]);
        let keeps_numbers = anchored.to_string().contains("LINE") || all().any(can_see_line_numbers);
        let naming = Naming { cwd, finder: self.finder, keeps_numbers };
        let kernel = || {
            unconditional_kernel(text)
                .or_else(|| kernels().into_iter().next())
                .or_else(|| c::kernels(text).into_iter().next())
        };
        let header = |header: &Named| {
            let name = String::from_utf8_lossy(&header.name).into_owned();
            let stem = Path::new(&name).file_stem().map(|stem| stem.to_string_lossy().into_owned());
            (name, naming.name(&header.value, || stem, |text, name| self.capture.generated(text, name)))
        };
        Arc::new(SeenUnit {
            source: naming.name(text, kernel, |text, name| self.capture.generated(text, name)),
            in_memory: in_memory.iter().map(header).collect(),
            options: self.options.into(),
            anchored,
            roots,
            headers,
            cwd: cwd.clone(),
        })
    }
}

/// Whether a text may compute something from its line numbers. A header that a macro names may be one that we missed.
fn can_see_line_numbers(text: &[u8]) -> bool {
    let is_computed = |line: c::Directive| line.name == "include" && !matches!(line.operand.first(), Some(b'"' | b'<'));
    c::identifiers(text).any(|word| matches!(&*word.spelling, b"__LINE__" | b"__builtin_LINE"))
        || c::directives(text).any(is_computed)
}

impl SeenUnit {
    fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.roots.iter().chain(&self.headers)
    }

    /// Whether it passes the plan's filter.
    pub fn names_any(&self, plan: &RunPlan) -> bool {
        let Some(pattern) = RunPlan::pattern(plan.only.iter().chain(plan.record.iter().map(|spec| &spec.kernel)))
        else {
            return false;
        };
        plan.only.is_empty() || self.files().any(|file| pattern.is_match(&String::from_utf8_lossy(&file.text)))
    }

    /// Whether compiling it again now, in `cwd`, would read the headers that the program's own call read.
    fn is_current(&self, cwd: &Path) -> bool {
        self.cwd == cwd && headers::find(&self.roots, &self.anchored) == self.headers
    }

    /// The same unit, with copies of its headers under `dir`. `None` if an absolute name would get past the copies.
    pub fn with_copies(&self, dir: &Path) -> Result<Option<Self>> {
        let is_absolute = |line: c::Directive| line.name == "include" && line.operand.get(1) == Some(&b'/');
        if self.files().any(|file| c::directives(&file.text).any(is_absolute)) {
            return Ok(None);
        }
        let mut hasher = crc32fast::Hasher::new();
        self.headers.iter().for_each(|header| hasher.update(&header.text));
        let root = RelPath::confine(format!("as-compiled-{:08x}", hasher.finalize()));
        let copies = store::copy_sources(dir, &root, &self.headers)?;
        let mut unit = self.clone();
        unit.anchored.relocate(&dir.join(root.as_path()));
        unit.options = unit.anchored.to_string();
        unit.headers = copies.iter().map(|copy| SourceFile::read(&dir.join(copy.as_path()))).collect::<Result<_>>()?;
        Ok(Some(unit))
    }
}

/// All that one build or link is made of.
pub(super) struct SeenProgram {
    pub units: Vec<Arc<SeenUnit>>,
    pub link_options: Option<String>,
    /// The compiler's working directory, if it is to be the program's.
    pub directory: Option<PathBuf>,
}

impl SeenProgram {
    pub fn new(units: Vec<Arc<SeenUnit>>, link_options: Option<String>, context: &Context<'_>) -> Self {
        Self {
            units,
            link_options,
            directory: context.runtime.twins.searches_cwd.then(|| context.surroundings.cwd.clone()),
        }
    }

    /// A link. If a header has changed since its unit was compiled, the twin is built from copies, where it can be.
    pub fn linked(units: Vec<Arc<SeenUnit>>, context: &Context<'_>) -> Result<Option<Self>> {
        let link_options = Some(twin_options(context.options, context.runtime, &context.surroundings.cwd));
        if units.iter().all(|unit| unit.is_current(&context.surroundings.cwd)) {
            return Ok(Some(Self::new(units, link_options, context)));
        }
        let copies = units.iter().map(|unit| Ok(unit.with_copies(context.capture.view())?.map(Arc::new)));
        Ok(copies.collect::<Result<Option<_>>>()?.map(|units| Self { units, link_options, directory: None }))
    }

    pub fn program(&self, runtime: &RuntimeFacts) -> Program {
        let unit = |unit: &Arc<SeenUnit>| ProgramUnit {
            source: Source::Text(unit.source.numbered.clone()),
            options: Options(vec![Item::Verbatim(twin_options(&unit.options, runtime, &unit.cwd))]),
            headers: unit
                .in_memory
                .iter()
                .map(|(name, text)| (name.clone(), Source::Text(text.numbered.clone())))
                .collect(),
        };
        Program {
            units: self.units.iter().map(unit).collect(),
            link_options: self.link_options.clone(),
            files: self.units.iter().flat_map(|unit| unit.headers.clone()).collect(),
            tree: None,
        }
    }

    /// What to call it: after the user's file that holds its kernels, else after one that the compiler says it has.
    pub fn name(&self, kernels: &[String]) -> String {
        let texts = || self.units.iter().map(|unit| &unit.source);
        let files = || texts().flat_map(NamedText::user_files);
        let holds_kernels = |file: &&SourceFile| match kernels {
            [] => !c::kernels(&file.text).is_empty(),
            _ => {
                c::identifiers(&file.text).any(|word| kernels.iter().any(|kernel| kernel.as_bytes() == &*word.spelling))
            }
        };
        // A file that only declares or calls a kernel is the worse choice.
        let main =
            files().filter(holds_kernels).max_by_key(|file| (!c::kernels(&file.text).is_empty(), file.text.len()));
        let stem = |file: &SourceFile| Some(file.name.file_stem()?.to_string_lossy().into_owned());
        let guesses = || texts().filter_map(|text| text.kernel.as_ref());
        let kernel = guesses().find(|guess| kernels.contains(guess)).or(kernels.first()).or(guesses().next());
        main.and_then(stem)
            .or(kernel.cloned())
            .or_else(|| files().next().and_then(stem))
            .unwrap_or_else(|| "source".into())
    }
}
