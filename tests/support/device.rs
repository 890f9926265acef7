//! The device that `scripts/try-amd-gpu` names. Without that script it is PoCL.

use std::ffi::OsString;
use std::sync::LazyLock;

use serde_json::Value;

use super::{On, Sandbox};

pub struct Device {
    pub on: On,
    /// The flag that chooses it.
    pub flag: String,
    /// As `ocldbg devices` describes it.
    pub facts: Value,
}

/// The command under which an emulator runs a program, if there is one.
pub(super) fn wrapper() -> Vec<OsString> {
    let line = std::env::var("OCLDBG_TEST_UNDER").unwrap_or_default();
    shlex::split(&line).unwrap().into_iter().map(Into::into).collect()
}

pub fn device_under_test() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        let chosen = std::env::var("OCLDBG_TEST_DEVICE").ok();
        let (on, index) = chosen.map_or((On::Pocl, 0), |index| (On::Machine, index.parse::<usize>().unwrap()));
        let facts = Sandbox::with(&[]).run(on, "devices --format json").success().json()["devices"][index].clone();
        Device { on, flag: format!("-d {index}"), facts }
    });
    &DEVICE
}

impl Device {
    pub fn name(&self) -> &str {
        self.facts["name"].as_str().unwrap()
    }

    /// Whether a fault or an endless loop there ends with the process, as it does without hardware.
    pub fn is_software(&self) -> bool {
        self.facts["gpu"] == false || self.facts["emulator"].is_string()
    }
}
