//! What on this machine stands between a program and its OpenCL runtimes.

mod load;

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub(crate) use load::{LOAD, load_here};
use load::{Loaded, load};
use rustix::fs::Access;
use serde::Serialize;

use crate::error::Result;
use crate::scratch::children;
use crate::worker::Patience;

/// How much an [`Observation`] matters. Worse sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// As it should be.
    Ok,
    /// Worth knowing, and it may be meant.
    Note,
    /// Something cannot work until this is mended.
    Problem,
}

/// One fact about the machine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Observation {
    /// What it is about: `loader`, `icd`, `comgr`, `kfd`, `variable`, or a word of the caller's.
    pub topic: &'static str,
    /// How much it matters.
    pub health: Health,
    /// The fact.
    pub message: String,
    /// The shell command that mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
}

impl Observation {
    /// An observation with no cure.
    pub fn new(topic: &'static str, health: Health, message: impl Into<String>) -> Self {
        Self { topic, health, message: message.into(), cure: None }
    }

    /// Adds the command that mends it.
    pub fn cured_by(self, command: impl Into<String>) -> Self {
        Self { cure: Some(command.into()), ..self }
    }
}

/// Variables that change what a runtime builds or shows, and how.
const INTERFERING: &[(&str, &str)] = &[
    ("AMD_COMGR_REDIRECT_LOGS", "takes compiler errors out of build logs, so ocldbg removes it"),
    ("OCL_STUB_PROGRAMS", "lets files replace a program's source, so ocldbg removes it"),
    ("AMD_OCL_BUILD_OPTIONS", "adds options to every build on AMD"),
    ("AMD_OCL_BUILD_OPTIONS_APPEND", "adds options to every build on AMD"),
    ("HSA_OVERRIDE_GFX_VERSION", "makes AMD's runtime build for another GPU than the real one"),
    ("ROCR_VISIBLE_DEVICES", "hides some AMD GPUs"),
    ("GPU_DEVICE_ORDINAL", "hides some AMD GPUs"),
    ("POCL_EXTRA_BUILD_FLAGS", "adds options to every build on PoCL"),
    ("POCL_DEVICES", "chooses PoCL's devices"),
    ("POCL_WORK_GROUP_METHOD", "changes how PoCL lays out variables, which `ocl print` may then not find"),
    ("POCL_WORK_GROUP_SPECIALIZATION", "makes PoCL's variables silently wrong when it is 0, so `debug` sets it to 1"),
    ("OCL_ICD_VENDORS", "replaces the system's list of runtimes"),
    ("OPENCL_VENDOR_PATH", "replaces the system's list of runtimes"),
    ("OPENCL_LAYERS", "puts other code between programs and runtimes"),
    ("LD_PRELOAD", "loads other code into every program"),
];

/// Looks at the loader, each ICD, COMGR, AMD's kernel driver and the environment. Libraries load in child processes.
pub fn diagnose(patience: &Patience) -> Result<Vec<Observation>> {
    let mut seen = vec![loader(patience)?];
    let mut amd = None;
    for (file, library) in registered() {
        let loaded = match &library {
            Ok(library) => load(library.as_ref(), patience)?,
            Err(problem) => Err(problem.clone()),
        };
        seen.push(icd(&file, library.as_deref().unwrap_or_default(), &loaded));
        if library.is_ok_and(|library| library.contains("amdocl")) {
            amd = Some(loaded.unwrap_or_default());
        }
    }
    if seen.len() == 1 {
        let none =
            Observation::new("icd", Health::Problem, format!("no runtime is registered in {}", vendors().display()));
        seen.push(none.cured_by("sudo apt install pocl-opencl-icd    # or rocm-opencl-icd for AMD"));
    }
    seen.push(comgr(amd.as_ref(), patience)?);
    seen.push(kernel_driver("/dev/kfd".as_ref()));
    for (name, effect) in INTERFERING {
        if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
            let message = format!("{name}={} {effect}", value.to_string_lossy());
            seen.push(Observation::new("variable", Health::Note, message).cured_by(format!("unset {name}")));
        }
    }
    Ok(seen)
}

