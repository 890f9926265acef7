//! The figures and the addresses, against LLVM's own tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{blur, prepare};
use crate::support::{Finish, On, Sandbox, darktable_capture, darktable_kernels};

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn ocldbg(capture: &Path, command: &str) -> Value {
    let sandbox = Sandbox::with(&[]);
    sandbox.ocldbg(On::Nothing, command).arg(capture).args(["--format", "json"]).finish().success().json()
}

pub fn stage_file(capture: &Path, build: &Value, stage: &str) -> PathBuf {
    capture.join(list(&build["stages"]).iter().find(|file| file["stage"] == stage).unwrap()["path"].as_str().unwrap())
}

pub fn manifest_builds(capture: &Path) -> Vec<Value> {
    let manifest: Value = serde_json::from_slice(&std::fs::read(capture.join("manifest.json")).unwrap()).unwrap();
    list(&manifest["builds"]).to_vec()
}

/// The address and the size of each function.
fn functions(object: &Path) -> BTreeMap<String, (u64, u64)> {
    let symbols = Command::new("llvm-readelf-16").arg("--symbols").arg(object).finish().success().stdout;
    let function = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, size, "FUNC", .., name] => {
            Some((name.into(), (u64::from_str_radix(address, 16).ok()?, size.parse().ok()?)))
        }
        _ => None,
    };
    symbols.lines().filter_map(function).collect()
}

/// The figures of each kernel, under our names for them.
fn readelf_resources(object: &Path) -> BTreeMap<String, Value> {
    let names = BTreeMap::from([
        (".vgpr_count", "vgprs"),
        (".sgpr_count", "sgprs"),
        (".agpr_count", "agprs"),
        (".vgpr_spill_count", "vgpr_spills"),
        (".sgpr_spill_count", "sgpr_spills"),
        (".group_segment_fixed_size", "lds"),
        (".private_segment_fixed_size", "scratch"),
        (".wavefront_size", "wave_size"),
    ]);
    let notes = Command::new("llvm-readelf-16").arg("--notes").arg(object).finish().success().stdout;
    let functions = functions(object);
    let kernel = |entry: &str| {
        let own = entry.lines().filter(|line| !line.starts_with("     "));
        let fields: BTreeMap<_, _> = own.filter_map(|line| line.trim().split_once(':')).collect();
        let name = fields.get(".symbol")?.trim().strip_suffix(".kd")?;
        // Since LLVM 21 a kernel is a stub, and its body a function of its own unless that is inlined.
        let body = functions.get(&format!("__clang_ocl_kern_imp_{name}")).map_or(0, |body| body.1);
        let mut figures = json!({ "code_size": functions[name].1 + body });
        for (key, value) in fields.iter().filter(|(key, _)| names.contains_key(*key)) {
            figures[names[key]] = value.trim().parse::<u64>().unwrap().into();
        }
        Some((name.to_owned(), figures))
    };
    notes.split("\n  - ").filter_map(kernel).collect()
}

/// Gives the number of kernels compared.
fn compare_resources(capture: &Path) -> usize {
    let stages = ocldbg(capture, "stages");
    let compare = |build: &Value| {
        let kernels = list(&build["kernels"]).iter();
        let mut ours: BTreeMap<_, _> =
            kernels.map(|k| (k["name"].as_str().unwrap().to_owned(), k["resources"].clone())).collect();
        // It is worked out, and not stated.
        ours.values_mut().for_each(|figures| _ = figures.as_object_mut().unwrap().remove("occupancy").unwrap());
        assert_eq!(ours, readelf_resources(&stage_file(capture, build, "binary")), "{}", build["program"]);
        ours.len()
    };
    list(&stages["builds"]).iter().map(compare).sum()
}

