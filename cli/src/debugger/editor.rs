//! A launch configuration for VS Code. Its debugger is a script that runs the same `ocldbg debug` again, so that each
//! session has a fresh build, and kernels are captured while it lasts.

use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use comgr_capture::{decode_text, write_whole};
use serde_json::{Value, json};

use super::Process;
use super::process::shell_words;
use crate::output::{self, clean};

const FOLDER: &str = ".vscode";
/// The last line of our script, before the checksums of the script and of its configuration.
const CHECKSUMS: &str = "# ocldbg replaces this script and its configuration only while they have these checksums:";

/// Adds the configuration `name`. `program` is the user's, if there is one.
pub fn configure(name: &str, program: Option<&Process>) -> anyhow::Result<()> {
    let (cwd, ocldbg) = (std::env::current_dir()?, std::env::current_exe()?);
    let path = Path::new(FOLDER).join("launch.json");
    let mut file = match fs::read(&path) {
        Ok(bytes) => decode_text(&bytes).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or(Value::Null),
        Err(error) if error.kind() == ErrorKind::NotFound => json!({ "version": "0.2.0", "configurations": [] }),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    let configurations = file.get_mut("configurations").and_then(Value::as_array_mut);

    let place = |number: usize| {
        let name = if number == 1 { name.into() } else { format!("{name}-{number}") };
        let stem: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        (format!("ocldbg: {name}"), cwd.join(FOLDER).join(format!("ocldbg-{stem}.sh")))
    };
    let is_free = |(title, adapter): &(String, PathBuf)| {
        let earlier = configurations.iter().flat_map(|all| all.iter()).filter(|other| other["name"] == **title);
        is_unedited(adapter, earlier)
    };
    let (title, adapter) = (1..).map(place).find(is_free).expect("numbers do not run out");
    if title != place(1).0 {
        let first = clean(&place(1).0).into_owned();
        note!(
            "note: \"{first}\" or its script in {FOLDER} may have been edited, so both are kept until you delete them"
        );
    }

    let configuration = configuration(&title, &adapter, &cwd, &ocldbg, program);
    fs::create_dir_all(FOLDER).with_context(|| format!("cannot create {FOLDER}"))?;
    write_whole(&adapter, |file| {
        let script = adapter_script(&cwd, &ocldbg);
        file.set_permissions(fs::Permissions::from_mode(0o755))?;
        file.write_all(&script)?;
        writeln!(file, "{CHECKSUMS} {} {}", checksum(&script), checksum(configuration.to_string().as_bytes()))
    })?;
    let Some(configurations) = configurations else {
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

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

/// Whether a script and the configurations of its name are absent, or as we wrote them. The folder is the editor's, so
/// the script holds the record that a capture keeps in a file.
fn is_unedited<'a>(adapter: &Path, mut configurations: impl Iterator<Item = &'a Value>) -> bool {
    if adapter.symlink_metadata().is_err() {
        return configurations.next().is_none();
    }
    let text = if adapter.is_file() { fs::read(adapter).unwrap_or_default() } else { Vec::new() };
    let last = text.trim_ascii_end().iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let (script, record) = (&text[..last], String::from_utf8_lossy(&text[last..]));
    let rest = record.trim_end().strip_prefix(&format!("{CHECKSUMS} {} ", checksum(script)));
    rest.is_some_and(|rest| configurations.all(|earlier| checksum(earlier.to_string().as_bytes()) == rest))
}

fn configuration(title: &str, adapter: &Path, cwd: &Path, ocldbg: &Path, program: Option<&Process>) -> Value {
    let arguments = program.iter().flat_map(|process| &process.arguments).map(|word| argument(&word.to_string_lossy()));
    json!({
        "name": title,
        "type": "cppdbg",
        "request": "launch",
        "MIMode": "gdb",
        "miDebuggerPath": adapter.to_string_lossy(),
        "program": program.map_or(ocldbg, |process| &process.program).to_string_lossy(),
        "args": arguments.collect::<Vec<_>>(),
        "cwd": cwd.to_string_lossy(),
        // Those of `-b`, and the ones that stand in for the editor's own.
        "unknownBreakpointHandling": "stop",
        // Our printers pick the work-item's value, and say when one may be wrong.
        "setupCommands": [{ "text": "-enable-pretty-printing" }],
    })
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
