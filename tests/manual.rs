//! The manual is true: its commands print what it shows, the documented launch file replays, and links lead somewhere.

use std::fs;

use regex_lite::Regex;

use crate::support::{Finish, Newer, On, Sandbox, entries, repo};

/// The contents of a page's code blocks in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repo().join(page)).unwrap();
    let block = |rest: &str| rest.split("```").next().unwrap().to_owned();
    text.split(&format!("```{language}\n")).skip(1).map(block).collect()
}

/// `...` in what a page shows stands for any text.
fn assert_shows(printed: &str, shown: &str, line: &str) {
    let mut rest = printed;
    let parts: Vec<_> = shown.split("...").map(str::trim).filter(|part| !part.is_empty()).collect();
    assert!(!parts.is_empty() || !line.starts_with("ocldbg "), "the manual shows no output of `{line}`");
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} from `{line}`\n{printed}")).1;
    }
}

/// What shows that a command does not end with 0.
const FAILURES: [&str; 4] = ["found[", "error[", "They first disagree", "kernels changed"];

/// Runs a command line in a shell, with both its streams as one.
fn shell(sandbox: &Sandbox, on: On, line: &str) -> crate::support::Finished {
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_ocldbg")).parent().unwrap().display();
    // Debian's own Python is the one that has pyopencl.
    sandbox.command(on, "sh").args(["-c", &format!("PATH='{programs}':/usr/bin:$PATH; {{ {line}; }} 2>&1")]).finish()
}

/// Types the commands of a page, one after the other, in a folder that has `fixtures`. AMD's runtime builds for its targets.
fn follow(page: &str) {
    need!(On::Amd, On::Cpus, "clang-16", "gdb", "cc");
    let (sandbox, mut dir) = (Sandbox::with(&[]), ".".to_owned());
    sandbox.copy("", "fixtures");
    let transcript = format!("\n{}", blocks(page, "console").concat());
    for step in transcript.split("\n$ ").skip(1) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let on = if line.starts_with("ocldbg prepare") { On::Amd } else { On::Intel };
        let finished = shell(&sandbox, on, &format!("cd {dir} && {line}"));
        let finished = finished.exits(FAILURES.iter().any(|words| shown.contains(words)).into());
        // The pages have the code of ROCm 5.7.1.
        if Newer::amd().is_none() || page != "docs/code.md" {
            assert_shows(&finished.stdout, shown, line);
        }
        dir.extend(line.strip_prefix("cd ").and_then(|rest| rest.split(' ').next()).map(|next| format!("/{next}")));
    }
}

macro_rules! pages {
    ($($test:ident: $page:literal,)*) => {
        const FOLLOWED: &[&str] = &[$($page),*];
        $(#[test]
        fn $test() {
            follow($page);
        })*
    };
}

pages! {
    the_readme: "README.md",
    wrong_results: "docs/wrong-results.md",
    changing_results: "docs/changing-results.md",
    differences: "docs/differences.md",
    crashes: "docs/crashes.md",
    nan: "docs/nan.md",
    slow_kernels: "docs/slow-kernels.md",
    debugging: "docs/debugging.md",
    tracing: "docs/trace.md",
    launches: "docs/launches.md",
    preparing: "docs/preparing.md",
    the_gate: "docs/check.md",
    the_compilers_code: "docs/code.md",
}

fn all_pages() -> impl Iterator<Item = String> {
    let docs = entries(&repo().join("docs")).into_iter().filter(|name| name.ends_with(".md"));
    docs.map(|name| format!("docs/{name}")).chain(["README.md", "CHANGELOG.md"].map(Into::into))
}

/// `tests/check/budgets.rs` runs the gate's other blocks.
#[test]
fn no_page_has_a_command_that_is_not_run() {
    for page in all_pages() {
        assert_eq!(!blocks(&page, "console").is_empty(), FOLLOWED.contains(&&*page), "{page}");
        assert!(
            page == "docs/check.md" || blocks(&page, "sh").concat().lines().all(|line| !line.starts_with("ocldbg")),
            "{page}"
        );
    }
}

#[test]
fn the_job_for_a_test_suite_annotates_its_faults() {
    need!(On::Pocl, "clang-16", "pytest-3");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("hosts/faulty_suite.py", "test_kernels.py");
    let job = blocks("docs/searches.md", "yaml").concat();
    let step = job.lines().filter_map(|line| line.split_once("- run: ")).find(|(_, step)| step.starts_with("ocldbg "));
    shell(&sandbox, On::Pocl, step.unwrap().1).exits(1).prints("4 passed").prints("::error file=").prints("data-race");
}

#[test]
fn the_documented_launch_file_runs() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&[]);
    sandbox.write("scale.launch.json", &blocks("docs/formats.md", "json")[0]);
    sandbox.write(
        "scale.cl",
        "kernel void scale(global float *values, float factor) { values[get_global_id(0)] = N * factor; }",
    );
    sandbox.run(On::Intel, "replay scale.launch.json").success().prints("values  float[64]  6.0, 6.0");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    for page in all_pages().map(|page| repo().join(page)) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', '\''], "")
            };
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(headings.any(|line| slug(line) == anchor.as_str()), "{}: {}", page.display(), &found[0]);
        }
    }
}
