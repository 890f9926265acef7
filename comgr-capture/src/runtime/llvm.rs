//! Turns bitcode and machine code into text with a shared libLLVM: the one that the runtime loaded, else the newest on the system.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use libloading::os::unix::{Library, RTLD_LAZY};

use serde::{Deserialize, Serialize};

/// Text that was made from bitcode, and how.
pub(crate) struct Derived {
    pub text: Vec<u8>,
    pub how: String,
}

/// Looks a C function up by name and calls it. Each argument is followed by its C type.
macro_rules! c_call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        $library
            .get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name).as_bytes())
            .map_err(|error| error.to_string())?($($argument),*)
    };
}
pub(super) use c_call;

type Ref = *mut c_void;

/// The releases tried, when the runtime brings none.
const VERSIONS: std::ops::RangeInclusive<u32> = 13..=30;

/// The paths of the libraries in this process whose file name starts with `prefix`.
pub(crate) fn loaded_libraries(prefix: &str) -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    let named = |path: &&str| path.rsplit('/').next().is_some_and(|name| name.starts_with(prefix));
    let mut paths: Vec<_> = paths.filter(named).map(String::from).collect();
    paths.dedup();
    paths
}

/// Those that the process has loaded, then the newest that is installed, each with its path.
fn libraries() -> impl Iterator<Item = (ManuallyDrop<Library>, String)> {
    // SAFETY: libLLVM's symbols are versioned and stay local, and it is never unloaded. Should two releases still
    // clash, it is the worker that dies, and the stage is reported as unavailable.
    let open = |name: String| Some((ManuallyDrop::new(unsafe { Library::open(Some(&name), RTLD_LAZY) }.ok()?), name));
    let loaded = loaded_libraries("libLLVM").into_iter().filter(|path| !path.contains("SPIRV")).filter_map(open);
    let installed = VERSIONS.rev().flat_map(|v| [format!("libLLVM-{v}.so.1"), format!("libLLVM.so.{v}.1")]);
    loaded.chain(installed.filter_map(open).take(1))
}

/// Gives the size and the text of the instruction that starts these bytes, which lie at this address.
pub(crate) type Decode = Box<dyn FnMut(u64, &[u8]) -> Option<(usize, String)>>;

/// `target` is the triple, the processor and the features.
pub(super) fn disassembler(backend: &str, target: [&str; 3], found: impl FnOnce(String)) -> Result<Decode, String> {
    type Instruction = unsafe extern "C" fn(Ref, *const u8, u64, u64, *mut u8, usize) -> usize;
    let (llvm, name) = libraries().next().ok_or("no libLLVM is installed")?;
    found(name);
    let [triple, processor, features] = target.map(|text| CString::new(text).unwrap_or_default());
    // SAFETY: each call has its signature from llvm-c, and the callbacks may be null. The library is never unloaded.
    let (context, instruction) = unsafe {
        initialise(&llvm, backend, &["TargetInfo", "TargetMC", "Disassembler"])?;
        let context = c_call!(llvm, LLVMCreateDisasmCPUFeatures(
            triple.as_ptr() => *const c_char, processor.as_ptr() => *const c_char, features.as_ptr() => *const c_char,
            ptr::null_mut() => Ref, 0 => c_int, ptr::null_mut() => Ref, ptr::null_mut() => Ref) -> Ref);
        (context, *llvm.get::<Instruction>(c"LLVMDisasmInstruction").map_err(|error| error.to_string())?)
    };
    if context.is_null() {
        return Err("it has no disassembler for this target".into());
    }
    let mut text = [0; 512];
    Ok(Box::new(move |address, bytes| {
        // SAFETY: the context lives for good, and each buffer is given with its length. `bytes` are only read.
        let size =
            unsafe { instruction(context, bytes.as_ptr(), bytes.len() as u64, address, text.as_mut_ptr(), text.len()) };
        Some((size, CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into()))
    }))
}

/// # Safety
/// `llvm` is a libLLVM.
unsafe fn initialise(llvm: &Library, backend: &str, parts: &[&str]) -> Result<(), String> {
    for part in parts {
        let name = format!("LLVMInitialize{backend}{part}");
        // SAFETY: these functions take nothing, and may be called again.
        unsafe { llvm.get::<unsafe extern "C" fn()>(name.as_bytes()).map_err(|error| error.to_string())?() };
    }
    Ok(())
}

pub(super) fn derive(what: Derivation, bitcode: &[u8]) -> Result<Derived, String> {
    let mut refusal = "no libLLVM is installed to read the bitcode; install the newest libllvm package".to_owned();
    for (llvm, path) in libraries() {
        let name = path.rsplit('/').next().unwrap_or_default();
        let how = match what {
            Derivation::IrText => format!("printed from the .bc by {name}"),
            Derivation::Assembly => format!("generated again from the linked IR by {name}"),
            Derivation::Object => format!("generated from the .bc by {name}"),
        };
        match convert(&llvm, what, bitcode) {
            Ok(text) => return Ok(Derived { text, how }),
            Err(error) => refusal = format!("{name} cannot read the bitcode; install a newer libLLVM ({error})"),
        }
    }
    Err(refusal)
}