fn quote(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

fn loader(patience: &Patience) -> Result<Observation> {
    const INSTALL: &str = "sudo apt install ocl-icd-libopencl1";
    let loaded = match load("libOpenCL.so.1".as_ref(), patience)? {
        Ok(loaded) => loaded,
        Err(why) => return Ok(Observation::new("loader", Health::Problem, why).cured_by(INSTALL)),
    };
    let path = loaded.file("libOpenCL").cloned().unwrap_or("libOpenCL.so.1".into());
    Ok(match memchr::memmem::find(&fs::read(&path).unwrap_or_default(), b"OPENCL_LAYERS") {
        Some(_) => Observation::new("loader", Health::Ok, format!("{}, with layers", path.display())),
        None => {
            let message = format!(
                "{} has no layers, so `run` cannot name the sources of programs that dlopen it",
                path.display()
            );
            Observation::new("loader", Health::Note, message)
                .cured_by(format!("{INSTALL}    # and put it first in LD_LIBRARY_PATH"))
        }
    })
}

fn vendors() -> PathBuf {
    let named = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().filter_map(env::var_os).find(|v| !v.is_empty());
    named.map_or("/etc/OpenCL/vendors".into(), Into::into)
}

/// Each `.icd` file or library that loaders are told of, with the library that it names.
fn registered() -> Vec<(PathBuf, Result<String, String>)> {
    let is_icd = |path: &Path| path.extension() == Some(OsStr::new("icd"));
    let vendors = vendors();
    let mut files = match vendors.is_dir() {
        true => children(&vendors).into_iter().filter(|path| is_icd(path)).collect(),
        false if is_icd(&vendors) && !vendors.exists() => vec![Path::new("/etc/OpenCL/vendors").join(vendors)],
        false if is_icd(&vendors) || vendors.to_string_lossy().contains(".so") => vec![vendors],
        false => Vec::new(),
    };
    files.extend(env::var_os("OCL_ICD_FILENAMES").iter().flat_map(env::split_paths));
    let library = |file: &Path| match fs::read(file) {
        _ if !is_icd(file) => Ok(file.to_string_lossy().into_owned()),
        // A loader takes a carriage return or a byte order mark as part of the name.
        Ok(text) => match String::from_utf8_lossy(&text).split('\n').next().unwrap_or_default() {
            "" => Err("it names no library".into()),
            name if name.contains(['\r', '\u{feff}']) => Err("it has a byte order mark or a Windows line end".into()),
            name => Ok(name.into()),
        },
        Err(error) => Err(error.to_string()),
    };
    files.into_iter().map(|file| (file.clone(), library(&file))).collect()
}

fn icd(file: &Path, library: &str, loaded: &Result<Loaded, String>) -> Observation {
    let (name, quoted) = (file.display(), quote(file));
    let disable = format!("sudo mv {quoted} {}", quote(&file.with_extension("disabled")));
    let (why, cure) = match loaded {
        Ok(Loaded { platforms: Some(1..), .. }) => {
            return Observation::new("icd", Health::Ok, format!("{name}: {library}"));
        }
        Ok(Loaded { platforms: Some(_), .. }) => {
            let message = format!("{name}: {library} loads, and offers no platform; its hardware or driver is absent");
            return Observation::new("icd", Health::Note, message);
        }
        Ok(_) => (format!("{library} is not an OpenCL runtime"), disable),
        Err(why) if why.contains("Windows line end") => {
            (why.clone(), format!(r"sudo sed -i 's/\r//; s/^\xef\xbb\xbf//' {quoted}"))
        }
        Err(why) if library.contains("libintelocl") && !why.starts_with(library) => {
            (why.clone(), "pip install intel-cmplr-lib-rt    # into the prefix that has intel-opencl-rt".into())
        }
        Err(why) if why.contains("cannot open shared object") && !why.starts_with(library) => {
            (why.clone(), format!("ldd {} | grep 'not found'    # then install those", quote(library.as_ref())))
        }
        Err(why) => (why.clone(), format!("{disable}    # or install its runtime again")),
    };
    Observation::new("icd", Health::Problem, format!("{name} fails: {why}")).cured_by(cure)
}

/// `amd` is what AMD's runtime brought along, if it is registered.
fn comgr(amd: Option<&Loaded>, patience: &Patience) -> Result<Observation> {
    const NAME: &str = "libamd_comgr";
    let mut path = amd.and_then(|loaded| loaded.file(NAME)).cloned();
    for major in [3, 2] {
        if path.is_none() {
            path = load(format!("{NAME}.so.{major}").as_ref(), patience)?.ok().and_then(|l| l.file(NAME).cloned());
        }
    }
    Ok(match (path, amd) {
        (Some(path), _) => Observation::new("comgr", Health::Ok, path.display().to_string()),
        (None, Some(_)) => {
            Observation::new("comgr", Health::Problem, "AMD's runtime cannot compile without libamd_comgr")
                .cured_by("sudo apt install libamd-comgr2    # comgr in AMD's ROCm repository")
        }
        (None, None) => Observation::new("comgr", Health::Ok, "not installed; only AMD's runtime needs it"),
    })
}

fn kernel_driver(device: &Path) -> Observation {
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
