//! A capture holds the program that was built, however its headers are reached, and builds it again anywhere.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use comgr_capture::{Capture, FileFormat, Stage};

use crate::support::{Finish, On, Sandbox, fixture};

#[test]
fn two_headers_that_a_link_gives_one_name_stay_two() {
    need!(On::Intel, "gdb");
    let sandbox = Sandbox::with(&[]);
    sandbox.command(On::Nothing, "sh").arg(fixture("builds/linked-include.sh")).finish().success();
    sandbox.run(On::Intel, "prepare app/k.cl").success();
    for dir in ["app", "vendor"] {
        fs::remove_dir_all(sandbox.path(dir)).unwrap();
    }
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
    let commands = "--ex 'list gain' --ex next --ex 'ocl print a[5]'";
    let session = sandbox.run(On::Intel, &format!("debug ocldbg-out -b k.cl:5 --work-item 5 --batch {commands}"));
    session.success().prints("return x * GAIN;").prints("= 135");
    sandbox.run(On::Intel, "replay ocldbg-out/debug/k.launch.json").success().prints("100, 107, 114");
    sandbox.assert_no_trace(&["ocldbg-out"]);
}

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }
}

/// A tree with links, `..`, full paths and repeated names. Each header that is read folds its own number into the result.
fn grow_tree(root: &Path, seed: u64) -> PathBuf {
    const FOLDERS: [&str; 5] = ["a", "a/b", "c", "c/b", "c/b/a"];
    // A header includes only those of later names, so there is no circle.
    const NAMES: [&str; 4] = ["k.cl", "x.h", "y.h", "z.h"];
    let mut random = Random(seed);
    let dirs = FOLDERS.map(|dir| root.join(dir));
    let dirs: Vec<&Path> = dirs.iter().map(PathBuf::as_path).collect();
    for dir in &dirs {
        fs::create_dir_all(dir.join("empty")).unwrap();
    }
    for dir in &dirs {
        symlink(random.pick(&dirs), dir.join("link")).unwrap();
    }
    for (level, name) in NAMES.iter().enumerate().rev() {
        let mut written: Vec<PathBuf> = Vec::new();
        for (number, dir) in dirs.iter().enumerate() {
            let file = dir.join(name);
            match (random.pick(&[0, 0, 0, 0, 0, 1, 2, 3]), written.last().filter(|_| level > 0 && number > 0)) {
                (1, Some(other)) => symlink(other, &file).unwrap(),
                (2, Some(other)) => fs::hard_link(other, &file).unwrap(),
                (3, Some(_)) => {}
                _ => {
                    let mut text = if level > 0 { random.pick(&["", "", "#pragma once\n"]) } else { "" }.to_owned();
                    text += &format!("v = v * 31 + {};\n", level * 10 + number);
                    for _ in 0..if level < 3 { 3 } else { 0 } {
                        let steps = ["", "", "../", "link/", "link/../", "b/", "empty/../", "link/link/../"];
                        let full = format!("{}/", random.pick(&dirs).display());
                        let start =
                            random.pick(&[&steps[..], &[if seed.is_multiple_of(4) { &full } else { "" }]].concat());
                        let path = format!("{start}{}", random.pick(&NAMES[level + 1..]));
                        let operand =
                            if random.pick(&[true, true, false]) { format!("\"{path}\"") } else { format!("<{path}>") };
                        text += &format!("#if __has_include({operand})\n#include {operand}\n#endif\n");
                    }
                    if level == 0 {
                        text = format!("kernel void k(global uint *out)\n{{\nuint v = 1;\n{text}*out = v;\n}}\n");
                    }
                    fs::write(&file, text).unwrap();
                    written.push(file);
                }
            }
        }
    }
    random.pick(&dirs).join(NAMES[0])
}

/// The instructions of each build.
fn code(dir: &Path) -> Vec<Vec<Vec<u8>>> {
    let capture = Capture::open(dir).unwrap();
    let of_build = |build: &comgr_capture::Build| {
        let object = build.files(Stage::Object, FileFormat::O).next().unwrap();
        let object = capture.read(object.path.as_ref().unwrap()).unwrap();
        dwarf_check::inspect::instructions(&object).unwrap().into_iter().map(|(_, code)| code.to_vec()).collect()
    };
    capture.builds().iter().map(of_build).collect()
}

