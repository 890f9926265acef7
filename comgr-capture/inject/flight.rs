//! A folder that holds the inputs of the launch that is being searched, and says whether that is running. Each launch
//! uses the files of the one before, so neither memory nor disk grows. Should the process die, ocldbg finds them.

use std::ffi::c_int;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, Once};
use std::time::Duration;

use crate::client::{FOLDER, lock};
use crate::mapped::Mapped;
use crate::protocol::{FLIGHT_PREFIX, Phase, Recording, SHEET_FILE, data_file};
use crate::watch::WISHES;
use crate::wire::frame;

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
}

const SIGKILL: c_int = 9;
const TICK: Duration = Duration::from_millis(50);

static IDLE: Mutex<Vec<Flight>> = Mutex::new(Vec::new());
/// The sheet of each launch that is running, and the time that it has had.
static RUNNING: Mutex<Vec<(usize, Duration)>> = Mutex::new(Vec::new());

pub struct Flight {
    pub folder: PathBuf,
    /// A [`Phase`], and then the frame of a [`Recording`].
    sheet: Option<Mapped>,
    inputs: Vec<Option<Mapped>>,
    owner: u32,
}

/// # Safety
/// `sheet` is the start of one that is mapped.
unsafe fn mark(sheet: usize, phase: Phase) {
    // SAFETY: the caller's promise.
    unsafe { AtomicU8::from_ptr(sheet as *mut u8) }.store(phase as u8, Ordering::Release);
}

/// A process that ends in order has not crashed, whatever its other threads were doing.
extern "C" fn clear_up() {
    // A child that was forked has its parent's flights, and may have its locks too.
    let (Ok(idle), Ok(running)) = (IDLE.try_lock(), RUNNING.try_lock()) else { return };
    for flight in idle.iter().filter(|flight| flight.owner == std::process::id()) {
        _ = fs::remove_dir_all(&flight.folder);
    }
    if STARTER.get() == Some(&std::process::id()) {
        // SAFETY: a sheet stays mapped while it is in the list.
        running.iter().for_each(|&(sheet, _)| unsafe { mark(sheet, Phase::Idle) });
    }
}

static STARTER: std::sync::OnceLock<u32> = std::sync::OnceLock::new();

/// Ends the process when a launch has had its time. Ticks are counted, so that time spent stopped is not.
fn watch_for_hangs(limit: Duration) {
    loop {
        std::thread::sleep(TICK);
        for (sheet, time) in lock(&RUNNING).iter_mut() {
            *time += TICK;
            if *time > limit {
                // SAFETY: a sheet stays mapped while it is in the list.
                unsafe { mark(*sheet, Phase::Hung) };
                kill(std::process::id() as c_int, SIGKILL);
            }
        }
    }
}

impl Flight {
    /// One that no other thread is using.
    pub fn take() -> Result<Self, String> {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            STARTER.get_or_init(std::process::id);
            atexit(clear_up);
            if let Some(limit) = WISHES.hang {
                _ = std::thread::Builder::new().name("ocldbg-hang".into()).spawn(move || watch_for_hangs(limit));
            }
        });
        if let Some(flight) = lock(&IDLE).pop() {
            return Ok(flight);
        }
        let (home, owner) = (Path::new(FOLDER.as_ref().ok_or("ocldbg is gone")?), std::process::id());
        let folder = (0..1000)
            .map(|number| home.join(format!("{FLIGHT_PREFIX}{owner}-{number}")))
            .find(|dir| fs::create_dir(dir).is_ok());
        let folder = folder.ok_or_else(|| format!("cannot write in {}", home.display()))?;
        Ok(Self { folder, sheet: None, inputs: Vec::new(), owner })
    }

    /// Leaves it for the next launch. One that is dropped instead leaves its files to ocldbg.
    pub fn put_back(self) {
        lock(&IDLE).push(self);
    }

    fn room(file: &mut Option<Mapped>, path: impl FnOnce() -> PathBuf, size: usize) -> Result<&Mapped, String> {
        match file.take().filter(|file| file.length >= size) {
            Some(old) => Ok(file.insert(old)),
            None => Ok(file.insert(Mapped::create(&path(), size)?)),
        }
    }

    /// The start of a file with room for a memory. It may be longer.
    pub fn input(&mut self, index: usize, size: usize) -> Result<*mut u8, String> {
        self.inputs.resize_with(self.inputs.len().max(index + 1), || None);
        Self::room(&mut self.inputs[index], || self.folder.join(data_file(index, false)), size).map(Mapped::start)
    }

    /// Says what is about to run.
    pub fn describe(&mut self, recording: &Recording) -> Result<(), String> {
        let frame = frame(recording);
        let sheet =
            Self::room(&mut self.sheet, || self.folder.join(SHEET_FILE), (frame.len() + 1).next_multiple_of(4096))?;
        // SAFETY: the sheet has room for the frame after its first byte.
        unsafe { std::ptr::copy_nonoverlapping(frame.as_ptr(), sheet.start().add(1), frame.len()) };
        Ok(())
    }

    /// The launch that was described counts as running for as long as `work` does.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(sheet) = self.sheet.as_ref().map(|sheet| sheet.start() as usize) else { return work() };
        // SAFETY: the sheet is mapped for as long as `self` is borrowed.
        unsafe { mark(sheet, Phase::Running) };
        lock(&RUNNING).push((sheet, Duration::ZERO));
        let result = work();
        lock(&RUNNING).retain(|&(other, _)| other != sheet);
        // SAFETY: as above.
        unsafe { mark(sheet, Phase::Idle) };
        result
    }
}
