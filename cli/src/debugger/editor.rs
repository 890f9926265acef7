//! A launch configuration for VS Code. Its debugger is a script that runs the same `ocldbg debug` again, so that each
//! session has a fresh build, and kernels are captured while it lasts.

use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use comgr_capture::write_whole;
use serde_json::{Value, json};

use super::Process;
use super::process::shell_words;
use crate::output::{self, clean};

const FOLDER: &str = ".vscode";

/// Adds the configuration `name`. `program` is the user's, if there is one.
pub fn configure(name: &str, program: Option<&Process>) -> anyhow::Result<()> {
    let (cwd, ocldbg) = (std::env::current_dir()?, std::env::current_exe()?);
    let stem: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    let adapter = cwd.join(FOLDER).join(format!("ocldbg-{stem}.sh"));
    fs::create_dir_all(FOLDER).with_context(|| format!("cannot create {FOLDER}"))?;
    write_whole(&adapter, |file| {
        file.set_permissions(fs::Permissions::from_mode(0o755))?;
        file.write_all(&adapter_script(&cwd, &ocldbg))
    })?;

    let arguments = program.iter().flat_map(|process| &process.arguments).map(|word| argument(&word.to_string_lossy()));
    let title = format!("ocldbg: {name}");
    let configuration = json!({
        "name": title,
        "type": "cppdbg",
        "request": "launch",
        "MIMode": "gdb",
        "miDebuggerPath": adapter.to_string_lossy(),
        "program": program.map_or(&ocldbg, |process| &process.program).to_string_lossy(),
        "args": arguments.collect::<Vec<_>>(),
        "cwd": cwd.to_string_lossy(),
        // Those of `-b`, and the ones that stand in for the editor's own.
        "unknownBreakpointHandling": "stop",
        // Our printers pick the work-item's value, and say when one may be wrong.
        "setupCommands": [{ "text": "-enable-pretty-printing" }],
    });

    let path = Path::new(FOLDER).join("launch.json");
    let mut file = match fs::read(&path) {
        Ok(text) => serde_json::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)).unwrap_or(Value::Null),
        Err(error) if error.kind() == ErrorKind::NotFound => json!({ "version": "0.2.0", "configurations": [] }),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    let Some(configurations) = file.get_mut("configurations").and_then(Value::as_array_mut) else {
        note!(
            "{} has comments or is not plain JSON, so it was left alone. Add this to its configurations:",
            path.display()
        );
        return Ok(output::json(&configuration)?);
    };
    configurations.retain(|other| other["name"] != configuration["name"]);
    configurations.push(configuration);
    let text = serde_json::to_string_pretty(&file)? + "\n";
    write_whole(&path, |file| file.write_all(text.as_bytes()))?;
    Ok(outln!("Added \"{}\" to {}", clean(&title), path.display())?)
}

/// VS Code hands arguments to a shell. It puts quotes around one that has a space or a bracket, and escapes nothing.
fn argument(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || " ()-_./=:,+@%".contains(c)) {
        return word.into();
    }
    let escape = |c: char| "\"\\$`".contains(c).then_some('\\').into_iter().chain([c]);
    format!("\"{}\"", word.chars().flat_map(escape).collect::<String>())
}

pub(super) fn speaks_mi(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word.to_string_lossy().rsplit('=').next().is_some_and(|value| value.starts_with("mi")))
}

/// A script through which gdb starts the process, as an editor may clear its environment. The editor also sets its
/// arguments, and cannot know those of a launch.
pub(super) fn wrapper(process: &Process, is_launch: bool) -> Vec<u8> {
    let is_name =
        |name: &str| !name.starts_with(char::is_numeric) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut script = Vec::new();
    // A launch has been built, and its device chosen, with ours.
    for (name, value) in std::env::vars_os().filter(|_| is_launch) {
        if let Some(name) = name.to_str().filter(|name| is_name(name)) {
            let set =
                [format!("[ -n \"${{{name}+set}}\" ] || export {name}=").as_bytes(), &shell_words([value])].concat();
            script.extend(set.into_iter().chain([b'\n']));
        }
    }
    let command = if is_launch { process.command_line() } else { b"\"$@\"".into() };
    [script, process.exports(), b"exec ".into(), command].concat()
}

fn adapter_script(cwd: &Path, ocldbg: &Path) -> Vec<u8> {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(2).collect();
    if let Some(flag) = arguments.iter().position(|word| word == "--vscode") {
        arguments.remove(flag);
    }
    [
        b"#!/bin/sh\n# Written by `ocldbg debug --vscode`. An editor starts it in place of gdb.\n",
        &b"for word; do shift; set -- \"$@\" \"--debugger-arg=$word\"; done\ncd "[..],
        &shell_words([cwd]),
        b" && exec ",
        &shell_words([ocldbg]),
        b" debug --in-editor \"$@\" ",
        &shell_words(arguments),
        b"\n",
    ]
    .concat()
}