#[test]
fn a_moved_capture_rebuilds_to_the_same_code_without_its_originals() {
    need!(On::Intel, On::Amd);
    for (on, device, seeds) in [(On::Intel, "intel-cpu", 0..16), (On::Amd, "gfx1030", 16..22)] {
        let sandbox = Sandbox::with(&[]);
        let program = |seed| {
            let root = sandbox.path(format!("trees/{seed}"));
            let (file, root) = (grow_tree(&root, seed), root.display());
            format!("[[program]]\nfiles = {file:?}\nname = 'seed{seed}'\ninclude = ['{root}/c/link', '{root}/a']\n")
        };
        sandbox.write("ocldbg.toml", seeds.map(program).collect::<String>());
        sandbox.run(on, &format!("prepare -d {device}")).success();
        fs::remove_dir_all(sandbox.path("trees")).unwrap();
        // As an archive would have it: with no links, and no empty folders.
        let mut copy = sandbox.command(On::Nothing, "sh");
        copy.args(["-c", "mkdir moved && cd ocldbg-out && find . -type f -exec cp --parents -t ../moved {} +"]);
        copy.finish().success();
        fs::remove_dir_all(sandbox.path("ocldbg-out")).unwrap();

        sandbox.run(On::Nothing, "check moved --require source").success();
        sandbox.run(on, "prepare moved -o again").success();
        let (first, again) = (code(&sandbox.path("moved")), code(&sandbox.path("again")));
        assert_eq!(first.iter().collect::<std::collections::BTreeSet<_>>().len(), first.len(), "each tree has its own");
        let differing: Vec<_> = (0..first.len()).filter(|&index| first[index] != again[index]).collect();
        assert_eq!(differing, [0; 0], "on {device}");
    }
}

#[test]
fn headers_that_macros_name_are_captured() {
    need!(On::Amd, On::Pocl);
    let sandbox = Sandbox::with(&[]);
    let kernel = "kernel void k(global int *v)\n{\n    v[0] = GAIN;\n}\n";
    sandbox.write("named.cl", format!("#define HEADER \"gain.h\"\n#include HEADER\n{kernel}"));
    // Only a preprocessor can tell this one.
    let pasted = "#define S(x) #x\n#define NAME(a, b) S(a##b.h)\n#include NAME(ga, in)\n";
    sandbox.write("pasted.cl", format!("{pasted}{kernel}"));
    sandbox.write("gain.h", "#define GAIN 7\n");
    sandbox.run(On::Pocl, "prepare named.cl -o pocl").success();
    sandbox.run(On::Amd, "prepare pasted.cl -d gfx1030 --release -o amd").success();
    fs::remove_file(sandbox.path("gain.h")).unwrap();
    sandbox.run(On::Pocl, "prepare pocl").success();
    sandbox.run(On::Amd, "prepare amd").success();
}

#[test]
fn a_header_past_the_limit_is_named() {
    need!(On::Pocl, "cc");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "#include \"huge.h\"\nkernel void k() {}\n");
    fs::File::create(sandbox.path("huge.h")).unwrap().set_len(65 << 20).unwrap();
    sandbox.run(On::Pocl, "prepare k.cl").exits(2).says("huge.h: is larger than the limit of 64 MiB");
    sandbox.assert_no_trace(&["huge.h", "k.cl"]);

    sandbox.write("k.cl", "#if 0\n#include <huge.h>\n#endif\nkernel void k() {}\n");
    sandbox.compile_host("build", &["-lOpenCL"]);
    let run = sandbox.run(On::Pocl, "run -- ./build source k.cl -I. k.bin");
    run.says("huge.h is not captured, as it is larger than the limit of 64 MiB");
}

#[test]
fn what_an_application_built_is_rebuilt_for_another_device_without_it() {
    need!(On::Intel, On::Amd, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.run(On::Intel, "run --record vecadd -o app -- ./build run vecadd.cl").success();
    for file in ["vecadd.cl", "build"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    for input in ["app", "app/vecadd.launch.json"] {
        sandbox.run(On::Amd, &format!("prepare {input} -d gfx942")).success().prints("vecadd  gfx942  7 of 7 stages");
        sandbox.run(On::Nothing, "check ocldbg-out --require source --require variables").success();
    }
    sandbox.run(On::Amd, "prepare app").exits(2).says("a device that is not here").says("-d");
    sandbox.run(On::Intel, "prepare app").success().prints("vecadd  intel-cpu");
}

#[test]
fn a_source_folder_past_the_limit_is_named() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    // Links are the quickest entries to make, and a file can have only so many.
    for dir in 0..20 {
        let first = sandbox.write(format!("many/{dir}/first"), "");
        (0..10_000).for_each(|number| fs::hard_link(&first, first.with_file_name(number.to_string())).unwrap());
    }
    sandbox.run(On::Intel, "run --source-dir many -- ./build run vecadd.cl").success().says("limit of 200000 entries");
}
