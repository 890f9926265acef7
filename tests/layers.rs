//! The structure that `docs/architecture.md` describes, held to the source.

mod imports;

use std::fs;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::support::repo;

const CRATES: [&str; 6] = ["cli", "comgr-capture", "dwarf-check", "inject", "kernel-listing", "kernel-trace"];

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

fn circles_in(src: &Path) -> Vec<String> {
    let graph = imports::read(src);
    let mut circles: Vec<_> = (1..6).flat_map(|depth| imports::circles(&imports::at_depth(&graph, depth))).collect();
    circles.sort();
    circles.dedup();
    circles
}

#[test]
fn no_files_and_no_folders_import_each_other_in_a_circle() {
    let circles = CRATES.map(|name| (name, circles_in(&repo().join(name).join("src"))));
    assert!(circles.iter().all(|(_, circles)| circles.is_empty()), "{circles:#?}");
}

#[test]
fn a_circle_is_seen_through_a_facade_a_parent_or_a_folder() {
    let circles = |files: &[(&str, &str)]| {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("a")).unwrap();
        let empty = ["lib.rs", "a/mod.rs", "a/x.rs", "a/y.rs", "b.rs"].map(|name| (name, ""));
        empty.iter().chain(files).for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        circles_in(dir.path())
    };
    let facade = [("a/mod.rs", "pub use x::X; pub use y::Y;"), ("a/x.rs", "use super::Y;")];
    assert_eq!(circles(&facade), [""; 0]);
    let through_it = [facade[0], facade[1], ("a/y.rs", "struct Y(crate::a::X);")];
    assert_eq!(circles(&through_it), ["a::x uses a::y", "a::y uses a::x"]);
    let parent = [("a/mod.rs", "fn f() { x::g() }"), ("a/x.rs", "use super::{f, y};")];
    assert_eq!(circles(&parent), ["a uses a::x", "a::x uses a"]);
    let folder = [("a/x.rs", "use crate::b::B;"), ("b.rs", "use crate::a::y; type T = y::Y;")];
    assert_eq!(circles(&folder), ["a uses b", "b uses a"]);
}

/// The first column of the table that follows a heading.
fn documented_order(heading: &str) -> Vec<String> {
    let text = fs::read_to_string(repo().join("docs/architecture.md")).unwrap();
    let section = text.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
    let (cells, name) = (section.lines().filter_map(|line| line.split('|').nth(1)), Regex::new(r"`(\w+)").unwrap());
    cells.flat_map(|cell| name.captures_iter(cell).map(|found| found[1].to_owned()).collect::<Vec<_>>()).collect()
}

#[test]
fn a_folder_uses_only_those_that_the_manual_lists_above_it() {
    for name in ["comgr-capture", "inject", "kernel-trace"] {
        let order = documented_order(&format!("## Inside `{name}`"));
        let place = |module: &imports::Module| {
            order
                .iter()
                .position(|listed| *listed == module[0])
                .unwrap_or_else(|| panic!("{name}: {module:?} has no row"))
        };
        for (module, used) in imports::at_depth(&imports::read(&repo().join(name).join("src")), 1) {
            for other in used.iter().filter(|other| !module.is_empty() && !other.is_empty()) {
                assert!(place(other) < place(&module), "{name}: {module:?} uses {other:?}");
            }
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
    for (dir, extension) in [("comgr-capture/src", "rs"), ("inject/src", "rs"), ("cli/src", "rs"), ("cli/src", "py")] {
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
    // A search has its own explanation for users, and the flags that lead on from its finding.
    let all = sources(&repo().join("comgr-capture/src"), "rs");
    for (name, code) in all.into_iter().filter(|(name, _)| !name.iter().any(|part| part == "searches")) {
        let found = flag.find_iter(&code).find(|found| !found.as_str().contains("--internal"));
        assert!(found.is_none(), "{} has {:?}", name.join("/"), found.unwrap().as_str());
    }
}
