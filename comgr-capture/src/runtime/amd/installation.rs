//! What AMD's runtime needs of the machine: the COMGR that it was built for, and the kernel's driver.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::Access;

use crate::error::Result;
use crate::runtime::behaviour::Load;
use crate::runtime::observation::{Health, LoadedLibrary, Observation};

const COMGR: &str = "libamd_comgr";

/// The major version of COMGR that a runtime's library names. It opens no other.
fn wanted_major(library: &[u8]) -> Option<char> {
    let name = format!("{COMGR}.so.");
    let mut digits = memchr::memmem::find_iter(library, &name).filter_map(|at| library.get(at + name.len()));
    digits.find(|digit| digit.is_ascii_digit()).map(|&digit| digit.into())
}

/// `runtime` is what AMD's runtime brought along, if it is registered.
pub(super) fn comgr(runtime: Option<&LoadedLibrary>, load: Load<'_>) -> Result<Observation> {
    let wanted = runtime.and_then(|loaded| wanted_major(&fs::read(loaded.file("libamdocl")?).ok()?));
    let mut path = runtime.and_then(|loaded| loaded.file(COMGR)).cloned();
    for major in wanted.map_or(vec!['3', '2'], |major| vec![major]) {
        if path.is_none() {
            path = load(format!("{COMGR}.so.{major}").as_ref())?.and_then(|loaded| loaded.file(COMGR).cloned());
        }
    }
    Ok(match (path, runtime) {
        (Some(path), _) => Observation::new("comgr", Health::Ok, path.display().to_string()),
        (None, Some(_)) => {
            let major = wanted.unwrap_or('2');
            Observation::new(
                "comgr",
                Health::Problem,
                format!("AMD's runtime cannot compile without {COMGR}.so.{major}"),
            )
            .cured_by(format!("sudo apt install libamd-comgr{major}    # comgr in AMD's ROCm repository"))
        }
        (None, None) => Observation::new("comgr", Health::Ok, "not installed; only AMD's runtime needs it"),
    })
}

pub(super) fn emulated_driver(emulator: &str) -> Observation {
    let message = format!("{emulator} stands in for /dev/kfd, through LD_PRELOAD, so AMD's GPUs are emulated");
    Observation::new("kfd", Health::Ok, message)
}

pub(super) fn kernel_driver(device: &Path) -> Observation {
    let name = device.display();
    let Ok(metadata) = device.metadata() else {
        return Observation::new(
            "kfd",
            Health::Ok,
            format!("no {name}, so no AMD GPU can run; building for one needs none"),
        );
    };
    if rustix::fs::access(device, Access::READ_OK | Access::WRITE_OK).is_ok() {
        return Observation::new("kfd", Health::Ok, format!("{name} can be read and written"));
    }
    let (id, groups) = (metadata.gid().to_string(), fs::read_to_string("/etc/group").unwrap_or_default());
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&id));
    let group = line.and_then(|line| line.split(':').next()).unwrap_or(&id);
    let message =
        format!("{name} has mode {:o} and group {group}, so you cannot use AMD GPUs", metadata.mode() & 0o777);
    Observation::new("kfd", Health::Problem, message).cured_by(match (metadata.gid(), metadata.mode() & 0o060) {
        (1.., 0o060) => format!("sudo usermod -aG {group} \"$USER\"    # then log in again"),
        _ => format!("sudo chgrp render {name} && sudo chmod 660 {name} && sudo usermod -aG render \"$USER\""),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_major_version_of_comgr_will_not_do() {
        let dir = tempfile::tempdir().unwrap();
        let library = dir.path().join("libamdocl64.so");
        fs::write(&library, b"\0libamd_comgr.so.\0libamd_comgr.so.3\0").unwrap();
        let only_the_old = |name: &std::ffi::OsStr| {
            Ok((name == "libamd_comgr.so.2").then(|| LoadedLibrary { files: vec![name.into()], platforms: None }))
        };
        let seen = comgr(Some(&LoadedLibrary { files: vec![library], platforms: Some(0) }), &only_the_old).unwrap();
        assert_eq!(seen.health, Health::Problem);
        assert!(seen.cure.unwrap().starts_with("sudo apt install libamd-comgr3"));
        assert_eq!(comgr(None, &only_the_old).unwrap().message, "libamd_comgr.so.2");
    }
}
