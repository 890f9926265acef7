//! Building, compiling and linking.

use std::ffi::{c_char, c_void};
use std::sync::Mutex;

use opencl_sys::{CL_PROGRAM_KERNEL_NAMES, CL_SUCCESS};

use super::callbacks;
use super::programs::made;
use crate::abi::dispatch::{Handle, Status, c_bytes, list};
use crate::abi::objects::{Context, DeviceRef, Id, Program, Ref};
use crate::abi::system::{guard, lock};
use crate::features::timing;
use crate::features::twins::building::{self, BuildCall};
use crate::protocol::{Input, Twins};
use crate::state::programs::{Origin, programs};

type Notify = unsafe extern "C" fn(Handle, *mut c_void);

/// The program's callback, which the runtime calls through ours: when it would have, and with what it would have.
struct Callback {
    notify: Notify,
    data: *mut c_void,
    /// A link, whose program is first seen either here or as the call returns.
    link: Mutex<Option<(BuildCall, Option<Twins>)>>,
}

impl Callback {
    /// It is never freed: a runtime may call back never, once, or once for each device.
    fn leak(notify: Notify, data: *mut c_void, link: Option<(BuildCall, Option<Twins>)>) -> &'static Self {
        Box::leak(Box::new(Self { notify, data, link: Mutex::new(link) }))
    }

    fn as_data(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    fn linked(&self, program: Handle) {
        // Held to the end, so that whoever comes second finds the program in our state.
        let mut link = lock(&self.link);
        if let Some((call, twins)) = link.take() {
            guard(|| call.note(made(program, || Origin::Other).into(), twins, |_| false));
        }
    }

    unsafe extern "C" fn run(program: Handle, callback: *mut c_void) {
        // SAFETY: the runtime gives back what `as_data` made. The function and its data are the program's.
        unsafe {
            let callback = &*callback.cast::<Self>();
            callback.linked(program);
            callbacks::outside(|| (callback.notify)(program, callback.data));
        }
    }
}

/// The devices of a call: those that it names, or else `all`. Only the runtime may be asked about a null one.
unsafe fn devices_of(given: *const Handle, count: u32, all: Option<Vec<DeviceRef>>) -> Option<Vec<DeviceRef>> {
    // SAFETY: the list is the program's.
    let (given, all) = (unsafe { Ref::list(given, count) }, all?);
    given.iter().all(|device| !device.handle().is_null()).then(|| if given.is_empty() { all } else { given.to_vec() })
}

/// The names of the kernels of a program whose build has ended well. With a callback, it may still be going on.
unsafe fn kernels(program: Handle, is_built: bool) -> Option<String> {
    // SAFETY: the runtime has just built it.
    is_built.then(|| Some(unsafe { Ref::<Program>::new(program) }.info(CL_PROGRAM_KERNEL_NAMES)?.text()))?
}

/// Makes the program's own call of `clBuildProgram` or `clCompileProgram`, through `real`.
unsafe fn watched(
    (program, count, devices, options): (Handle, u32, *const Handle, *const c_char),
    (notify, data): (Option<Notify>, *mut c_void),
    input: impl FnOnce(Id) -> Option<Input>,
    real: impl FnOnce(Option<Notify>, *mut c_void) -> Status,
) -> Status {
    // SAFETY: the arguments are those of the program's call. Only a program in our state is asked about.
    let begun = guard(|| unsafe {
        programs().program(program.into())?;
        let program = Ref::<Program>::new(program);
        let devices = devices_of(devices, count, program.devices())?;
        Some((program, BuildCall::begin(devices, c_bytes(options), input(program.id()))))
    });
    let Some((program, call)) = begun.flatten() else { return real(notify, data) };
    let Some(notify) = notify else {
        let status = real(None, data);
        guard(|| call.end(Some(program), status));
        return status;
    };
    // The callback may make kernels at any moment, so the twins come first.
    let before = guard(|| call.note(program.id(), call.twins(program.context(), None), |_| false)).flatten();
    let status = real(Some(Callback::run), Callback::leak(notify, data, None).as_data());
    if let Some(before) = before.filter(|_| building::is_refusal(status)) {
        let undone = programs().program(program.id()).map(|program| std::mem::replace(&mut program.builds, before));
        drop(undone);
    }
    status
}

pub unsafe extern "C" fn build(
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    notify: Option<Notify>,
    data: *mut c_void,
) -> Status {
    // SAFETY: the program's call, with its own arguments.
    unsafe {
        watched((program, count, devices, options), (notify, data), building::whole, |notify, data| {
            let call = || call!(clBuildProgram(program, count, devices, options, notify, data));
            timing::build("clBuildProgram", call, |status| kernels(program, status == CL_SUCCESS && notify.is_none()))
        })
    }
}

pub unsafe extern "C" fn compile(
    program: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    header_count: u32,
    headers: *const Handle,
    names: *mut *const c_char,
    notify: Option<Notify>,
    data: *mut c_void,
) -> Status {
    // SAFETY: the program's call, with its own arguments. There are `header_count` headers, and as many names.
    unsafe {
        let named = list(headers, header_count).iter().zip(list(names, header_count));
        let input = |program| building::unit(program, named.map(|(&header, &name)| (header.into(), c_bytes(name))));
        watched((program, count, devices, options), (notify, data), input, |notify, data| {
            let call = || {
                call!(clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data))
            };
            timing::build("clCompileProgram", call, |_| None)
        })
    }
}

pub unsafe extern "C" fn link(
    context: Handle,
    count: u32,
    devices: *const Handle,
    options: *const c_char,
    input_count: u32,
    inputs: *const Handle,
    notify: Option<Notify>,
    data: *mut c_void,
    status: *mut Status,
) -> Handle {
    // SAFETY: the program's call, with its own arguments. There are `input_count` inputs, and `status` is null or valid.
    unsafe {
        let real = |notify: Option<Notify>, data, status| {
            let call =
                || call!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status));
            timing::build("clLinkProgram", call, |program: Handle| {
                kernels(program, !program.is_null() && notify.is_none())
            })
        };
        let begun = guard(|| {
            let devices = devices_of(devices, count, Ref::<Context>::new(context).devices())?;
            let input = building::objects(Ref::list(inputs, input_count), &devices);
            Some(BuildCall::begin(devices, c_bytes(options), Some(input)))
        });
        match (begun.flatten(), notify) {
            (None, _) => made(real(notify, data, status), || Origin::Other),
            (Some(call), None) => {
                let mut ours = CL_SUCCESS;
                let status = if status.is_null() { &raw mut ours } else { status };
                let program = made(real(None, data, status), || Origin::Other);
                guard(|| call.end((!program.is_null()).then(|| Ref::new(program)), *status));
                program
            }
            (Some(call), Some(notify)) => {
                let twins = guard(|| call.twins(Some(Ref::new(context)), None)).flatten();
                let callback = Callback::leak(notify, data, Some((call, twins)));
                let program = real(Some(Callback::run), callback.as_data(), status);
                callback.linked(program);
                program
            }
        }
    }
}
