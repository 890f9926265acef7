//! One build of a capture, read no further than is asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use comgr_capture::{Build, Capture, Disassembler, FileFormat, Origin, Stage};
use dwarf_check::inspect::CodeMap;
use kernel_listing::{Code, Disassemble, Language, Listing, Part, Place, Program, Text};

use super::sources::Sources;
use crate::output;

pub struct View<'a> {
    pub capture: &'a Capture,
    pub build: &'a Build,
    pub sources: Sources<'a>,
    /// Runtimes list them in an order of their own.
    pub kernels: BTreeSet<&'a str>,
    final_code: OnceCell<Result<Vec<Rc<Code>>, String>>,
    /// One serves all its code objects.
    disassembler: OnceCell<Result<Rc<RefCell<Disassembler>>, String>>,
}

impl<'a> View<'a> {
    pub fn new(capture: &'a Capture, build: &'a Build) -> Self {
        let kernels = build.kernels.iter().map(String::as_str).collect();
        let (final_code, disassembler) = Default::default();
        Self { capture, build, sources: Sources::new(capture, build), kernels, final_code, disassembler }
    }

    /// `blur for gfx942`
    pub fn title(&self) -> String {
        format!("{} for {}", self.build.program, self.build.device.id)
    }

    /// Whether the stage has a file that can be listed.
    pub fn has(&self, stage: Stage) -> bool {
        match stage {
            Stage::Source => !self.build.sources.is_empty(),
            _ => self.build.files(stage, readable(stage)).next().is_some(),
        }
    }

    /// Why the stage cannot be listed.
    pub fn lack(&self, stage: Stage) -> &'a str {
        let mut files = self.build.stages.iter().filter(|file| file.stage == stage);
        let why = files.find_map(|file| if let Origin::Unavailable { why } = &file.origin { Some(why) } else { None });
        why.map_or("the capture has no such file", String::as_str)
    }

    fn require(&self, stage: Stage) -> Result<()> {
        if !self.has(stage) {
            let others: Vec<_> = Stage::ALL.iter().filter(|&&other| self.has(other)).map(|s| s.name()).collect();
            let others = if others.is_empty() { "none".into() } else { others.join(", ") };
            bail!(
                "{} has no {stage} stage: {}\nThe stages that can be shown: {others}",
                self.title(),
                self.lack(stage)
            );
        }
        Ok(())
    }

    pub fn listing(&self, stage: Stage) -> Result<Listing> {
        self.require(stage)?;
        let parts = match stage {
            Stage::Source => {
                (0..self.build.sources.len()).map(|file| Part::source(self.sources.text(file).clone(), file)).collect()
            }
            Stage::Object | Stage::Binary => {
                self.code(stage)?.into_iter().map(|code| Part::machine(code.clone(), self.disassemble(&code))).collect()
            }
            _ => {
                let mut parts = Vec::new();
                for file in self.build.files(stage, readable(stage)) {
                    let Some(path) = &file.path else { continue };
                    let text = Rc::new(Text::new(self.capture.read(path)?));
                    let part = match stage {
                        Stage::Preprocessed => Part::preprocessed(text, self),
                        Stage::Asm => Part::assembly(text, matches!(file.origin, Origin::Captured { .. }), self),
                        _ => Part::ir(text),
                    };
                    parts.push(part.for_kernel(file.kernel.clone()));
                }
                parts
            }
        };
        Ok(Listing::new(language(stage), parts, self))
    }

    fn disassembler(&self, code: &Code) -> &Result<Rc<RefCell<Disassembler>>, String> {
        self.disassembler.get_or_init(|| Disassembler::start(&code.map).map(|it| Rc::new(RefCell::new(it))))
    }

    fn disassemble(&self, code: &Code) -> Option<Disassemble> {
        let disassembler = self.disassembler(code).clone().ok()?;
        Some(Box::new(move |address, bytes| {
            disassembler.borrow_mut().decode(address, bytes).map_err(output::warning).ok()
        }))
    }

    /// Why a stage that is a code object cannot be disassembled, and what to install.
    pub fn lack_of_disassembler(&self, stage: Stage) -> Option<&str> {
        let code = Some(stage).filter(|&stage| stage >= Stage::Object).and_then(|_| self.final_code().first())?;
        self.disassembler(code).as_ref().err().map(String::as_str)
    }

    /// The stage that best shows the instructions that run: the runtime's own assembly, else what it loads.
    pub fn machine_stage(&self) -> Stage {
        let (has_own, loaded) = (self.has(Stage::Asm) && !is_regenerated(self), self.final_stage());
        let is_readable = || self.has(loaded) && (!self.has(Stage::Asm) || self.lack_of_disassembler(loaded).is_none());
        if !has_own && is_readable() { loaded } else { Stage::Asm }
    }

    /// The code objects of the `object` or the `binary` stage.
    pub fn code(&self, stage: Stage) -> Result<Vec<Rc<Code>>> {
        self.require(stage)?;
        if let Some(Ok(known)) = self.final_code.get().filter(|_| stage == self.final_stage()) {
            return Ok(known.clone());
        }
        let mut all = Vec::new();
        for file in self.build.files(stage, readable(stage)) {
            let Some(path) = file.path.clone() else { continue };
            let map = CodeMap::parse(&self.capture.read(&path)?)
                .map_err(|error| anyhow!("{path} is damaged: {error}; make the capture again"))?;
            all.push(Rc::new(Code::new(path.to_string(), file.kernel.clone(), map)));
        }
        if stage == self.final_stage() {
            _ = self.final_code.set(Ok(all.clone()));
        }
        Ok(all)
    }

    /// The stage whose code objects the runtime loads.
    pub fn final_stage(&self) -> Stage {
        if self.has(Stage::Binary) { Stage::Binary } else { Stage::Object }
    }

    /// Whether the code objects are there but cannot be read.
    pub fn is_damaged(&self) -> bool {
        self.final_code();
        self.final_code.get().is_some_and(Result::is_err)
    }

    /// The lines at which a debugger can put a breakpoint. `None` without a code object to tell.
    pub fn breakpoints(&self) -> Option<BTreeSet<Place>> {
        let code = Some(self.final_code()).filter(|code| !code.is_empty())?;
        let rows = code.iter().flat_map(|code| code.map.rows(0..u64::MAX)).filter(|row| row.is_statement);
        Some(rows.filter_map(|row| self.place(&row.file, row.line)).collect())
    }
}

