//! Turns bitcode and machine code into text with COMGR itself, so that no LLVM tool is needed and the versions always match.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use libloading::os::unix::{Library, RTLD_NOW};

use crate::runtime::llvm::{Decode, Derived, c_call, loaded_libraries};

/// COMGR passes every object as a struct of one 64-bit handle, which the C ABI treats as the integer itself.
type Handle = u64;

const DATA_KIND_SOURCE: c_int = 1;
const DATA_KIND_BC: c_int = 6;

/// Calls a COMGR function and turns its status into an error.
macro_rules! comgr {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        match c_call!($library, $name($($argument => $type),*) -> c_int) {
            0 => {}
            status => return Err(format!("{} failed with status {status}", stringify!($name))),
        }
    };
}

/// The copy that the runtime has loaded, else the system's.
fn open() -> Result<Library, String> {
    let rocm = std::env::var("ROCM_PATH").unwrap_or("/opt/rocm".into()) + "/lib/";
    let installed = ["", &rocm].map(|dir| [3, 2].map(|major| format!("{dir}libamd_comgr.so.{major}")));
    let names = loaded_libraries("libamd_comgr").into_iter().chain(installed.into_iter().flatten());
    // SAFETY: COMGR's initialisers ask nothing of the process, and the worker expects a compiler to be loaded.
    let mut opened = names.filter_map(|name| unsafe { Library::open(Some(name), RTLD_NOW) }.ok());
    opened.next().ok_or_else(|| "libamd_comgr could not be loaded".into())
}

/// The major and minor version of its interface.
pub(super) fn version() -> Result<(usize, usize), String> {
    let (comgr, mut major, mut minor) = (std::mem::ManuallyDrop::new(open()?), 0usize, 0usize);
    // SAFETY: the call has its signature from amd_comgr.h, and writes two numbers that outlive it.
    unsafe { c_call!(comgr, amd_comgr_get_version(&mut major => *mut usize, &mut minor => *mut usize) -> ()) };
    Ok((major, minor))
}

pub(super) fn ir_text(bitcode: &[u8], target: &str) -> Result<Derived, String> {
    let comgr = std::mem::ManuallyDrop::new(open()?);
    let isa = CString::new(format!("amdgcn-amd-amdhsa--{target}")).map_err(|error| error.to_string())?;
    // With no passes and no code generation, the "assembly" is the input's IR.
    let options = [c"-emit-llvm", c"-O0", c"-Xclang", c"-disable-llvm-passes"].map(|option| option.as_ptr());
    let [mut input, mut inputs, mut outputs, mut output, mut action]: [Handle; 5] = [0; 5];
    let ((major, minor), mut size) = (version()?, 0usize);

    // SAFETY: each call has its signature from amd_comgr.h. Handles are used only after the call that made them has
    // succeeded, every buffer outlives the call that reads it, and `text` has the size that COMGR asked for.
    // After an error the handles leak, in a process that soon ends.
    let text = unsafe {
        // The major version is the ABI's, and 3 numbered the actions anew.
        let codegen_bc_to_assembly = if major < 3 { 7 } else { 5 };

        comgr!(comgr, amd_comgr_create_data(DATA_KIND_BC => c_int, &mut input => *mut Handle));
        comgr!(comgr, amd_comgr_set_data(input => Handle, bitcode.len() => usize, bitcode.as_ptr() => *const u8));
        comgr!(comgr, amd_comgr_set_data_name(input => Handle, c"module.bc".as_ptr() => *const c_char));
        comgr!(comgr, amd_comgr_create_data_set(&mut inputs => *mut Handle));
        comgr!(comgr, amd_comgr_create_data_set(&mut outputs => *mut Handle));
        comgr!(comgr, amd_comgr_data_set_add(inputs => Handle, input => Handle));
        comgr!(comgr, amd_comgr_create_action_info(&mut action => *mut Handle));
        comgr!(comgr, amd_comgr_action_info_set_isa_name(action => Handle, isa.as_ptr() => *const c_char));
        comgr!(comgr, amd_comgr_action_info_set_option_list(
            action => Handle, options.as_ptr() => *const *const c_char, options.len() => usize));
        comgr!(comgr, amd_comgr_do_action(
            codegen_bc_to_assembly => c_int, action => Handle, inputs => Handle, outputs => Handle));
        comgr!(comgr, amd_comgr_action_data_get_data(
            outputs => Handle, DATA_KIND_SOURCE => c_int, 0 => usize, &mut output => *mut Handle));
        comgr!(comgr, amd_comgr_get_data(output => Handle, &mut size => *mut usize, ptr::null_mut() => *mut u8));
        let mut text = vec![0; size];
        comgr!(comgr, amd_comgr_get_data(output => Handle, &mut size => *mut usize, text.as_mut_ptr() => *mut u8));

        comgr!(comgr, amd_comgr_destroy_action_info(action => Handle));
        for data in [input, output] {
            comgr!(comgr, amd_comgr_release_data(data => Handle));
        }
        for set in [inputs, outputs] {
            comgr!(comgr, amd_comgr_destroy_data_set(set => Handle));
        }
        text
    };
    Ok(Derived { text, how: format!("printed from the .bc by COMGR {major}.{minor}") })
}

