//! From a command line to a launch. `replay`, `trace`, `profile` and `debug` all get theirs from [`make`].

mod file;
mod flags;
mod record;
mod saved;
mod work_item;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use comgr_capture::{Build, Builder, Capture, Device, Inputs, Launch, LaunchRequest, StagedCapture, Text};
pub use file::LaunchFile;
pub use flags::Flags;
pub use record::{record, run_program};
use tempfile::TempDir;
use work_item::require_inside;

use crate::kept;
use crate::summary::Summary;

/// What a command line names to launch.
pub enum Input<'a> {
    /// An OpenCL C file.
    Kernel(PathBuf),
    File(Box<LaunchFile>),
    /// A build of a capture that is in its place.
    Captured(&'a Capture, &'a Build),
}

impl Input<'_> {
    /// `path` is an OpenCL C file, a launch file, or a folder that holds one.
    pub fn open(path: &Path, flags: &Flags<'_>) -> anyhow::Result<Self> {
        if Launch::is_launch_file(path) || path.is_dir() {
            return Ok(Self::File(LaunchFile::open(path, flags.launch, flags.source)?.into()));
        }
        flags.launch.refuse_sources()?;
        Ok(Self::Kernel(path.into()))
    }

    pub fn file(&self) -> Option<&LaunchFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    /// For a command that makes no capture of a launch file, while it is `doing` its work.
    pub fn refuse_output(&self, flags: &Flags<'_>, doing: &str) -> anyhow::Result<()> {
        let is_unused = self.file().is_some() && flags.capture.output.is_some();
        ensure!(!is_unused, "-o names a capture to write, and {doing} a launch file makes none");
        Ok(())
    }
}

/// What came of a command line.
pub struct Made {
    /// `None` if the command has turned the build down.
    pub launch: Option<Launch>,
    /// Which text of its program is to be built.
    pub text: Text,
    /// Where it departs from what was recorded or asked.
    pub notes: Vec<String>,
    /// The capture of a kernel's file, which holds the launch.
    pub capture: Option<NewCapture>,
}

/// The review for [`make`] of a command that takes any build which succeeds.
pub fn if_built(capture: &Capture, build: &Build, _: &mut LaunchRequest) -> anyhow::Result<bool> {
    if !build.status.is_success() {
        Summary::of(capture)?.print_logs();
    }
    Ok(build.status.is_success())
}

/// Makes the launch that a command line describes, for `device`.
///
/// A launch file gets the flags on top. Any other launch is made from a build, which `review` sees first: it says what
/// the user should know, may choose the kernel, and gives whether to go on.
pub fn make(
    input: &Input<'_>,
    flags: &Flags<'_>,
    builder: &mut Builder,
    device: &Device,
    review: impl FnOnce(&Capture, &Build, &mut LaunchRequest) -> anyhow::Result<bool>,
) -> anyhow::Result<Made> {
    let mut made = Made { launch: None, text: Text::Copies, notes: Vec::new(), capture: None };
    let (capture, build) = match input {
        Input::File(file) => {
            let (launch, notes) = file.varied(builder, device)?;
            require_inside(flags.work_item, launch.global(), launch.offset())?;
            return Ok(Made { launch: Some(launch), notes, ..made });
        }
        Input::Captured(capture, build) => (*capture, *build),
        Input::Kernel(file) => {
            made.text = Text::Originals;
            let (plan, destination) =
                (flags.source.plan(&[file.into()], vec![device.clone()]), flags.capture.output.as_deref());
            let destination = destination.or(flags.always_captures.then(|| flags.capture.dir()));
            let new = NewCapture::stage(destination, &flags.inputs, |dir| {
                builder.stage_for_launch(&plan, dir, destination.is_some())
            })?;
            let capture = made.capture.insert(new).capture();
            (capture, capture.select_one(None, None, None)?)
        }
    };
    let mut request = flags.launch.request();
    if !review(capture, build, &mut request)? {
        return Ok(made);
    }
    if matches!(input, Input::Captured(..))
        && !flags.launch.describes_launch()
        && let Some(launch) = saved::latest(capture, build, request.kernel.as_deref())?
    {
        require_inside(flags.work_item, launch.global(), launch.offset())?;
        return Ok(Made { launch: Some(launch), ..made });
    }
    // Whatever can refuse the launch comes before the files of the last one are replaced.
    let kernel = request.choose(&build.kernels)?;
    let signatures = builder.signatures(capture, build, device, made.text)?;
    if let Some(signature) = signatures.iter().find(|signature| signature.kernel == kernel) {
        require_inside(flags.work_item, &request.sizes(signature).0, None)?;
    }
    made.launch = Some(request.save(capture, build, &signatures)?);
    Ok(made)
}

/// A capture that has not yet replaced the earlier one, so that its command can still be refused.
pub struct NewCapture {
    staged: StagedCapture,
    /// The folder that holds it, if the user has not asked for it.
    temp: Option<TempDir>,
}

impl NewCapture {
    /// Has `stage` make a capture for `destination`, or for a temp folder. It leaves the command's `inputs` alone.
    pub fn stage(
        destination: Option<&Path>,
        inputs: &Inputs,
        stage: impl FnOnce(&Path) -> comgr_capture::Result<StagedCapture>,
    ) -> anyhow::Result<Self> {
        let (dir, temp) = match destination {
            Some(dir) => (dir.into(), None),
            None => {
                let temp = tempfile::Builder::new().prefix("ocldbg-").tempdir().context("cannot make a temp folder")?;
                (temp.path().join("capture"), Some(temp))
            }
        };
        let mut staged = stage(&dir)?;
        staged.spare(inputs);
        Ok(Self { staged, temp })
    }

    pub fn capture(&self) -> &Capture {
        self.staged.capture()
    }

    /// Puts it in its place, and points a `launch` that it holds there. It comes with its temp folder, if it has one.
    pub fn commit(self, launch: Option<&mut Launch>) -> anyhow::Result<(Capture, Option<TempDir>)> {
        let capture = match launch {
            Some(launch) => self.staged.commit_with(launch)?,
            None => self.staged.commit()?,
        };
        kept::tell(&capture);
        Ok((capture, self.temp))
    }
}
