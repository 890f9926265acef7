//! `ocldbg debug`, under real gdb on real runtimes.

mod captures;
mod differential;
mod editors;
mod gpus;
mod launches;
mod mi;
mod programs;
mod real_programs;
mod remote;
mod terminal;
mod values;
mod work_items;

use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;

/// Flags that run these debugger commands, which `;` separates, and end the session.
fn batch(commands: &str) -> String {
    let flags = commands.split(';').map(|command| format!(" --ex {}", shlex::try_quote(command.trim()).unwrap()));
    format!("--batch{}", flags.collect::<String>())
}

/// Writes an executable shell script into the working directory.
fn script(sandbox: &Sandbox, name: &str, body: &str) {
    let path = sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}