impl Program for View<'_> {
    fn source_file(&self, path: &Path) -> Option<usize> {
        self.sources.find(path)
    }

    fn is_kernel(&self, name: &str) -> bool {
        self.kernels.contains(name)
    }

    /// If they cannot be read, that is reported once and there are none.
    fn final_code(&self) -> &[Rc<Code>] {
        let read = || match self.final_stage() {
            stage if self.has(stage) => self.code(stage).map_err(|error| crate::advice::describe(&*error)),
            _ => Ok(Vec::new()),
        };
        let first = self.final_code.get().is_none().then(|| read().inspect_err(|error| output::warning(error)));
        self.final_code.get_or_init(|| first.unwrap_or(Ok(Vec::new()))).as_deref().unwrap_or(&[])
    }
}

/// The format of a stage that we can read.
fn readable(stage: Stage) -> FileFormat {
    match stage {
        Stage::Source => FileFormat::Cl,
        Stage::Preprocessed => FileFormat::I,
        Stage::Asm => FileFormat::S,
        Stage::Object => FileFormat::O,
        Stage::Binary => FileFormat::So,
        _ => FileFormat::Ll,
    }
}

fn language(stage: Stage) -> Language {
    match stage {
        Stage::Source | Stage::Preprocessed => Language::C,
        Stage::Asm => Language::Assembly,
        Stage::Object | Stage::Binary => Language::Machine,
        _ => Language::Ir,
    }
}

/// Whether the assembly was generated again, and so need not be the code that runs.
pub fn is_regenerated(view: &View<'_>) -> bool {
    view.build.stages.iter().any(|file| file.stage == Stage::Asm && matches!(file.origin, Origin::Derived { .. }))
}
