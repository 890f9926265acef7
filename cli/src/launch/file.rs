//! A launch file with the user's flags on top, for every command that runs one.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use comgr_capture::{Builder, Device, Launch, Variation};

use crate::args::{LaunchArgs, SourceArgs};
use crate::output::{clean, shell_word};

/// A launch file that has been read, and the changes that are still to be made to it.
pub struct LaunchFile {
    pub launch: Launch,
    pub variation: Variation,
}

impl LaunchFile {
    /// `input` is the file, or a folder that holds one.
    pub fn open(input: &Path, launch: &LaunchArgs, source: &SourceArgs) -> anyhow::Result<Self> {
        let file = Launch::open(if input.is_dir() { only_recording(input)? } else { input.into() })?;
        ensure!(
            launch.kernel.as_ref().is_none_or(|kernel| kernel == file.kernel()),
            "-k: the launch file is of the kernel {}, and holds the arguments of no other",
            clean(file.kernel())
        );
        let mut variation = Variation::default();
        (variation.request, variation.sources) = (launch.request(), launch.sources.clone());
        (variation.includes, variation.defines) = (source.includes.clone(), source.defines.clone());
        variation.options = source.options.join(" ");
        Ok(Self { launch: file, variation })
    }

    /// The launch to run on `device`, and the notes on where it departs from the recording.
    pub fn varied(&self, builder: &mut Builder, device: &Device) -> anyhow::Result<(Launch, Vec<String>)> {
        let (launch, mut notes) = builder.vary(&self.launch, &self.variation, device)?;
        let cwd = std::env::current_dir().unwrap_or_default();
        for file in launch.changed_originals() {
            let name = word(file.strip_prefix(&cwd).unwrap_or(&file));
            notes.push(format!(
                "{name} has changed since, and the recorded copy ran; to run yours, add --source {name}"
            ));
        }
        Ok((launch, notes))
    }

    /// The device that it was recorded on, if that is here.
    pub fn recorded_device<'a>(&self, devices: &'a [Device]) -> Option<&'a Device> {
        devices.iter().find(|device| !device.offline && self.launch.was_recorded_on(device))
    }

    /// The flags that make the same changes in another command, each after a space.
    pub fn flags(&self) -> String {
        let Variation { request, includes, defines, options, sources, .. } = &self.variation;
        let sizes = |sizes: &Vec<usize>| crate::args::Dimensions(sizes.clone()).to_string();
        let groups: [(&str, Vec<String>); 7] = [
            ("--source ", sources.iter().map(|file| word(file)).collect()),
            ("--global ", request.global.iter().map(sizes).collect()),
            ("--local ", request.local.iter().map(sizes).collect()),
            ("--arg ", request.arguments.iter().map(|spec| shell_word(&spec.to_string())).collect()),
            ("-I ", includes.iter().map(|dir| word(dir)).collect()),
            ("-D ", defines.iter().map(|text| shell_word(text)).collect()),
            ("--options=", (!options.is_empty()).then(|| shell_word(options)).into_iter().collect()),
        ];
        groups.iter().flat_map(|(flag, values)| values.iter().map(move |value| format!(" {flag}{value}"))).collect()
    }
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

/// The one launch that is recorded in a folder.
fn only_recording(dir: &Path) -> anyhow::Result<PathBuf> {
    let entries = std::fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    let paths = entries.flatten().map(|entry| entry.path().display().to_string());
    let mut files: Vec<_> = paths.filter(|path| path.ends_with(".launch.json")).collect();
    files.sort();
    match &files[..] {
        [] => bail!("{} holds no launch; record one with `ocldbg run --record KERNEL -- PROGRAM`", dir.display()),
        [file] => Ok(file.into()),
        _ => bail!("{} holds several launches; name one:\n  {}", dir.display(), files.join("\n  ")),
    }
}
