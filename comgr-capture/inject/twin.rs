//! Loads a program's twin, the debug build that ocldbg has made of it. It serves all of the program's kernels or none,
//! so that program-scope variables exist once.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::api::{Api, Handle, SUCCESS};
use crate::books::DeviceBuild;
use crate::builds::kernel_names;
use crate::checks::Checks;
use crate::client::{lock, tell};
use crate::kernels::CL_KERNEL_NUM_ARGS;
use crate::protocol::{Declined, Request};
use crate::query::{Answer, ask_for};

const CL_PROGRAM_CONTEXT: u32 = 0x1161;
const CL_KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;
const CL_KERNEL_PRIVATE_MEM_SIZE: u32 = 0x11B4;

/// More private memory for each work-item than a GPU's scratch, or a CPU runtime's stack, can be trusted to hold.
const MAX_PRIVATE: usize = 128 << 10;

static ANY_SERVED: AtomicBool = AtomicBool::new(false);

/// Whether the process has had any twin's kernel. Until it has, no hook needs to look in the books for one.
pub fn any_served() -> bool {
    ANY_SERVED.load(Ordering::Acquire)
}

/// The place of one build's twin.
#[derive(Default)]
pub struct Slot(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Undecided,
    /// The program runs its own kernels.
    Own,
    Loaded {
        twin: Loaded,
        call: usize,
        /// Whether any of its kernels has been handed out.
        served: bool,
    },
}

/// A program of ours, released on drop, and the buffers of its checks.
struct Loaded(&'static Api, usize, Option<Arc<Checks>>);

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: we hold the one reference that the call which made the program gave us.
        unsafe { self.0.clReleaseProgram(self.1 as Handle) };
    }
}

impl Slot {
    /// Decides, once, whether there is a twin.
    ///
    /// # Safety
    /// `program` has been built for the devices of `builds`.
    pub unsafe fn load(&self, api: &'static Api, program: Handle, builds: &BTreeMap<usize, DeviceBuild>) {
        let mut state = lock(&self.0);
        if !matches!(*state, State::Undecided) {
            return;
        }
        *state = State::Own;
        let Some(call) = builds.values().filter(|build| build.twin.is_some()).filter_map(|build| build.call).max()
        else {
            return;
        };
        // SAFETY: the caller's promise.
        match unsafe { load(api, program, builds) } {
            Ok(twin) => *state = State::Loaded { twin, call, served: false },
            Err(why) => _ = tell(Request::Declined(Declined { call, why })),
        }
    }

    /// The twin's kernel of this name, if the twin is served, and its checks.
    pub fn kernel(&self, name: &CStr) -> Option<(Handle, Option<Arc<Checks>>)> {
        let State::Loaded { twin, served, .. } = &mut *lock(&self.0) else { return None };
        *served = true;
        ANY_SERVED.store(true, Ordering::Release);
        // SAFETY: the program is ours, and the name is a C string.
        let kernel = unsafe { twin.0.clCreateKernel(twin.1 as Handle, name.as_ptr(), null_mut()) };
        (!kernel.is_null()).then(|| (kernel, twin.2.clone()))
    }

    /// An extension is about to reach the program's variables. Gives the twin if its kernels are already out, as the
    /// variables are then its own. Otherwise there will be no twin.
    pub fn variables_are_reached(&self) -> Option<Handle> {
        let mut state = lock(&self.0);
        match &*state {
            State::Loaded { twin, served: true, .. } => return Some(twin.1 as Handle),
            &State::Loaded { call, .. } => {
                let why = "the program reaches its program-scope variables through an extension".into();
                tell(Request::Declined(Declined { call, why }));
            }
            _ => {}
        }
        *state = State::Own;
        None
    }
}

