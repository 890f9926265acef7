//! What each debugger needs to be told, and what each runtime does to a session.

use std::path::{Path, PathBuf};

use comgr_capture::Device;

use super::which;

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
    /// The runtimes whose kernels it can stop in.
    runtimes: &'static [&'static str],
    pub settings: &'static [Setting],
    /// Variables of the debugged process.
    pub variables: &'static [(&'static str, &'static str)],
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
    runtimes: &["intel-cpu", "pocl"],
    settings: &[],
    variables: &[
        // Without it, PoCL's debug information describes other code than that which runs.
        ("POCL_WORK_GROUP_SPECIALIZATION", "1"),
    ],
    gpu: false,
};

/// Written from ROCgdb's manual and source. Not run on hardware.
static ROCGDB: Profile = Profile {
    name: "rocgdb",
    homes: &["/opt/rocm/bin"],
    install: "sudo apt install rocm-gdb    # from AMD's ROCm repository",
    runtimes: &["amd"],
    settings: &[(
        "set displaced-stepping off",
        "Stepping out of line needs per-queue debugger memory. Where that is missing, the first step ends the session.",
    )],
    variables: &[],
    gpu: true,
};

/// Written from Intel's documentation. Not run on hardware.
static GDB_ONEAPI: Profile = Profile {
    name: "gdb-oneapi",
    homes: &["/opt/intel/oneapi/debugger/latest/bin", "/opt/intel/oneapi/debugger/latest/opt/debugger/bin"],
    install: "sudo apt install intel-oneapi-dpcpp-debugger    # from Intel's oneAPI repository",
    runtimes: &["intel-gpu"],
    settings: &[(
        "set schedule-multiple on",
        "The host and each GPU are separate inferiors, and must resume together.",
    )],
    variables: &[("ZET_ENABLE_PROGRAM_DEBUGGING", "1")],
    gpu: true,
};

impl Profile {
    pub const ALL: [&Self; 3] = [&GDB, &ROCGDB, &GDB_ONEAPI];
    pub const PLAIN: &Self = &GDB;

    /// None if no debugger can stop in this device's kernels.
    pub fn of_device(device: &Device) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|profile| profile.runtimes.contains(&device.runtime.as_str()))
    }

    /// The profile that a GPU debugger's file name implies.
    pub(super) fn of_program(path: &Path) -> Option<&'static Self> {
        let name = path.file_name()?.to_str()?;
        Self::ALL.into_iter().find(|profile| profile.gpu && name.starts_with(profile.name))
    }

    pub fn installed(&self) -> Option<PathBuf> {
        which(self.name).or_else(|| self.homes.iter().find_map(|home| which(Path::new(home).join(self.name))))
    }
}

/// Variables that make CPU runtimes run a launch's groups one after another, so that the first stop is work-item 0's.
pub fn launch_variables() -> [(&'static str, &'static str); 3] {
    ["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "DPCPP_CPU_NUM_CUS"].map(|name| (name, "1"))
}

/// How a runtime loses or garbles variables, whatever its debug information promises.
pub fn caveat(device: &Device) -> Option<&'static str> {
    let major = device.driver.split('.').next().and_then(|major| major.parse::<u32>().ok());
    match (device.runtime.as_str(), major) {
        ("pocl", Some(..=3)) => Some(
            "PoCL shows each variable as an array over the work-group, and __local arrays not at all. Use `ocl print` \
             and `ocl locals`, or Intel's CPU runtime (-d intel-cpu), where plain `print` is right",
        ),
        ("pocl", _) => Some(
            "this release of PoCL loses local variables, and often arguments, so only lines can be trusted. Intel's \
             CPU runtime (-d intel-cpu) keeps them",
        ),
        ("amd", _) => Some(
            "ROCgdb reports __local variables at address 0, so their values are wrong. Intel's CPU runtime \
             (-d intel-cpu) shows them",
        ),
        _ => None,
    }
}
