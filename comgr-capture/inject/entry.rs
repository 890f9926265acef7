//! The two ways in. A loader that has layers calls [`clInitLayer`], after which the preloaded symbols only forward to
//! that loader. So no call passes a hook twice.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{LazyLock, OnceLock};

use crate::api::{Api, Handle, INVALID_VALUE, Notify, SUCCESS, Status, with_functions};
use crate::client::guard;
use crate::protocol::RECORD_VARIABLE;
use crate::{builds, kernels, programs, query, record};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

const RTLD_NEXT: *mut c_void = -1isize as _;
const RTLD_LAZY_NOLOAD: c_int = 0x1 | 0x4;

const CL_LAYER_API_VERSION: u32 = 0x4240;
const CL_LAYER_NAME: u32 = 0x4241;
const CL_LAYER_API_VERSION_100: u32 = 100;

/// The table behind our layer.
static TARGET: OnceLock<Api> = OnceLock::new();
static LAYER: OnceLock<Vec<usize>> = OnceLock::new();
static RECORDING: LazyLock<bool> = LazyLock::new(|| std::env::var_os(RECORD_VARIABLE).is_some());

/// The functions that our exports hide.
static LOADER: LazyLock<Api> = LazyLock::new(|| {
    // A loader that came in with a plug-in, as with Python's extensions, is not in the scope that RTLD_NEXT searches.
    let private = guard(|| {
        let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
        let line = maps.lines().find(|line| line.contains("/libOpenCL"))?;
        let path = CString::new(&line[line.find('/')?..]).ok()?;
        // SAFETY: the path is a C string, and NOLOAD runs no code.
        Some(unsafe { dlopen(path.as_ptr(), RTLD_LAZY_NOLOAD) }).filter(|library| !library.is_null())
    });
    Api::by_name(|name: &CStr| {
        // SAFETY: each handle is RTLD_NEXT or came from dlopen, and the name is a C string.
        let mut found = [RTLD_NEXT].into_iter().chain(private).map(|library| unsafe { dlsym(library, name.as_ptr()) });
        found.find(|address| !address.is_null()).map_or(0, |address| address as usize)
    })
});

thread_local! {
    /// Whether this thread is inside a preloaded hook, under which a runtime may call exported functions again.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Lets the program's own code, which a hook calls back, pass through the hooks again.
pub fn outside(call: impl FnOnce()) {
    let inside = INSIDE.replace(false);
    call();
    INSIDE.set(inside);
}

macro_rules! entries {
    (always { $($always:tt)* } recording { $($recording:tt)* } called { $($called:tt)* }) => {
        entries!(hook_builds if true; $($always)*);
        entries!(hook_launches if *RECORDING; $($recording)*);
    };
    ($install:ident if $active:expr; $($index:literal $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $hook:path;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $result {
                if !$active || TARGET.get().is_some() || INSIDE.replace(true) {
                    // SAFETY: the program's call, passed on as it came.
                    return unsafe { LOADER.$name($($argument),*) };
                }
                // SAFETY: a hook asks no more of its arguments than the call that it stands for.
                let result = unsafe { $hook(&LOADER, $($argument),*) };
                INSIDE.set(false);
                result
            }
        )*

        fn $install(table: &mut [usize]) {
            $({
                unsafe extern "C" fn layered($($argument: $type),*) -> $result {
                    // SAFETY: as above. The loader has this function only from a table made after `TARGET`.
                    unsafe { $hook(TARGET.get().unwrap_unchecked(), $($argument),*) }
                }
                if let Some(entry) = table.get_mut($index).filter(|_| $active) {
                    *entry = layered as *const () as usize;
                }
            })*
        }
    };
}
with_functions!(entries);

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
    // SAFETY: the loader's table has `count` entries.
    let target = TARGET.get_or_init(|| Api(unsafe { query::list(target, count) }.to_vec()));
    // Every entry that we do not hook is the target's own, and costs nothing.
    let table = LAYER.get_or_init(|| {
        let mut table = target.0.clone();
        hook_builds(&mut table);
        hook_launches(&mut table);
        table
    });
    // SAFETY: the loader gives room for both answers.
    unsafe { (*our_count, *ours) = (table.len() as u32, table.as_ptr()) };
    SUCCESS
}