fn convert(llvm: &Library, what: Derivation, bitcode: &[u8]) -> Result<Vec<u8>, String> {
    let (mut module, mut message): (Ref, *mut c_char) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: each call has its signature from llvm-c. The parser takes over the buffer, which is a copy. `module` is
    // used only after a successful parse, and dies with its context. Messages are C strings that we own.
    unsafe {
        let context = c_call!(llvm, LLVMContextCreate() -> Ref);
        let buffer = c_call!(llvm, LLVMCreateMemoryBufferWithMemoryRangeCopy(
            bitcode.as_ptr() => *const u8, bitcode.len() => usize, c"module.bc".as_ptr() => *const c_char) -> Ref);
        let failed = c_call!(llvm, LLVMParseIRInContext(
            context => Ref, buffer => Ref, &mut module => *mut Ref, &mut message => *mut *mut c_char) -> c_int);
        let text = match what {
            _ if failed != 0 => Err(take_error(llvm, message)?),
            Derivation::IrText => take(llvm, c_call!(llvm, LLVMPrintModuleToString(module => Ref) -> *mut c_char)),
            Derivation::Assembly | Derivation::Object => generate(llvm, module, what),
        };
        c_call!(llvm, LLVMContextDispose(context => Ref) -> ());
        text
    }
}

/// Generates code for this machine, as a CPU runtime does.
///
/// # Safety
/// `module` is a live module of `llvm`.
unsafe fn generate(llvm: &Library, module: Ref, what: Derivation) -> Result<Vec<u8>, String> {
    const UNOPTIMISED: c_int = 0;
    const AGGRESSIVE: c_int = 3;
    const PIC: c_int = 2;
    const DEFAULT_CODE_MODEL: c_int = 0;
    const ASSEMBLY_FILE: c_int = 0;
    const OBJECT_FILE: c_int = 1;

    let is_object = what == Derivation::Object;
    let (level, file) = if is_object { (UNOPTIMISED, OBJECT_FILE) } else { (AGGRESSIVE, ASSEMBLY_FILE) };
    let backend = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };
    let (mut target, mut output, mut message): (Ref, Ref, *mut c_char) =
        (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    // SAFETY: as in `convert`. The output buffer is copied before it is disposed of.
    unsafe {
        initialise(llvm, backend, &["TargetInfo", "Target", "TargetMC", "AsmPrinter"])?;
        if is_object {
            // An interpreter's module is for no machine.
            let ours = CString::new(format!("{}-linux-gnu", std::env::consts::ARCH)).unwrap_or_default();
            c_call!(llvm, LLVMSetTarget(module => Ref, ours.as_ptr() => *const c_char) -> ());
        }
        let triple = c_call!(llvm, LLVMGetTarget(module => Ref) -> *const c_char);
        if c_call!(llvm, LLVMGetTargetFromTriple(
            triple => *const c_char, &mut target => *mut Ref, &mut message => *mut *mut c_char) -> c_int)
            != 0
        {
            return Err(take_error(llvm, message)?);
        }
        let features = take(llvm, c_call!(llvm, LLVMGetHostCPUFeatures() -> *mut c_char))?;
        let features = CString::new(features).map_err(|error| error.to_string())?;
        let machine = c_call!(llvm, LLVMCreateTargetMachine(
            target => Ref, triple => *const c_char, c"".as_ptr() => *const c_char, features.as_ptr() => *const c_char,
            level => c_int, PIC => c_int, DEFAULT_CODE_MODEL => c_int) -> Ref);
        let failed = c_call!(llvm, LLVMTargetMachineEmitToMemoryBuffer(
            machine => Ref, module => Ref, file => c_int, &mut message => *mut *mut c_char,
            &mut output => *mut Ref) -> c_int);
        c_call!(llvm, LLVMDisposeTargetMachine(machine => Ref) -> ());
        if failed != 0 {
            return Err(take_error(llvm, message)?);
        }
        let start = c_call!(llvm, LLVMGetBufferStart(output => Ref) -> *const u8);
        let text = slice::from_raw_parts(start, c_call!(llvm, LLVMGetBufferSize(output => Ref) -> usize)).to_vec();
        c_call!(llvm, LLVMDisposeMemoryBuffer(output => Ref) -> ());
        Ok(text)
    }
}

/// # Safety
/// `message` is a C string that `llvm` allocated, and is not used again.
unsafe fn take(llvm: &Library, message: *mut c_char) -> Result<Vec<u8>, String> {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_bytes().to_vec();
        c_call!(llvm, LLVMDisposeMessage(message => *mut c_char) -> ());
        Ok(text)
    }
}

/// # Safety
/// As [`take`].
unsafe fn take_error(llvm: &Library, message: *mut c_char) -> Result<String, String> {
    // SAFETY: the caller's promise.
    let text = unsafe { take(llvm, message) }?;
    Ok(String::from_utf8_lossy(&text).trim().trim_start_matches("module.bc: error: ").to_owned())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Derivation {
    IrText,
    Assembly,
    /// An ELF object for this machine, for the sake of its DWARF.
    Object,
}
