//! Turns Ctrl-C and its kin into an orderly end, so that temp folders are removed and an earlier capture is kept.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use comgr_capture::WaitLimit;
use signal_hook::SigId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static ON_CTRL_C: Mutex<Vec<SigId>> = Mutex::new(Vec::new());

/// From now on a signal raises the stop flag of the result, instead of ending the process.
pub fn wait_limit(timeout: Duration) -> std::io::Result<WaitLimit> {
    let mut wait_limit = WaitLimit::default();
    wait_limit.timeout = timeout;
    wait_limit.on_slow_phase = |doing| note!("{doing}...");
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
        let actions = [
            signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?,
            signal_hook::flag::register(signal, wait_limit.stop.clone())?,
        ];
        if signal == SIGINT {
            ON_CTRL_C.lock().expect("no holder panics").extend(actions);
        }
    }
    Ok(wait_limit)
}

/// Whether we were started with `signal` ignored, as under `nohup`. A handler would end that, for our children too.
pub fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// After [`wait_limit`]: from now on Ctrl-C does nothing to us, as it is meant for a debugger. Children still get it.
pub fn leave_ctrl_c_to_child() {
    for action in ON_CTRL_C.lock().expect("no holder panics").drain(..) {
        signal_hook::low_level::unregister(action);
    }
}

/// Dies of the signal that was put off, if there was one.
pub fn resume() {
    if let signal @ 1.. = RECEIVED.load(Ordering::Relaxed) {
        _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
}
