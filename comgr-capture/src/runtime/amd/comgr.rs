//! Turns bitcode into text with COMGR itself, so that no LLVM tool is needed and the versions always match.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use libloading::os::unix::{Library, RTLD_NOW};

use crate::runtime::llvm::{Derived, c_call, loaded_libraries};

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
    let names =
        loaded_libraries("libamd_comgr").into_iter().chain(["libamd_comgr.so.3".into(), "libamd_comgr.so.2".into()]);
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
