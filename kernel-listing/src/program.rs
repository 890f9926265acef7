//! What the listings of one program share: its source files, its kernels and its machine code.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use dwarf_check::inspect::{self, CodeMap, Function};

/// A line of the user's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// A number from [`Program::source_file`].
    pub file: usize,
    /// Counted from 1.
    pub line: u32,
}

/// Where a line of a listing came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trace {
    pub place: Place,
    /// The calls that were inlined to put it there, innermost first.
    pub inlined: Vec<Inlining>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inlining {
    pub function: String,
    pub call: Option<Place>,
}

impl Trace {
    pub(crate) fn at(place: Place) -> Rc<Self> {
        Rc::new(Self { place, inlined: Vec::new() })
    }

    /// The user's part of an inline stack, given innermost first. Library code counts for the line that calls it.
    pub(crate) fn of_frames(frames: &[(&str, Option<Place>)], program: &dyn Program) -> Option<Rc<Self>> {
        let frames = &frames[frames.iter().position(|(_, place)| place.is_some())?..];
        // That a kernel's body was inlined into its own entry point is the compiler's business.
        let calls = frames.windows(2).filter(|pair| {
            let kernel = program.kernel_of(pair[0].0);
            kernel.is_none() || kernel != program.kernel_of(pair[1].0)
        });
        let inlined = calls.map(|pair| Inlining {
            function: program.kernel_of(pair[0].0).unwrap_or(pair[0].0).into(),
            call: pair[1].1,
        });
        Some(Rc::new(Self { place: frames[0].1?, inlined: inlined.collect() }))
    }

    /// Its own place, then those of the calls.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        std::iter::once(self.place).chain(self.inlined.iter().filter_map(|inlining| inlining.call))
    }
}

/// A code object of the program.
pub struct Code {
    /// What to call it.
    pub name: String,
    /// The kernel that it is for, if it is not for all.
    pub kernel: Option<String>,
    pub map: CodeMap,
    by_name: HashMap<String, usize>,
}

impl Code {
    pub fn new(name: String, kernel: Option<String>, map: CodeMap) -> Self {
        let by_name = map.functions().iter().enumerate().map(|(index, f)| (f.name.clone(), index)).collect();
        Self { name, kernel, map, by_name }
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        Some(&self.map.functions()[*self.by_name.get(name)?])
    }

    /// The source behind an address.
    pub(crate) fn trace(&self, address: u64, program: &dyn Program) -> Option<Rc<Trace>> {
        let frames = self.map.frames(address).ok()?;
        let frames = frames.iter().map(|frame| {
            let place = frame.file.as_ref().and_then(|file| program.place(file, frame.line));
            (frame.function.as_deref().unwrap_or("?"), place)
        });
        Trace::of_frames(&frames.collect::<Vec<_>>(), program)
    }
}

pub trait Program {
    /// The number of the file that debug information calls `path`, if it is the user's.
    fn source_file(&self, path: &Path) -> Option<usize>;

    fn is_kernel(&self, name: &str) -> bool;

    /// The code objects that the runtime loads. They are asked for only when assembly has line directives.
    fn final_code(&self) -> &[Rc<Code>];

    fn place(&self, path: &Path, line: u32) -> Option<Place> {
        Some(Place { file: self.source_file(path).filter(|_| line > 0)?, line })
    }

    /// The kernel that `symbol` is the code of.
    fn kernel_of<'s>(&self, symbol: &'s str) -> Option<&'s str> {
        inspect::kernel_of(symbol, |name| self.is_kernel(name))
    }
}
