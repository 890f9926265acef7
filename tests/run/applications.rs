//! `run` on real applications, and what it does about their caches.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::support::{CACHES, Finish, On, Sandbox, fixture};

/// MD5 of `abc`, by brute force. PoCL would take a minute to optimise its kernels.
pub const HASHCAT: &str = "env POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable hashcat -m 0 -a 3 --quiet --force --potfile-disable --self-test-disable --restore-disable \
    --logfile-disable --hwmon-disable -n 1 -u 1 --backend-vector-width 1 900150983cd24fb0d6963f7d28e17f72 ?l?l?l";
pub const PYTHON: &str = "/usr/bin/python3";

/// Every file, link and folder that applications have in the user's cache, with its contents.
fn cache(sandbox: &Sandbox) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = walkdir::WalkDir::new(sandbox.home().join(".cache")).min_depth(1).into_iter();
    let entries = entries
        .filter_entry(|entry| entry.depth() > 1 || !CACHES.iter().any(|name| entry.file_name() == *name))
        .flatten();
    entries.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).ok())).collect()
}

fn plain(sandbox: &Sandbox, on: On, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    sandbox.command(on, &words[0]).args(&words[1..]).finish().success().stdout
}

/// Runs `line` under ocldbg, and gives its output. The capture has its sources, and the cache has lost nothing.
fn watched(sandbox: &Sandbox, on: On, flags: &str, line: &str) -> String {
    let before = cache(sandbox);
    let run = sandbox.run(on, &format!("run {flags} -- {line}")).success().never("warning:");
    let after = cache(sandbox);
    assert!(before.is_empty() || after.keys().eq(before.keys()), "{:?} became {:?}", before.keys(), after.keys());
    sandbox.run(On::Nothing, "check ocldbg-out --require source").success();
    assert!(sandbox.builds().iter().all(|build| build["status"] == "built"));
    run.stdout
}

#[test]
fn pyopencl_with_a_warm_cache_and_a_file_saved_on_windows() {
    need!(On::Cpus, PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = Sandbox::with(&[]);
    sandbox.write("vecadd.cl", std::fs::read(fixture("kernels/bom-crlf.cl")).unwrap());
    let line = format!("{PYTHON} {}", fixture("hosts/add_twice.py").display());
    // pyopencl keeps binaries of Intel's runtime, and leaves those of PoCL to PoCL.
    for on in [On::Intel, On::Pocl] {
        let expected = plain(&sandbox, on, &line);
        assert_eq!(expected, "c[37] = 137\nc[37] = 237\n");
        assert_eq!(watched(&sandbox, on, "", &line), expected);
        let source = format!("vecadd/sources{}", sandbox.path("vecadd.cl").display());
        assert_eq!(sandbox.builds()[0]["sources"][0], source);
    }
    assert_eq!(watched(&sandbox, On::Pocl, "", &format!("env -u OPENCL_LAYERS {line}")), "c[37] = 137\nc[37] = 237\n");
    assert!(sandbox.builds()[0]["recipe"].is_object(), "LD_PRELOAD alone did not reach Python's extension");
}

#[test]
fn clpeak() {
    need!(On::Intel, "clpeak");
    let sandbox = Sandbox::with(&[]);
    let without_figures = |text: String| text.replace(|c: char| c.is_ascii_digit(), "");
    let line = "clpeak --kernel-latency";
    assert_eq!(
        without_figures(watched(&sandbox, On::Intel, "", line)),
        without_figures(plain(&sandbox, On::Intel, line))
    );
    assert!(sandbox.builds()[0]["kernels"].as_array().unwrap().len() > 20);
}

#[test]
fn hashcat_with_a_cold_and_a_warm_cache() {
    need!(On::Pocl, "hashcat");
    let sandbox = Sandbox::with(&[]);
    let flags = "--source-dir /usr/share/hashcat/OpenCL";
    let cold = watched(&sandbox, On::Pocl, flags, HASHCAT);
    let stored: Vec<_> = cache(&sandbox).into_keys().collect();
    let expected = plain(&sandbox, On::Pocl, HASHCAT);
    assert_eq!(cache(&sandbox).into_keys().collect::<Vec<_>>(), stored);
    assert!(expected.contains("900150983cd24fb0d6963f7d28e17f72:abc"), "{expected}");
    assert!(cache(&sandbox).keys().any(|path| path.extension().is_some_and(|extension| extension == "kernel")));
    let warm = watched(&sandbox, On::Pocl, flags, HASHCAT);
    assert_eq!([&cold, &warm], [&expected; 2]);
    assert!(sandbox.builds().iter().any(|build| build["program"] == "m00000_a3-pure"));
}

/// An application that keeps its binary, an index of it and a download under `$1`.
const CACHING: &str = r#"set -e
    mkdir -p "$1/app/kernels"
    if [ -e "$1/app/kernels/k.bin" ]; then ./build binary "$1/app/kernels/k.bin"; else
        ./build source vecadd.cl '' "$1/app/kernels/k.bin"
        cksum <"$1/app/kernels/k.bin" >"$1/app/kernels/index"
    fi
    [ -e "$1/app/model" ] || { echo downloading; echo weights >"$1/app/model"; }
"#;

#[test]
fn a_warm_cache_of_binaries_is_seen_through_and_gets_the_programs_own_build() {
    need!(On::Intel, "cc");
    for folder in ["${XDG_CACHE_HOME}", "$HOME/.cache"] {
        let sandbox = Sandbox::with(&["vecadd.cl"]);
        sandbox.compile_host("build", &["-lOpenCL"]);
        sandbox.write("caching.sh", CACHING);
        let line = format!(r#"sh -c 'sh caching.sh "{folder}"'"#);

        assert_eq!(watched(&sandbox, On::Intel, "", &line), "downloading\n");
        let cold = cache(&sandbox);
        assert_eq!(watched(&sandbox, On::Intel, "--debuggable", &line), "");
        assert!(cache(&sandbox) == cold, "a cached file changed");
        assert_eq!(plain(&sandbox, On::Intel, &line), "c[37] = 137\n");
        let binary = sandbox.home().join(".cache/app/kernels/k.bin");
        sandbox.run(On::Nothing, &format!("check {}", binary.display())).exits(1).prints("no-dwarf");
    }
}

#[test]
fn a_binary_from_anywhere_else_gets_a_warning_and_stays() {
    need!(On::Intel, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.write("caching.sh", CACHING);
    plain(&sandbox, On::Intel, "sh caching.sh elsewhere");
    sandbox.run(On::Intel, "run -- sh caching.sh elsewhere").exits(1).prints("137").says("loaded as a binary");
    assert!(sandbox.path("elsewhere/app/kernels/k.bin").exists());
}
