//! Prints bitcode as text on a spare core, while the runtime is still generating code from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use crate::capture::{FileFormat, Stage};
use crate::device::Device;
use crate::runtime::{Derivation, Remains};
use crate::worker::{Request, Worker};

const POLL: Duration = Duration::from_millis(5);

/// Text that is ready. It is known by the bitcode's content, so what came of a half-written file is never used.
pub(crate) struct Printed {
    bitcode: Vec<u8>,
    text: PathBuf,
    how: String,
}

/// Runs `build`, while `helper` prints the bitcode that shows up in its `remains`.
pub(crate) fn during<T>(
    helper: Option<&mut Worker>,
    device: &Device,
    remains: &Remains<'_>,
    build: impl FnOnce() -> T,
) -> (T, Vec<Printed>) {
    let Some(helper) = helper else { return (build(), Vec::new()) };
    let (building, ended) = channel::<()>();
    let watch = move || {
        let (mut printed, mut linked) = (Vec::<Printed>::new(), false);
        while !linked && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            for found in device.runtime_module().harvest(remains) {
                if found.stage.format() == FileFormat::Bc && printed.iter().all(|done| done.bitcode != found.bytes) {
                    linked |= found.stage == Stage::Ir;
                    printed.extend(print(helper, device, found.bytes, printed.len()));
                }
            }
        }
        // Its process would die with this thread.
        helper.stop();
        printed
    };
    thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let result = build();
        drop(building);
        (result, watcher.join().expect("it does not panic"))
    })
}

fn print(helper: &mut Worker, device: &Device, bitcode: Vec<u8>, number: usize) -> Option<Printed> {
    let (from, to) = (helper.scratch.dumps().join("input.bc"), helper.scratch.dumps().join(format!("{number}.ll")));
    fs::write(&from, &bitcode).ok()?;
    let request = Request::Derive { device: device.clone(), what: Derivation::IrText, from, to: to.clone() };
    Some(Printed { bitcode, text: to, how: helper.call(&request).ok()? })
}

/// Puts the text of the bitcode in `from` at `to`, if it is ready, and says how it was made.
pub(crate) fn take(printed: &[Printed], from: &Path, to: &Path) -> Option<String> {
    let ready = printed.iter().find(|ready| fs::read(from).is_ok_and(|bitcode| bitcode == ready.bitcode))?;
    fs::copy(&ready.text, to).ok().map(|_| ready.how.clone())
}