/// Compares about `samples` addresses, spread over all functions. Gives the depth of each one's inline stack.
fn compare_addresses(capture: &Path, build: &Value, stage: &str, samples: usize) -> Vec<usize> {
    let object = stage_file(capture, build, stage);
    let all: Vec<_> =
        functions(&object).into_values().flat_map(|(start, size)| (start..start + size).step_by(4)).collect();
    let addresses: Vec<_> =
        all.iter().step_by(all.len().div_ceil(samples)).map(|address| format!("{address:#x}")).collect();
    let ours =
        ocldbg(capture, &format!("show {stage} --program {} --address {}", build["program"], addresses.join(",")));
    let mut symbolizer = Command::new("llvm-symbolizer-16");
    let theirs = symbolizer.args(["--output-style=JSON", "--no-demangle", "--obj"]).arg(&object).args(&addresses);
    let theirs = theirs.finish().success().json();
    assert_eq!((list(&ours["addresses"]).len(), list(&theirs).len()), (addresses.len(), addresses.len()));

    let compare = |(ours, theirs): (&Value, &Value)| {
        let mut frames = list(&ours["frames"]).to_vec();
        // llvm-symbolizer names the outermost frame by its symbol, and gives one even where there is no DWARF.
        if frames.is_empty() {
            frames.push(json!({ "file": "", "line": 0, "column": 0 }));
        }
        frames.last_mut().unwrap()["function"] = ours["symbol"].clone();
        // On line 0, which is no line, the column is whatever the row before left.
        let fields = |frame: &Value, keys: [&str; 4]| {
            let [function, file, line, column] = keys.map(|key| frame[key].clone());
            (function, file, Some(column).filter(|_| line != 0), line)
        };
        let frames: Vec<_> = frames.iter().map(|frame| fields(frame, ["function", "file", "line", "column"])).collect();
        let expected =
            list(&theirs["Symbol"]).iter().map(|f| fields(f, ["FunctionName", "FileName", "Line", "Column"]));
        assert_eq!(frames, expected.collect::<Vec<_>>(), "{} at {}", object.display(), theirs["Address"]);
        list(&ours["frames"]).len()
    };
    list(&ours["addresses"]).iter().zip(list(&theirs)).map(compare).collect()
}

#[test]
fn darktables_resources_equal_readelfs() {
    need!(On::Amd, darktable_kernels(), "llvm-readelf-16");
    assert!(compare_resources(darktable_capture()) > 250);
}

#[test]
fn darktables_addresses_equal_symbolizers() {
    need!(On::Amd, darktable_kernels(), "llvm-symbolizer-16");
    let capture = darktable_capture();
    let builds = manifest_builds(capture);
    let depths: Vec<_> = builds.iter().flat_map(|build| compare_addresses(capture, build, "binary", 300)).collect();
    assert!(depths.iter().filter(|&&depth| depth > 0).count() > 3000);
}

/// gfx90a has accumulation registers, and optimisation makes deep inline stacks.
#[test]
fn optimised_darktable_agrees_too() {
    need!(On::Amd, darktable_kernels(), "llvm-symbolizer-16");
    let (sandbox, kernels) = (Sandbox::with(&[]), darktable_kernels());
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare -d gfx90a --keep-opt -D AMD=1 -I");
    prepare
        .arg(&kernels)
        .arg(kernels.join("colorreconstruction.cl"))
        .arg(kernels.join("diffuse.cl"))
        .finish()
        .success();
    let capture = sandbox.path("ocldbg-out");
    assert!(compare_resources(&capture) > 5);
    let builds = sandbox.builds();
    let depths = builds.iter().flat_map(|build| compare_addresses(&capture, build, "binary", 2000));
    assert!(depths.max() >= Some(3));

    // The assembly has the addresses and the inline stacks of the code object.
    let listing = ocldbg(&capture, "show asm --program diffuse");
    let lines = list(&listing["definitions"]).iter().flat_map(|definition| list(&definition["lines"]));
    let lines: Vec<_> = lines.filter(|line| !line["source"].is_null()).collect();
    assert!(lines.len() > 1000 && lines.iter().all(|line| line["row"]["end"].as_u64() > line["row"]["start"].as_u64()));
    assert!(lines.iter().any(|line| list(&line["inlined"]).len() > 1));
}

#[test]
fn x86_addresses_equal_symbolizers() {
    need!(On::Pocl, On::Intel, "llvm-symbolizer-16");
    for (on, stage) in [(On::Pocl, "binary"), (On::Intel, "object")] {
        let sandbox = blur();
        let source = sandbox.read("blur.cl");
        sandbox.write("blur.cl", &source[..source.find("kernel void fill").unwrap()]);
        prepare(&sandbox, on, "blur.cl --keep-opt");
        let depths = compare_addresses(&sandbox.path("ocldbg-out"), &sandbox.builds()[0], stage, 2000);
        assert!(depths.into_iter().max() >= Some(2), "{on:?}");
    }
}
