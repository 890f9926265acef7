//! The functions that our exports hide, and `dlsym`, through which a program that opens its loader itself meets ours.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use crate::api::Api;
use crate::client::guard;
use crate::wire::Bytes;

type Lookup = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// `Dl_info`: the file's name, and three more pointers.
#[repr(C)]
struct Place(*const c_char, [*const c_void; 3]);

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dladdr(address: *const c_void, place: *mut Place) -> c_int;
}

const RTLD_NEXT: *mut c_void = -1isize as _;
const RTLD_LAZY_NOLOAD: c_int = 0x1 | 0x4;

/// The function that one of our exports hides, or 0. It allocates nothing itself, so allocators may cause a call.
pub fn next(name: &CStr) -> usize {
    // SAFETY: the name is a C string.
    unsafe { real_dlsym()(RTLD_NEXT, name.as_ptr()) as usize }
}

/// The loader's functions, once [`api`] has found them.
pub static LOADER: OnceLock<Api> = OnceLock::new();

/// The loader's functions. There are none until the process has a loader.
pub fn api() -> &'static Api {
    static NONE: Api = Api(Vec::new());

    LOADER.get().unwrap_or_else(|| {
        // A loader that came in with a plug-in, as with Python's extensions, is not in the scope of RTLD_NEXT.
        let private = guard(private_loader);
        let found = Api::by_name(|name| match (next(name), private) {
            // SAFETY: the handle came from dlopen, and the name is a C string.
            (0, Some(library)) => unsafe { real_dlsym()(library, name.as_ptr()) as usize },
            (address, _) => address,
        });
        if found.0[0] == 0 { &NONE } else { LOADER.get_or_init(|| found) }
    })
}

fn private_loader() -> Option<*mut c_void> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.windows(10).any(|part| part == b"/libOpenCL"))?;
    let path = CString::new(&line[line.iter().position(|&byte| byte == b'/')?..]).ok()?;
    // SAFETY: the path is a C string, and NOLOAD runs no code.
    Some(unsafe { dlopen(path.as_ptr(), RTLD_LAZY_NOLOAD) }).filter(|library| !library.is_null())
}

/// The file that an address lies in, and where that is loaded.
pub fn place(address: *const c_void) -> Option<(Bytes, usize)> {
    let mut place = Place(ptr::null(), [ptr::null(); 3]);
    // SAFETY: any address may be asked about, and after a success the name is a C string that lives with its library.
    unsafe { (dladdr(address, &mut place) != 0).then(|| (crate::query::c_bytes(place.0).into(), place.1[0] as usize)) }
}

/// The loader's file.
pub fn path() -> Option<Bytes> {
    place(*api().0.first()? as *const c_void).map(|(file, _)| file)
}

#[cfg(not(target_arch = "x86_64"))]
fn real_dlsym() -> Lookup {
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    dlsym
}

#[cfg(target_arch = "x86_64")]
use interposed::real_dlsym;

#[cfg(target_arch = "x86_64")]
mod interposed {
    use std::ffi::{CStr, c_char, c_void};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::{Lookup, RTLD_NEXT};
    use crate::entry;

    unsafe extern "C" {
        fn dlvsym(library: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
    }

    pub fn real_dlsym() -> Lookup {
        static ADDRESS: AtomicUsize = AtomicUsize::new(0);
        if ADDRESS.load(Ordering::Relaxed) == 0 {
            // SAFETY: both names are C strings.
            let found = unsafe { dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
            ADDRESS.store(found as usize, Ordering::Relaxed);
        }
        // SAFETY: every glibc for this processor has that version of `dlsym`, with this signature.
        unsafe { std::mem::transmute(ADDRESS.load(Ordering::Relaxed)) }
    }

    /// What `RTLD_NEXT` and `RTLD_DEFAULT` mean depends on who calls, so the lookup is jumped to, and not called.
    #[unsafe(no_mangle)]
    #[unsafe(naked)]
    unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rdi; .cfi_adjust_cfa_offset 8",
            "push rsi; .cfi_adjust_cfa_offset 8",
            "push rsi; .cfi_adjust_cfa_offset 8",
            "call {choose}",
            "pop rsi; .cfi_adjust_cfa_offset -8",
            "pop rsi; .cfi_adjust_cfa_offset -8",
            "pop rdi; .cfi_adjust_cfa_offset -8",
            "jmp rax",
            ".cfi_endproc",
            choose = sym choose,
        )
    }

    /// Sanitisers look symbols up before they can allocate, so this does not either.
    unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> Lookup {
        // SAFETY: the name is the caller's C string.
        let is_hooked = !name.is_null() && entry::export(unsafe { CStr::from_ptr(name) }).is_some();
        if is_hooked && library != RTLD_NEXT { look_up_hooked } else { real_dlsym() }
    }

    unsafe extern "C" fn look_up_hooked(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: the caller's arguments, as they came, or its name after RTLD_NEXT.
        unsafe {
            let (index, ours) = entry::export(CStr::from_ptr(name)).unwrap_or_default();
            let loaders = super::api().0.get(index).copied().unwrap_or(0);
            // Made last, so that `dlerror` is about this lookup.
            match real_dlsym()(library, name) as usize {
                // Without a loader, our export must not make the process look as if it had OpenCL.
                found if found == ours && loaders == 0 => real_dlsym()(RTLD_NEXT, name),
                // A loader asks its runtimes for the same names, and must get theirs.
                found if found == loaders && found != 0 => ours as *mut c_void,
                found => found as *mut c_void,
            }
        }
    }
}
