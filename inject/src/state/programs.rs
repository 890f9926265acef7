//! The program's programs and kernels.
//!
//! An entry goes when the program lets go of its object, and before the runtime does, so no later object inherits it.
//! The lock is never held over an OpenCL call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use super::checks::{Checks, HiddenParameter};
use super::counters::Counts;
use crate::abi::objects::{self, DeviceRef, Id, Owned};
use crate::abi::system::lock;
use crate::protocol::Twin;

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
    pub devices: BTreeMap<Id, DeviceBuild>,
    /// The twin of all of them together.
    pub twin: Arc<Mutex<TwinState>>,
    /// The call, and its devices, whose binaries ocldbg is still waiting for.
    pub owed: Option<(usize, Vec<Id>)>,
}

#[derive(Clone)]
pub struct DeviceBuild {
    pub device: DeviceRef,
    /// ocldbg's number for the call, if it heard of it.
    pub call: Option<usize>,
    pub twin: Option<Arc<Twin>>,
}

#[derive(Default)]
pub enum TwinState {
    #[default]
    Undecided,
    /// The program runs its own kernels.
    Own,
    Loaded(LoadedTwin),
}

pub struct LoadedTwin {
    pub program: Owned<objects::Program>,
    pub checks: Option<Arc<Checks>>,
    pub call: usize,
    /// The kernels of which the program runs its own.
    pub declined: BTreeSet<String>,
    /// Whether any of its kernels has been handed out.
    pub is_served: bool,
}

/// An argument that a kernel has been given.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Bytes(Box<[u8]>),
    /// A size with no value: local memory, or a null buffer.
    Size(usize),
    /// An address in shared memory.
    Pointer(usize),
}

#[derive(Clone)]
pub struct Kernel {
    pub program: Id,
    /// If it is a twin's: the program's own kernel, which answers for it and has as many references.
    pub original: Option<Id>,
    pub hidden: Option<HiddenParameter>,
    references: usize,
    /// Kept only while ocldbg wants to hear of launches.
    pub arguments: BTreeMap<u32, Argument>,
    pub counts: Option<&'static Counts>,
    /// Whether the program has said that it follows pointers that are no arguments.
    pub is_indirect: bool,
    /// The program that scans its outputs. Held here, that does not keep the context alive for longer than the program does.
    pub scanner: Option<Arc<Owned<objects::Program>>>,
}

impl Kernel {
    pub fn new(program: Id) -> Self {
        let (original, hidden, arguments, counts, scanner) = Default::default();
        Self { program, original, hidden, references: 1, arguments, counts, is_indirect: false, scanner }
    }

    #[inline(always)]
    pub fn set_bytes(&mut self, index: u32, bytes: &[u8]) {
        match self.arguments.get_mut(&index) {
            // A program may set its arguments before each of a million launches.
            Some(Argument::Bytes(old)) if old.len() == bytes.len() => old.copy_from_slice(bytes),
            _ => _ = self.arguments.insert(index, Argument::Bytes(bytes.into())),
        }
    }
}

#[derive(Default)]
pub struct Programs {
    programs: BTreeMap<Id, Program>,
    kernels: BTreeMap<Id, Kernel>,
}

#[inline(always)]
pub fn programs() -> MutexGuard<'static, Programs> {
    static ALL: Mutex<Programs> = Mutex::new(Programs { programs: BTreeMap::new(), kernels: BTreeMap::new() });
    lock(&ALL)
}

/// A method that gives a [`Program`] or a [`Kernel`] has removed it. That is to be dropped outside the lock, as OpenCL
/// objects of ours may go with it.
impl Programs {
    pub fn program(&mut self, id: Id) -> Option<&mut Program> {
        self.programs.get_mut(&id)
    }

    #[inline(always)]
    pub fn kernel(&mut self, id: Id) -> Option<&mut Kernel> {
        self.kernels.get_mut(&id)
    }

    #[must_use]
    pub fn add_program(&mut self, id: Id, origin: Origin) -> Option<Program> {
        self.programs.insert(id, Program { origin, holds: 1, builds: Builds::default() })
    }

