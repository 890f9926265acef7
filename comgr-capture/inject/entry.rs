//! The two ways to our hooks. A loader that has layers calls [`clInitLayer`], after which the preloaded symbols only
//! forward to that loader. So no call passes a hook twice.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{LazyLock, OnceLock};

use crate::api::{Api, EventNotify, Handle, INVALID_VALUE, Notify, SUCCESS, Status, Word, with_functions};
use crate::protocol::RECORD_VARIABLE;
use crate::{builds, debugged, errors, events, extensions, kernels, loader, pointers, process, programs, query, watch};

const CL_LAYER_API_VERSION: u32 = 0x4240;
const CL_LAYER_NAME: u32 = 0x4241;
const CL_LAYER_API_VERSION_100: u32 = 100;

/// The table behind our layer.
static TARGET: OnceLock<Api> = OnceLock::new();
static LAYER: OnceLock<Vec<usize>> = OnceLock::new();
pub static RECORDING: LazyLock<bool> = LazyLock::new(|| std::env::var_os(RECORD_VARIABLE).is_some());

thread_local! {
    /// Whether this thread is inside a preloaded hook, under which a runtime may call exported functions again.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Lets the program's own code, which is called back from under a hook, pass through the hooks again.
pub fn outside(call: impl FnOnce()) {
    let inside = INSIDE.replace(false);
    call();
    INSIDE.set(inside);
}

/// The first call of every OpenCL program.
unsafe fn list_platforms(api: &Api, room: u32, platforms: *mut Handle, count: *mut u32) -> Status {
    process::opencl_starts();
    // SAFETY: the program's call, as it came.
    unsafe { api.clGetPlatformIDs(room, platforms, count) }
}

macro_rules! entries {
    (always { $($always:tt)* } recording { $($recording:tt)* } called { $($called:tt)* }) => {
        entries!(hook_builds, build_export if true; $($always)*);
        entries!(hook_launches, launch_export if *RECORDING || debugged::ORDERS.is_some(); $($recording)*);
    };
    ($install:ident, $export:ident if $active:expr; $($index:literal $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $hook:path;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                unsafe extern "C" fn hooked($($argument: $type),*) -> $result {
                    // SAFETY: a hook asks no more of its arguments than the call that it stands for.
                    unsafe { $hook(loader::api(), $($argument),*) }
                }
                #[inline(never)]
                unsafe extern "C" fn preloaded($($argument: $type),*) -> $result {
                    if !$active || TARGET.get().is_some() || INSIDE.replace(true) {
                        // SAFETY: the program's call, passed on as it came.
                        return unsafe { loader::api().$name($($argument),*) };
                    }
                    // SAFETY: the program's call, passed to its hook.
                    let result = unsafe {
                        match errors::is_watched(stringify!($name)) {
                            true => errors::check(loader::api(), stringify!($name), hooked as *const () as usize, &mut [$($argument.word()),*]),
                            false => hooked($($argument),*),
                        }
                    };
                    INSIDE.set(false);
                    result
                }
                // Under a layer every call comes this way too, so that case is kept short.
                // SAFETY: the program's call, passed on as it came.
                unsafe {
                    match (TARGET.get(), loader::LOADER.get()) {
                        (Some(_), Some(loader)) => loader.$name($($argument),*),
                        _ => preloaded($($argument),*),
                    }
                }
            }
        )*

        fn $export(name: &[u8]) -> Option<(usize, usize)> {
            $(if name == stringify!($name).as_bytes() {
                return Some(($index, $name as *const () as usize));
            })*
            None
        }

        fn $install(table: &mut [usize]) {
            $({
                unsafe extern "C" fn layered($($argument: $type),*) -> $result {
                    // SAFETY: as above. The loader has this function only from a table made after `TARGET`.
                    unsafe { $hook(TARGET.get().unwrap_unchecked(), $($argument),*) }
                }
                unsafe extern "C" fn checked($($argument: $type),*) -> $result {
                    let (name, layered) = (stringify!($name), layered as *const () as usize);
                    // SAFETY: as above.
                    unsafe { errors::check(TARGET.get().unwrap_unchecked(), name, layered, &mut [$($argument.word()),*]) }
                }
                if let Some(entry) = table.get_mut($index).filter(|_| $active) {
                    *entry = if errors::is_watched(stringify!($name)) { checked as *const () } else { layered as *const () } as usize;
                }
            })*
        }
    };
}
with_functions!(entries);

/// The same for the calls that have no hook, and are only checked for errors.
macro_rules! unhooked_entries {
    ($($index:literal $name:ident($($argument:ident)*) -> $result:ty;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: usize),*) -> $result {
                let (api, words) = (loader::api(), &mut [$($argument),*]);
                // SAFETY: the program's call, passed on as it came.
                unsafe {
                    match errors::is_watched(stringify!($name)) && TARGET.get().is_none() && !INSIDE.get() {
                        true => errors::check(api, stringify!($name), api.address($index), words),
                        false => errors::call(api.address($index), words),
                    }
                }
            }
        )*

        fn unhooked_export(name: &[u8]) -> Option<(usize, usize)> {
            $(if name == stringify!($name).as_bytes() {
                return Some(($index, $name as *const () as usize));
            })*
            None
        }

        fn check_unhooked(table: &mut [usize]) {
            $({
                unsafe extern "C" fn checked($($argument: usize),*) -> $result {
                    // SAFETY: the program's call. The loader has this function only from a table made after `TARGET`.
                    unsafe {
                        let api = TARGET.get().unwrap_unchecked();
                        errors::check(api, stringify!($name), api.address($index), &mut [$($argument),*])
                    }
                }
                if let Some(entry) = table.get_mut($index).filter(|_| errors::is_watched(stringify!($name))) {
                    *entry = checked as *const () as usize;
                }
            })*
        }
    };
}
errors::with_unhooked!(unhooked_entries);

/// Our export of an OpenCL function: its place in the dispatch table, and its address.
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only `dlsym` asks"))]
pub fn export(name: &CStr) -> Option<(usize, usize)> {
    let name = name.to_bytes();
    name.starts_with(b"cl")
        .then(|| build_export(name).or_else(|| launch_export(name)).or_else(|| unhooked_export(name)))?
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
        CL_LAYER_NAME => b"ocldbg\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the loader passes the last three as to any OpenCL query.
    unsafe { query::answer(answer, size, value, needed) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
) -> Status {
    // SAFETY: the loader's arguments, as they came.
    unsafe { start_layer(count, target, our_count, ours) }
}

/// The current Khronos loader takes no layer without it. No property is defined that we would have to heed.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    target: *const usize,
    our_count: *mut u32,
    ours: *mut *const usize,
    _properties: *const u64,
) -> Status {
    // SAFETY: the loader's arguments, as they came.
    unsafe { start_layer(count, target, our_count, ours) }
}

/// We hold nothing that the end of the process does not free.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Status {
    SUCCESS
}

unsafe fn start_layer(count: u32, target: *const usize, our_count: *mut u32, ours: *mut *const usize) -> Status {
    process::opencl_starts();
    // SAFETY: the loader's table has `count` entries.
    let target = TARGET.get_or_init(|| Api(unsafe { query::list(target, count) }.to_vec()));
    // Every entry that we do not hook is the target's own, and costs nothing.
    let table = LAYER.get_or_init(|| {
        let mut table = target.0.clone();
        hook_builds(&mut table);
        hook_launches(&mut table);
        check_unhooked(&mut table);
        table
    });
    // SAFETY: the loader gives room for both answers.
    unsafe { (*our_count, *ours) = (table.len() as u32, table.as_ptr()) };
    SUCCESS
}
