//! The structure that `docs/architecture.md` describes, held to the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::support::repo;

const LAYERS: [&str; 5] = ["data", "runtime", "worker", "pipeline", "drivers"];

/// A layer, and one of its modules. Its own submodules count as part of a module.
type Module = (String, String);

/// The code of each file under `dir`, without comments and tests, by its path from there.
fn sources(dir: &Path, extension: &str) -> Vec<(Vec<String>, String)> {
    let files = WalkDir::new(dir).into_iter().flatten().map(|entry| entry.into_path());
    let read = |path: std::path::PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//") && !line.trim_start().starts_with("# "));
        let name = path.strip_prefix(dir).unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod");
        (parts.collect(), code.collect::<Vec<_>>().join("\n"))
    };
    files.filter(|path| path.extension().is_some_and(|found| found == extension)).map(read).collect()
}

fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let path = Regex::new(r"\b(?:crate::(\w+)|super)::(\w+|\{[^}]*\})").unwrap();
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, code) in sources(&repo().join("comgr-capture/src"), "rs") {
        let [layer, module, inner @ ..] = &name[..] else { continue };
        let used = imports.entry((layer.clone(), module.clone())).or_default();
        for found in path.captures_iter(&code).filter(|found| found.get(1).is_some() || inner.is_empty()) {
            let layer = found.get(1).map_or(layer.as_str(), |layer| layer.as_str());
            let names = found[2].trim_matches(['{', '}']).split(',').map(|name| name.trim().split(':').next().unwrap());
            used.extend(names.map(|name| (layer.to_owned(), name.to_owned())));
        }
        used.remove(&(layer.clone(), module.clone()));
    }
    imports
}

#[test]
fn a_module_uses_only_the_layers_above_it_and_none_imports_in_a_circle() {
    let mut imports = imports();
    assert!(imports[&("drivers".into(), "prepare".into())].contains(&("pipeline".into(), "store".into())));
    let place = |(layer, _): &Module| LAYERS.iter().position(|known| known == layer).expect("a layer");
    for (module, used) in &imports {
        for other in used {
            assert!(place(other) <= place(module), "{module:?} uses {other:?}");
        }
    }
    // Whatever imports nothing that is left is no part of a circle.
    loop {
        let left: BTreeSet<_> = imports.keys().cloned().collect();
        imports.retain(|_, used| !used.is_disjoint(&left));
        if imports.len() == left.len() {
            break assert!(left.is_empty(), "a circle runs through some of {left:?}");
        }
    }
}

#[test]
fn only_a_runtimes_own_module_names_it() {
    let vendor = Regex::new(
        r#""(amd|pocl|intel-cpu|intel-gpu|oclgrind|rusticl)"|\b(AMD|POCL|OCLGRIND|RUSTICL|CL_CONFIG)_[A-Z]"#,
    );
    let own = ["amd", "pocl", "intel_cpu", "intel_gpu", "oclgrind", "rusticl"];
    let vendor = vendor.unwrap();
    for (dir, extension) in
        [("comgr-capture/src", "rs"), ("comgr-capture/inject", "rs"), ("cli/src", "rs"), ("cli/src", "py")]
    {
        for (name, code) in sources(&repo().join(dir), extension) {
            // The list of the extension's files names them all.
            let code: String = code.lines().filter(|line| !line.contains("modules![")).collect();
            let found = vendor.find(&code).filter(|_| !name.iter().any(|part| own.contains(&part.as_str())));
            assert!(found.is_none(), "{dir}/{} has {}", name.join("/"), found.unwrap().as_str());
        }
    }
}

#[test]
fn the_library_names_no_flag_or_command() {
    let flag = Regex::new(r"[ `\x22](--[a-z]+|-[dko]) |`ocldbg \w+").unwrap();
    for (name, code) in sources(&repo().join("comgr-capture/src"), "rs") {
        let found = flag.find_iter(&code).find(|found| !found.as_str().contains("--internal"));
        assert!(found.is_none(), "{} has {:?}", name.join("/"), found.unwrap().as_str());
    }
}
