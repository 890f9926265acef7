//! The manual is true: the README's commands run, the documented launch file replays, and links lead somewhere.

use std::fs;

use regex_lite::Regex;

use crate::run::applications::PYTHON;
use crate::support::{On, Sandbox, entries, repo};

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
    assert!(!parts.is_empty(), "the manual shows no output of `{line}`");
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} from `{line}`\n{printed}")).1;
    }
}

#[test]
fn the_readmes_commands_print_what_it_shows() {
    need!(On::Amd, On::Cpus, "gdb", "cc");
    let sandbox = Sandbox::with(&["vecadd.cl", "reduce-race.cl"]);
    sandbox.copy("hosts/add_twice.py", "app.py");
    sandbox.compile_host("sum", &["-lOpenCL"]);
    let transcript = format!("\n{}", blocks("README.md", "console").concat());
    let steps: Vec<_> = transcript.split("\n$ ocldbg ").skip(1).collect();
    assert!(steps.len() >= 10);
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let on = if line.contains("mi300x") { On::Amd } else { On::Intel };
        let command = line.replace("python3", PYTHON);
        let finished = sandbox.run(on, &command).exits(line.contains("--find").into());
        // `run` leaves stdout to the program.
        let printed = if line.starts_with("run ") { &finished.stderr } else { &finished.stdout };
        assert_shows(printed, shown, line);
    }
    assert!(sandbox.read("report.html").contains("c[gid] = a[gid] + b[gid];"));
}

#[test]
fn the_page_on_races_shows_what_is_printed() {
    need!(On::Intel, "clang-16");
    let transcript = blocks("docs/races.md", "console").concat();
    let (line, shown) = transcript.strip_prefix("$ ocldbg ").unwrap().split_once('\n').unwrap();
    assert_shows(&Sandbox::with(&["reduce-race.cl"]).run(On::Intel, line).exits(1).stdout, shown, line);
}

#[test]
fn the_page_on_differences_shows_what_is_printed() {
    need!(On::Intel, "clang-16");
    let sandbox = crate::run::differs::miscompiled();
    for (block, status) in blocks("docs/differences.md", "console").iter().zip([1, 0]) {
        let (line, shown) = block.strip_prefix("$ ocldbg ").unwrap().split_once('\n').unwrap();
        assert_shows(&sandbox.run(On::Intel, &line.replace("python3", PYTHON)).exits(status).stderr, shown, line);
    }
}

#[test]
fn the_pages_of_the_views_show_what_they_print() {
    need!(On::Amd);
    let sandbox = crate::views::amd_blur("--release --passes");
    for page in ["docs/stages.md", "docs/show.md", "docs/passes.md"] {
        for block in blocks(page, "console") {
            let (line, shown) = block.strip_prefix("$ ocldbg ").unwrap().split_once('\n').unwrap();
            let printed = crate::views::view(&sandbox, line);
            // The pages have the code of ROCm 5.7.1.
            if crate::support::Newer::amd().is_none() {
                assert_shows(&printed, shown, line);
            }
        }
    }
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
    let docs = entries(&repo().join("docs")).into_iter().filter(|name| name.ends_with(".md"));
    for page in docs.map(|name| repo().join("docs").join(name)).chain([repo().join("README.md")]) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            let Some(anchor) = found.get(2) else { continue };
            let slug =
                |line: &str| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace('`', "");
            let text = fs::read_to_string(target).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            assert!(headings.any(|line| slug(line) == anchor.as_str()), "{}: {}", page.display(), &found[0]);
        }
    }
}
