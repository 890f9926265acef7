//! Prints bitcode as text on a spare core, while the runtime is still generating code from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use crate::capture::stage::{FileFormat, Stage};
use crate::device::Device;
use crate::runtime::behaviour::BuildOutput;
use crate::runtime::behaviour::Derivation;
use crate::worker::client::Worker;
use crate::worker::protocol::{Derive, Provenance};

const POLL: Duration = Duration::from_millis(5);

/// Text that is ready. It is known by the bitcode's content, so what came of a half-written file is never used.
pub(crate) struct EarlyText {
    bitcode: Vec<u8>,
    text: PathBuf,
    how: Provenance,
}

/// Runs `build`, while `helper` prints the bitcode that shows up in its `output`.
pub(super) fn during<T>(
    helper: Option<&mut Worker>,
    device: &Device,
    output: BuildOutput<'_>,
    build: impl FnOnce() -> T,
) -> (T, Vec<EarlyText>) {
    let Some(helper) = helper else { return (build(), Vec::new()) };
    let (building, ended) = channel::<()>();
    let watch = move || {
        let (mut printed, mut linked) = (Vec::<EarlyText>::new(), false);
        while !linked && ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            for file in device.facts().behaviour.harvest(&output) {
                if file.stage.format() == FileFormat::Bc && printed.iter().all(|done| done.bitcode != file.bytes) {
                    linked |= file.stage == Stage::Ir;
                    printed.extend(print(helper, device, file.bytes, printed.len()));
                }
            }
        }
        printed
    };
    thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let result = build();
        drop(building);
        (result, watcher.join().expect("it does not panic"))
    })
}

fn print(helper: &mut Worker, device: &Device, bitcode: Vec<u8>, number: usize) -> Option<EarlyText> {
    let (from, to) = (helper.scratch.dumps().join("input.bc"), helper.scratch.dumps().join(format!("{number}.ll")));
    fs::write(&from, &bitcode).ok()?;
    let request = Derive {
        device: device.clone(),
        what: Derivation::IrText,
        from: from.as_path().into(),
        to: to.as_path().into(),
    };
    Some(EarlyText { bitcode, text: to, how: helper.ask(request).ok()? })
}

/// Puts the text of the bitcode in `from` at `to`, if it is ready, and says how it was made.
pub(super) fn take(printed: &[EarlyText], from: &Path, to: &Path) -> Option<Provenance> {
    let ready = printed.iter().find(|ready| fs::read(from).is_ok_and(|bitcode| bitcode == ready.bitcode))?;
    fs::copy(&ready.text, to).ok().map(|_| Provenance(format!("{}, during the build", ready.how.0)))
}
