//! What on this machine stands between a program and its OpenCL runtimes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::Result;
use crate::files::folder::children;
use crate::runtime::facts::RuntimeFacts;
use crate::runtime::observation::{Health, LoadedLibrary, Observation};
use crate::runtime::registry;
use crate::worker::client::WaitLimit;
use crate::worker::load::load;

/// The loaders' variables, each with its effect.
const LOADER_VARIABLES: &[(&str, &str)] = &[
    ("OCL_ICD_VENDORS", "replaces the system's list of runtimes"),
    ("OPENCL_VENDOR_PATH", "replaces the system's list of runtimes"),
    ("OPENCL_LAYERS", "puts other code between programs and runtimes"),
    ("LD_PRELOAD", "loads other code into every program"),
];

/// Looks at the loader, each ICD, what each runtime depends on, and the environment. Libraries load in child processes.
pub fn diagnose(wait_limit: &WaitLimit) -> Result<Vec<Observation>> {
    let mut seen = loader(wait_limit)?;
    let (before_icds, mut libraries) = (seen.len(), Vec::new());
    for (file, library) in registered() {
        let loaded = match &library {
            Ok(library) => load(library.as_ref(), wait_limit)?,
            Err(problem) => Err(problem.clone()),
        };
        seen.push(icd(&file, library.as_deref().unwrap_or_default(), &loaded));
        libraries.extend(library.ok().and_then(|name| Some((owner(&name)?.id, loaded.unwrap_or_default()))));
    }
    if seen.len() == before_icds {
        let none =
            Observation::new("icd", Health::Problem, format!("no runtime is registered in {}", vendors().display()));
        seen.push(none.cured_by("sudo apt install pocl-opencl-icd    # or rocm-opencl-icd for AMD"));
    }
    for runtime in registry::ALL {
        let library = libraries.iter().find(|(id, _)| *id == runtime.id).map(|(_, library)| library);
        seen.extend(runtime.behaviour.diagnose(library, &|name| Ok(load(name, wait_limit)?.ok()))?);
    }
    let notable = registry::ALL.iter().flat_map(|runtime| runtime.installation.notable_variables);
    let is_emulated = registry::ALL.iter().any(|runtime| runtime.running_emulator().is_some());
    for (name, effect) in notable.chain(LOADER_VARIABLES).filter(|(name, _)| !is_emulated || *name != "LD_PRELOAD") {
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

/// The runtime whose library this is.
fn owner(library: &str) -> Option<&'static RuntimeFacts> {
    registry::ALL
        .iter()
        .copied()
        .find(|runtime| runtime.installation.library.is_some_and(|part| library.contains(part)))
}

fn loader(wait_limit: &WaitLimit) -> Result<Vec<Observation>> {
    let loaded = match load("libOpenCL.so.1".as_ref(), wait_limit)? {
        Ok(loaded) => loaded,
        Err(why) => {
            let absent = Observation::new("loader", Health::Problem, why);
            return Ok(vec![absent.cured_by("sudo apt install ocl-icd-libopencl1")]);
        }
    };
    let path = loaded.file("libOpenCL").cloned().unwrap_or("libOpenCL.so.1".into());
    if memchr::memmem::find(&fs::read(&path).unwrap_or_default(), b"OPENCL_LAYERS").is_some() {
        return Ok(vec![Observation::new("loader", Health::Ok, format!("{}, with layers", path.display()))]);
    }
    let mut seen = vec![Observation::new("loader", Health::Ok, format!("{}, without layers", path.display()))];
    // The loader without layers that people have is ROCm's own.
    let named = env::var_os("OCL_ICD_VENDORS").filter(|dir| !dir.as_encoded_bytes().ends_with(b"/"));
    if let Some(dir) = named.map(PathBuf::from).filter(|dir| dir.is_dir()) {
        let message = "OCL_ICD_VENDORS does not end in a slash, and this loader joins a file's name to it without one, \
                       so it finds no runtime";
        let cure = format!("export OCL_ICD_VENDORS={}", quote(&dir.join("")));
        seen.push(Observation::new("loader", Health::Problem, message).cured_by(cure));
    }
    Ok(seen)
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

fn icd(file: &Path, library: &str, loaded: &Result<LoadedLibrary, String>) -> Observation {
    let (name, quoted) = (file.display(), quote(file));
    let disable = format!("sudo mv {quoted} {}", quote(&file.with_extension("disabled")));
    let dependency_cure = owner(library).and_then(|runtime| runtime.installation.dependency_cure);
    let (why, cure) = match loaded {
        Ok(LoadedLibrary { platforms: Some(1..), .. }) => {
            return Observation::new("icd", Health::Ok, format!("{name}: {library}"));
        }
        Ok(LoadedLibrary { platforms: Some(_), .. }) => {
            let message = format!("{name}: {library} loads, and offers no platform; its hardware or driver is absent");
            return Observation::new("icd", Health::Note, message);
        }
        Ok(_) => (format!("{library} is not an OpenCL runtime"), disable),
        Err(why) if why.contains("Windows line end") => {
            (why.clone(), format!(r"sudo sed -i 's/\r//; s/^\xef\xbb\xbf//' {quoted}"))
        }
        Err(why) if dependency_cure.is_some() && !why.starts_with(library) => {
            (why.clone(), dependency_cure.unwrap_or_default().into())
        }
        Err(why) if why.contains("cannot open shared object") && !why.starts_with(library) => {
            (why.clone(), format!("ldd {} | grep 'not found'    # then install those", quote(library.as_ref())))
        }
        Err(why) => (why.clone(), format!("{disable}    # or install its runtime again")),
    };
    Observation::new("icd", Health::Problem, format!("{name} fails: {why}")).cured_by(cure)
}
