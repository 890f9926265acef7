//! What we know of the program's programs and kernels, by handle.
//!
//! An entry goes when the program lets go of its object, and before the runtime does, so no later object inherits it.
//! The lock is never held over an OpenCL call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::api::Handle;
use crate::checks::Hidden;
use crate::client::lock;
use crate::launches::Count;
use crate::protocol::Twin;
use crate::twin::Slot;
use crate::wire::Bytes;

/// What a program was made from.
#[derive(Clone)]
pub enum Origin {
    Source(Arc<[u8]>),
    Spirv(Arc<[u8]>),
    /// A binary, or a link.
    Other,
}

pub struct Program {
    pub origin: Origin,
    /// The program's own references to it, and one for each of its kernels.
    holds: usize,
    pub builds: Builds,
}

/// The latest successful build of a program, for each of its devices.
#[derive(Clone, Default)]
pub struct Builds {
    pub devices: BTreeMap<usize, DeviceBuild>,
    /// The twin of all of them together.
    pub twin: Arc<Slot>,
    /// The call, and its devices, whose binaries ocldbg is still waiting for.
    pub owed: Option<(usize, Vec<usize>)>,
}

#[derive(Clone)]
pub struct DeviceBuild {
    /// ocldbg's number for the call, if it heard of it.
    pub call: Option<usize>,
    pub twin: Option<Arc<Twin>>,
}

/// An argument that a kernel has been given, which OpenCL has no query for.
#[derive(Clone)]
pub enum Given {
    Bytes(Bytes),
    /// A size with no value: local memory, or a null buffer.
    Size(usize),
    /// An address in shared memory.
    Pointer(usize),
}

#[derive(Clone)]
pub struct Kernel {
    pub program: usize,
    /// If it is a twin's: the program's own kernel, which answers for it.
    pub original: Option<usize>,
    /// The parameter that a twin with checks adds.
    pub hidden: Option<Hidden>,
    references: usize,
    /// Kept only while recording, as is its count.
    pub arguments: BTreeMap<u32, Given>,
    pub count: Option<&'static Count>,
    /// Whether the program has said that it follows pointers that are no arguments.
    pub is_indirect: bool,
}

impl Kernel {
    pub fn new(program: Handle, original: Option<Handle>, hidden: Option<Hidden>) -> Self {
        let original = original.map(|kernel| kernel as usize);
        Self {
            program: program as usize,
            original,
            hidden,
            references: 1,
            arguments: BTreeMap::new(),
            count: None,
            is_indirect: false,
        }
    }
}

pub struct Books {
    programs: BTreeMap<usize, Program>,
    kernels: BTreeMap<usize, Kernel>,
}

pub fn books() -> MutexGuard<'static, Books> {
    static BOOKS: Mutex<Books> = Mutex::new(Books { programs: BTreeMap::new(), kernels: BTreeMap::new() });
    lock(&BOOKS)
}

/// A method that gives a [`Program`] has removed it. It is to be dropped outside the lock, as its twin goes with it.
impl Books {
    pub fn program(&mut self, handle: Handle) -> Option<&mut Program> {
        self.programs.get_mut(&(handle as usize))
    }

    pub fn kernel(&mut self, handle: Handle) -> Option<&mut Kernel> {
        self.kernels.get_mut(&(handle as usize))
    }

    #[must_use]
    pub fn add_program(&mut self, handle: Handle, origin: Origin) -> Option<Program> {
        self.programs.insert(handle as usize, Program { origin, holds: 1, builds: Builds::default() })
    }

    pub fn retain_program(&mut self, handle: Handle) {
        if let Some(program) = self.program(handle) {
            program.holds += 1;
        }
    }

    #[must_use]
    pub fn release_program(&mut self, handle: Handle) -> Option<Program> {
        let program = self.program(handle)?;
        program.holds -= 1;
        (program.holds == 0).then(|| self.programs.remove(&(handle as usize)))?
    }

    pub fn add_kernel(&mut self, handle: Handle, kernel: Kernel) {
        self.retain_program(kernel.program as Handle);
        self.kernels.insert(handle as usize, Kernel { references: 1, ..kernel });
    }

    /// Gives the kernel's original, if it has one.
    pub fn retain_kernel(&mut self, handle: Handle) -> Option<usize> {
        let kernel = self.kernel(handle)?;
        kernel.references += 1;
        kernel.original
    }

    /// Gives the kernel's original, and its program if that goes with it.
    #[must_use]
    pub fn release_kernel(&mut self, handle: Handle) -> (Option<usize>, Option<Program>) {
        let Some(kernel) = self.kernel(handle) else { return (None, None) };
        kernel.references -= 1;
        let (original, program) = (kernel.original, kernel.program);
        if kernel.references > 0 {
            return (original, None);
        }
        self.kernels.remove(&(handle as usize));
        (original, self.release_program(program as Handle))
    }
}
