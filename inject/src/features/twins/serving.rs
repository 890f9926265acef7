//! Loads a program's twin, and hands out its kernels.
//!
//! The program is given the twin's kernel, so that extensions and launches reach it with no hook. Its own is made first
//! and kept beside that, and answers every query.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use opencl_sys as cl;

use crate::abi::objects::{Answer, DeviceRef, Id, Kernel, Owned, Program, Ref};
use crate::abi::system::lock;
use crate::client::tell;
use crate::protocol::{Binaries, Declined, Request, Twin};
use crate::state::checks::{Checks, HiddenParameter};
use crate::state::programs::{Builds, LoadedTwin, TwinState, programs};

/// More private memory for each work-item than a GPU's scratch, or a CPU runtime's stack, can be trusted to hold.
const MAX_PRIVATE: usize = 128 << 10;

/// Until the process has had a twin's kernel, no call needs to look for one.
static ANY_SERVED: AtomicBool = AtomicBool::new(false);

/// The program's own kernel, if `kernel` is a twin's.
#[inline(always)]
pub fn original(kernel: Id) -> Option<Id> {
    ANY_SERVED.load(Ordering::Acquire).then(|| programs().kernel(kernel)?.original)?
}

/// Does what has had to wait until a program is built: gives ocldbg the binaries that it asked for, and loads the twin.
pub fn built(program: Ref<'_, Program>) -> Option<Arc<Mutex<TwinState>>> {
    let (owed, builds) = programs().program(program.id()).map(|it| (it.builds.owed.take(), it.builds.clone()))?;
    if let Some((call, devices)) = owed {
        let all = program.binaries().unwrap_or_default();
        let of = |device| all.iter().find(|(owner, _)| *owner == device).map(|(_, binary)| binary.clone());
        let binaries = devices.into_iter().map(|device| of(device).unwrap_or_default().into()).collect();
        tell(Request::Binaries(Binaries { call, kernels: program.kernel_names(), binaries }));
    }
    let mut state = lock(&builds.twin);
    if matches!(*state, TwinState::Undecided) {
        *state = TwinState::Own;
        if let Some(call) = builds.devices.values().filter(|build| build.twin.is_some()).filter_map(|it| it.call).max()
        {
            match load(program, &builds, call) {
                Ok(twin) => *state = TwinState::Loaded(twin),
                Err(why) => _ = tell(Request::Declined(Declined { call, kernel: None, why })),
            }
        }
    }
    drop(state);
    Some(builds.twin)
}

/// The twin's kernel for one that the runtime has just made of `program`, if that is served.
pub fn kernel(program: Ref<'_, Program>, own: Ref<'_, Kernel>) -> Option<(Owned<Kernel>, Option<HiddenParameter>)> {
    let state = built(program)?;
    let TwinState::Loaded(twin) = &mut *lock(&state) else { return None };
    let (name, parameters) = (own.name()?, own.number(cl::CL_KERNEL_NUM_ARGS)? as u32);
    let kernel = (!twin.declined.contains(&name)).then(|| twin.program.get().kernel(&name))??;
    twin.is_served = true;
    ANY_SERVED.store(true, Ordering::Release);
    let hidden = twin.checks.clone().map(|checks| HiddenParameter::new(checks, kernel.get(), parameters));
    Some((kernel, hidden))
}

/// An extension is about to reach a program's variables. Gives the twin if its kernels are already out, as the variables
/// are then its own. Otherwise there will be no twin.
pub fn variables_are_reached(program: Id) -> Option<Id> {
    let state = programs().program(program)?.builds.twin.clone();
    let mut state = lock(&state);
    match &*state {
        TwinState::Loaded(twin) if twin.is_served => return Some(twin.program.get().id()),
        &TwinState::Loaded(LoadedTwin { call, .. }) => {
            let why = "the program reaches its program-scope variables through an extension".into();
            tell(Request::Declined(Declined { call, kernel: None, why }));
        }
        _ => {}
    }
    *state = TwinState::Own;
    None
}

fn load(own: Ref<'_, Program>, builds: &Builds, call: usize) -> Result<LoadedTwin, String> {
    let twins = builds.devices.values().map(|build| build.twin.as_deref()).collect::<Option<Vec<_>>>();
    let twins = twins.ok_or("it has none for one of the program's devices")?;
    let layouts: Vec<_> = twins.iter().filter_map(|twin| twin.layout.as_ref()).collect();
    if !layouts.is_empty() && layouts.len() < twins.len() {
        return Err("it has no checks for one of the program's devices".into());
    }
    let devices: Vec<_> = builds.devices.values().map(|build| build.device).collect();
    let binaries: Vec<_> = devices.iter().copied().zip(twins.iter().map(|twin| &twin.binary[..])).collect();
    let context = own.context().ok_or("the program has no context")?;
    let checks = Checks::new(context, &layouts)?.map(Arc::new);
    let program = context.load(&binaries, &twins[0].options)?;
    let mut declined = BTreeSet::new();
    // Those that the compiler has made up are not for the program to launch.
    for name in own.kernel_names().split(';').filter(|name| !name.is_empty() && !name.starts_with("__")) {
        let Err(why) = compare([own, program.get()], name, &devices, twins[0]) else { continue };
        if !twins.iter().all(|twin| twin.may_be_mixed) {
            return Err(why);
        }
        tell(Request::Declined(Declined { call, kernel: Some(name.into()), why }));
        declined.insert(name.into());
    }
    Ok(LoadedTwin { program, checks, call, declined, is_served: false })
}

/// Whether a kernel of the twin can take every launch that the program's own can, and computes the same.
fn compare(programs: [Ref<'_, Program>; 2], name: &str, devices: &[DeviceRef], of: &Twin) -> Result<(), String> {
    let hidden = usize::from(of.layout.is_some());
    let [Some(own), twin] = programs.map(|program| program.kernel(name)) else { return Ok(()) };
    let parameters = |kernel: &Owned<Kernel>| kernel.get().number(cl::CL_KERNEL_NUM_ARGS);
    let twin = twin.filter(|twin| parameters(twin) == parameters(&own).map(|own| own + hidden));
    let kernels = [own, twin.ok_or_else(|| format!("it has no kernel {name} with the same parameters"))?];
    for &device in devices {
        let figures = |figure| kernels.each_ref().map(|kernel| kernel.get().figure(device, figure));
        let [[allowed, limit], [before, private]] =
            [cl::CL_KERNEL_WORK_GROUP_SIZE, cl::CL_KERNEL_PRIVATE_MEM_SIZE].map(figures);
        if limit < allowed {
            return Err(format!("its {name} allows work-groups of {limit}, and the program's own of {allowed}"));
        }
        if of.has_sub_groups {
            let required = kernels[0].get().group_info(device, cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
            let local = required.map(Answer::numbers).filter(|sizes| !sizes.contains(&0)).unwrap_or(vec![allowed]);
            if let [Some(own), Some(size)] = kernels.each_ref().map(|it| it.get().sub_group_size(device, &local))
                && own != size
            {
                return Err(format!("its {name} has sub-groups of {size}, and the program's own of {own}"));
            }
        }
        if private > before.max(MAX_PRIVATE) {
            return Err(format!("its {name} needs {private} bytes of private memory, and the program's own {before}"));
        }
    }
    Ok(())
}