/// What the callbacks of one call of the disassembler share.
struct Decoding<'a> {
    address: u64,
    bytes: &'a [u8],
    text: String,
}

unsafe extern "C" fn read_memory(from: u64, to: *mut u8, size: u64, decoding: *mut Decoding<'_>) -> u64 {
    // SAFETY: COMGR hands back the pointer that it was given, and `to` has room for `size` bytes.
    unsafe {
        let Decoding { address, bytes, .. } = *decoding;
        let rest = bytes.get(from.wrapping_sub(address) as usize..).unwrap_or_default();
        let size = rest.len().min(size as usize);
        ptr::copy_nonoverlapping(rest.as_ptr(), to, size);
        size as u64
    }
}

unsafe extern "C" fn print_instruction(text: *const c_char, decoding: *mut Decoding<'_>) {
    // SAFETY: as above, and `text` is a C string.
    unsafe { (*decoding).text = CStr::from_ptr(text).to_string_lossy().into() }
}

extern "C" fn print_address(_address: u64, _decoding: *mut c_void) {}

pub(in crate::runtime) fn disassembler(processor: &str, found: impl FnOnce(String)) -> Result<Decode, String> {
    type Instruction = unsafe extern "C" fn(Handle, u64, *mut Decoding<'_>, *mut u64) -> c_int;
    let (comgr, (major, minor)) = (std::mem::ManuallyDrop::new(open()?), version()?);
    found(format!("COMGR {major}.{minor}"));
    let isa = CString::new(format!("amdgcn-amd-amdhsa--{processor}")).map_err(|error| error.to_string())?;
    let mut info: Handle = 0;
    // SAFETY: the calls and the callbacks have their signatures from amd_comgr.h. The library is never unloaded.
    let instruction = unsafe {
        comgr!(comgr, amd_comgr_create_disassembly_info(
            isa.as_ptr() => *const c_char, read_memory as *const c_void => *const c_void,
            print_instruction as *const c_void => *const c_void, print_address as *const c_void => *const c_void,
            &mut info => *mut Handle));
        *comgr.get::<Instruction>(c"amd_comgr_disassemble_instruction").map_err(|error| error.to_string())?
    };
    Ok(Box::new(move |address, bytes| {
        let (mut decoding, mut size) = (Decoding { address, bytes, text: String::new() }, 0);
        // SAFETY: `info` lives for good, and the callbacks run only during the call.
        let status = unsafe { instruction(info, address, &mut decoding, &mut size) };
        (status == 0).then_some((size as usize, decoding.text))
    }))
}