    pub fn retain_program(&mut self, id: Id) {
        if let Some(program) = self.program(id) {
            program.holds += 1;
        }
    }

    #[must_use]
    pub fn release_program(&mut self, id: Id) -> Option<Program> {
        let program = self.program(id)?;
        program.holds -= 1;
        (program.holds == 0).then(|| self.programs.remove(&id))?
    }

    pub fn add_kernel(&mut self, id: Id, kernel: Kernel) {
        self.retain_program(kernel.program);
        self.kernels.insert(id, Kernel { references: 1, ..kernel });
    }

    pub fn retain_kernel(&mut self, id: Id) {
        if let Some(kernel) = self.kernel(id) {
            kernel.references += 1;
        }
    }

    #[must_use]
    pub fn release_kernel(&mut self, id: Id) -> Option<(Kernel, Option<Program>)> {
        let kernel = self.kernel(id)?;
        kernel.references -= 1;
        let kernel = (kernel.references == 0).then(|| self.kernels.remove(&id))??;
        let program = self.release_program(kernel.program);
        Some((kernel, program))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: Id = Id(1);

    fn with_kernel(kernel: Id) -> Programs {
        let mut all = Programs::default();
        assert!(all.add_program(PROGRAM, Origin::Other).is_none());
        all.add_kernel(kernel, Kernel::new(PROGRAM));
        all
    }

    #[test]
    fn a_program_lives_until_its_last_kernel_goes() {
        let mut all = with_kernel(Id(2));
        all.retain_kernel(Id(2));
        let clone = all.kernel(Id(2)).unwrap().clone();
        all.add_kernel(Id(3), clone);
        assert!(all.release_program(PROGRAM).is_none());
        assert!(all.release_kernel(Id(2)).is_none());
        assert!(matches!(all.release_kernel(Id(3)), Some((_, None))), "a clone starts with one reference");
        assert!(matches!(all.release_kernel(Id(2)), Some((_, Some(_)))));
        assert!(all.program(PROGRAM).is_none() && all.kernel(Id(2)).is_none());
    }

    #[test]
    fn objects_that_we_never_saw_are_passed_over() {
        let mut all = Programs::default();
        all.retain_program(PROGRAM);
        all.retain_kernel(Id(2));
        assert!(all.release_program(PROGRAM).is_none() && all.release_kernel(Id(2)).is_none());
        all.add_kernel(Id(2), Kernel::new(PROGRAM));
        assert!(matches!(all.release_kernel(Id(2)), Some((_, None))));
    }

    #[test]
    fn an_argument_is_the_one_that_was_set_last() {
        let mut kernel = Kernel::new(PROGRAM);
        kernel.arguments.insert(0, Argument::Size(64));
        for bytes in [&[1, 2][..], &[3, 4], &[5]] {
            kernel.set_bytes(0, bytes);
            assert_eq!(kernel.arguments[&0], Argument::Bytes(bytes.into()));
        }
    }

    #[test]
    fn random_retains_and_releases_leave_what_a_count_of_them_says() {
        let (mut seed, mut all) = (1u64, with_kernel(Id(2)));
        let mut references = [1, 1];
        for _ in 0..2000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            if references == [0, 0] {
                (all, references) = (with_kernel(Id(2)), [1, 1]);
            }
            let which = Some((seed >> 63) as usize).filter(|&which| references[which] > 0);
            let (which, retains) = (which.unwrap_or(usize::from(references[0] == 0)), seed >> 32 & 3 == 0);
            references[which] += if retains { 1 } else { -1 };
            match (which, retains) {
                (0, true) => all.retain_program(PROGRAM),
                (0, false) => drop(all.release_program(PROGRAM)),
                (_, true) => all.retain_kernel(Id(2)),
                (_, false) => drop(all.release_kernel(Id(2))),
            }
            assert_eq!(all.kernel(Id(2)).is_some(), references[1] > 0);
            assert_eq!(all.program(PROGRAM).is_some(), references != [0, 0]);
        }
    }
}
