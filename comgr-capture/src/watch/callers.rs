//! The line of the host's code that made a call.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use dwarf_check::inspect::CodeMap;
use kernel_trace::finding::{LastWrite, Location};
use ocldbg_inject::protocol::{Caller, CommandName, Recording, Value};

use super::kernels::{Kernel, Kernels};

/// A larger executable or library is not read for its lines.
const MAX_FILE: u64 = 2 << 30;

fn is_in(caller: &Caller, start: &str) -> bool {
    Path::new(&caller.file).file_name().unwrap_or_default().as_encoded_bytes().starts_with(start.as_bytes())
}

pub(super) fn is_python(caller: &Caller) -> bool {
    is_in(caller, "python") || is_in(caller, "libpython")
}

/// The innermost line that is the program's own.
pub(super) fn place(callers: &[Caller]) -> Option<Location> {
    // Past an interpreter or the C library, the lines are theirs.
    let own = callers.iter().take_while(|caller| !is_python(caller) && !is_in(caller, "libc.so"));
    own.filter(|caller| !is_in(caller, "libOpenCL")).find_map(line)
}

fn line(caller: &Caller) -> Option<Location> {
    static MAPS: LazyLock<Mutex<HashMap<OsString, Option<CodeMap>>>> = LazyLock::new(Mutex::default);
    let read = |file: &OsString| {
        Path::new(file).metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE)?;
        CodeMap::parse(&std::fs::read(file).ok()?).ok()
    };
    let mut maps = MAPS.lock().expect("no holder panics");
    let map = maps.entry(caller.file.clone()).or_insert_with_key(read).as_ref()?;
    // The call is before its return address. Only an executable that cannot be moved has its addresses as they are.
    let addresses =
        [caller.address.wrapping_sub(caller.base), caller.address].map(|address| address.wrapping_sub(1) as u64);
    let frames = addresses.into_iter().filter_map(|address| map.frames(address).ok()).flatten();
    let is_wrapper =
        |file: &Path| file.starts_with("/usr/include") || file.parent().is_some_and(|dir| dir.ends_with("CL"));
    let mut lines = frames.filter_map(|frame| Some(Location { file: frame.file?, line: frame.line.into() }));
    lines.find(|place| place.line > 0 && !is_wrapper(&place.file))
}

/// `launch 3 of blur`, or a function's name.
pub(super) fn words(command: &CommandName, kernels: &Kernels) -> String {
    let launch =
        command.launch.and_then(|it| Some(format!("launch {} of {}", it.number, kernels.get(it.kernel)?.name)));
    launch.unwrap_or_else(|| command.function.clone())
}

/// For each argument of a launch, the command that last wrote it, if any has.
pub(super) fn last_writes(kernel: &Kernel, recording: &Recording, kernels: &Kernels) -> Vec<LastWrite> {
    let pairs = kernel.parameters().iter().zip(&recording.arguments);
    let writes = pairs.filter_map(|(parameter, value)| {
        let Value::Memory(Some(part)) = value else { return None };
        let (command, is_sure) = recording.memories.get(part.memory)?.last_write.as_ref()?;
        let (argument, location) = (parameter.name.clone(), place(&command.callers));
        Some(LastWrite { argument, command: words(command, kernels), location, is_sure: *is_sure })
    });
    writes.collect()
}
