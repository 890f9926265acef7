//! What each debugger needs to be told. Which one serves a device is among the facts of its runtime.

use std::path::{Path, PathBuf};

use comgr_capture::{Debugging, Device, RuntimeFacts};

use super::which::which;

/// A gdb command, and the reason that stands beside it in the script.
pub type Setting = (&'static str, &'static str);

/// One kind of debugger.
#[derive(Debug)]
pub struct Profile {
    /// The program's name.
    pub name: &'static str,
    /// Where it is installed when it is not on the `PATH`.
    homes: &'static [&'static str],
    /// The command that installs it.
    pub install: &'static str,
    pub settings: &'static [Setting],
    /// Whether it drives a GPU, which gdbserver cannot.
    pub gpu: bool,
}

/// For every debugger.
pub const COMMON: &[Setting] = &[
    ("set auto-load gdb-scripts off", "Nothing in a capture or a code object may run as a script."),
    ("set breakpoint pending on", "A kernel's code is loaded only once the program has built it."),
    ("set print thread-events off", "Runtimes start many threads of their own."),
    ("set print inferior-events off", "Runtimes start linkers, and gdb would report each."),
    ("set $ocl_lock_steps = 1", "In a kernel, only the current thread moves during a step. 0 lets all move."),
];

static GDB: Profile = Profile {
    name: "gdb",
    homes: &[],
    install: "sudo apt install gdb",
    settings: &[(
        "set displaced-stepping off",
        "Run out of line, an AVX instruction that loads a constant may read another address, and so crash the kernel.",
    )],
    gpu: false,
};

/// Written from ROCgdb's manual and source. Not run on hardware.
static ROCGDB: Profile = Profile {
    name: "rocgdb",
    homes: &["/opt/rocm/bin"],
    install: "sudo apt install rocm-gdb    # from AMD's ROCm repository",
    settings: &[(
        "set displaced-stepping off",
        "Stepping out of line needs per-queue debugger memory. Where that is missing, the first step ends the session.",
    )],
    gpu: true,
};

/// Written from Intel's documentation. Not run on hardware.
static GDB_ONEAPI: Profile = Profile {
    name: "gdb-oneapi",
    homes: &["/opt/intel/oneapi/debugger/latest/bin", "/opt/intel/oneapi/debugger/latest/opt/debugger/bin"],
    install: "sudo apt install intel-oneapi-dpcpp-debugger    # from Intel's oneAPI repository",
    settings: &[(
        "set schedule-multiple on",
        "The host and each GPU are separate inferiors, and must resume together.",
    )],
    gpu: true,
};

impl Profile {
    pub const ALL: [&Self; 3] = [&GDB, &ROCGDB, &GDB_ONEAPI];
    pub const PLAIN: &Self = &GDB;

    /// None if no debugger can stop in this device's kernels.
    pub fn of_device(device: &Device) -> Option<&'static Self> {
        let debugger = device.facts().debugging.as_ref()?.debugger;
        Self::ALL.into_iter().find(|profile| profile.name == debugger)
    }

    /// The profile that a GPU debugger's file name implies.
    pub(super) fn of_program(path: &Path) -> Option<&'static Self> {
        let name = path.file_name()?.to_str()?;
        Self::ALL.into_iter().find(|profile| profile.gpu && name.starts_with(profile.name))
    }

    /// The runtimes whose kernels it can stop in, from the one that debugs best.
    fn runtimes(&self) -> impl Iterator<Item = (&'static RuntimeFacts, &'static Debugging)> {
        let debuggable = RuntimeFacts::all().iter().filter_map(|runtime| Some((*runtime, runtime.debugging.as_ref()?)));
        debuggable.filter(|(_, debugging)| debugging.debugger == self.name)
    }

    /// The variables that it needs in the debugged process.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.runtimes().flat_map(|(_, debugging)| debugging.variables).copied()
    }

    pub fn installed(&self) -> Option<PathBuf> {
        which(self.name).or_else(|| self.homes.iter().find_map(|home| which(Path::new(home).join(self.name))))
    }
}

/// The flags that choose a runtime which needs no GPU and can be debugged: `-d this or -d that`.
pub fn cpu_choices() -> String {
    Profile::PLAIN.runtimes().map(|(runtime, _)| format!("-d {}", runtime.id)).collect::<Vec<_>>().join(" or ")
}

/// How a runtime loses or garbles variables, and which one to use instead.
pub fn caveat(device: &Device) -> Option<String> {
    let (best, _) = Profile::PLAIN.runtimes().next()?;
    Some(format!("{}. {} (-d {}) shows every variable", device.caveat()?, best.title, best.id))
}
