//! What the views read: a capture folder, or any binary that `check` reads.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, bail};
use comgr_capture::{Capture, Unpacked};
use dwarf_check::Options;
use dwarf_check::targets::serves;

use crate::disk::{self, Disk};
use crate::output;

pub enum Input {
    Folder(Capture),
    Binary(Unpacked),
}

impl Deref for Input {
    type Target = Capture;

    fn deref(&self) -> &Capture {
        match self {
            Self::Folder(capture) | Self::Binary(Unpacked { capture, .. }) => capture,
        }
    }
}

impl Input {
    /// `device` and `kernel` spare unpacking the rest of a large library. They choose nothing.
    pub fn open(path: &Path, device: Option<&str>, kernel: Option<&str>) -> Result<Self> {
        if !path.metadata().is_ok_and(|metadata| !metadata.is_dir()) {
            return Ok(Self::Folder(Capture::open(path)?));
        }
        let name = path.to_string_lossy();
        let bytes = File::open(path).and_then(disk::load).with_context(|| format!("cannot read {name}"))?;
        let unpack = |options| Unpacked::new(&name, &bytes, options, &Disk { binary: path, source_map: &[] });
        let targets = |target: &str| device.is_none_or(|device| serves(target, &device.to_lowercase()));
        let kernels = |name: &str| kernel.is_none_or(|part| name.contains(part));
        let mut unpacked = unpack(Options::default().targets(&targets).kernels(&kernels))?;
        if unpacked.capture.builds().is_empty() && device.or(kernel).is_some() {
            unpacked = unpack(Options::default())?;
        }

        let faults = unpacked.unreadable.iter().flat_map(|object| object.findings.iter().map(move |it| (object, it)));
        let mut faults = faults.map(|(object, finding)| format!("{} cannot be read: {}", object.path, finding.message));
        if unpacked.capture.builds().is_empty() {
            let fault = faults.next().unwrap_or(format!("{name} holds no kernels"));
            bail!(
                "{fault}; give a capture folder, such as `ocldbg prepare` makes of a .cl file, or a binary with kernels"
            );
        }
        faults.for_each(output::warning);
        for file in &unpacked.changed {
            output::warning(format_args!(
                "{} has changed since it was compiled, so its text is left out",
                file.display()
            ));
        }
        Ok(Self::Binary(unpacked))
    }

    /// Whether some of it could not be opened, which has been reported.
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Binary(unpacked) if !unpacked.unreadable.is_empty())
    }
}