unsafe fn load(api: &'static Api, program: Handle, builds: &BTreeMap<usize, DeviceBuild>) -> Result<Loaded, String> {
    let twins = builds.values().map(|build| build.twin.as_deref()).collect::<Option<Vec<_>>>();
    let twins = twins.ok_or("it has none for one of the program's devices")?;
    let layouts: Vec<_> = twins.iter().filter_map(|twin| twin.layout.as_ref()).collect();
    if !layouts.is_empty() && layouts.len() < twins.len() {
        return Err("it has no checks for one of the program's devices".into());
    }
    let devices: Vec<_> = builds.keys().map(|&device| device as Handle).collect();
    let (lengths, binaries): (Vec<_>, Vec<_>) =
        twins.iter().map(|twin| (twin.binary.len(), twin.binary.as_ptr())).unzip();
    let options = CString::new(twins[0].options.as_str()).map_err(|error| error.to_string())?;
    let (count, mut status) = (devices.len() as u32, SUCCESS);
    // SAFETY: the devices are the program's own, there is a binary for each, and every list outlives its call.
    unsafe {
        let context =
            ask_for!(api.clGetProgramInfo(program, CL_PROGRAM_CONTEXT)).ok_or("the program has no context")?.handle();
        let checks = Checks::new(api, context, &layouts)?.map(Arc::new);
        let made = api.clCreateProgramWithBinary(
            context,
            count,
            devices.as_ptr(),
            lengths.as_ptr(),
            binaries.as_ptr(),
            null_mut(),
            &mut status,
        );
        if made.is_null() {
            return Err(format!("clCreateProgramWithBinary failed with {status}"));
        }
        let twin = Loaded(api, made as usize, checks);
        status = api.clBuildProgram(made, count, devices.as_ptr(), options.as_ptr(), None, null_mut());
        if status != SUCCESS {
            return Err(format!("its binary failed to load with {status}"));
        }
        // Those that the compiler has made up are not for the program to launch.
        for name in kernel_names(api, program).split(';').filter(|name| !name.is_empty() && !name.starts_with("__")) {
            compare(api, [program, made], name, &devices, twin.2.is_some().into())?;
        }
        Ok(twin)
    }
}

/// Whether a kernel of the twin can take every launch that the program's own can. It has `hidden` parameters more.
unsafe fn compare(
    api: &Api,
    programs: [Handle; 2],
    name: &str,
    devices: &[Handle],
    hidden: usize,
) -> Result<(), String> {
    let c_name = CString::new(name).map_err(|error| error.to_string())?;
    // SAFETY: both are built programs, and the kernels are ours until they are released.
    unsafe {
        let kernels @ [own, twin] = programs.map(|program| api.clCreateKernel(program, c_name.as_ptr(), null_mut()));
        let judge = || {
            let parameters = |kernel| ask_for!(api.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS)).map(Answer::number);
            if twin.is_null() || parameters(own).map(|own| own + hidden) != parameters(twin) {
                return Err(format!("it has no kernel {name} with the same parameters"));
            }
            for &device in devices {
                let figures = |name| {
                    kernels.map(|kernel| {
                        ask_for!(api.clGetKernelWorkGroupInfo(kernel, device, name)).map_or(0, Answer::number)
                    })
                };
                let ([allowed, limit], [before, private]) =
                    (figures(CL_KERNEL_WORK_GROUP_SIZE), figures(CL_KERNEL_PRIVATE_MEM_SIZE));
                if limit < allowed {
                    return Err(format!(
                        "its {name} allows work-groups of {limit}, and the program's own of {allowed}"
                    ));
                }
                if private > before.max(MAX_PRIVATE) {
                    return Err(format!(
                        "its {name} needs {private} bytes of private memory, and the program's own {before}"
                    ));
                }
            }
            Ok(())
        };
        let verdict = if own.is_null() { Ok(()) } else { judge() };
        for kernel in kernels.into_iter().filter(|kernel| !kernel.is_null()) {
            api.clReleaseKernel(kernel);
        }
        verdict
    }
}
