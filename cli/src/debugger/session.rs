//! One run of a debugger: its script, its command line, and how it ended.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, bail};
use comgr_capture::WaitLimit;
use rustix::process::{Pid, Signal};
use rustix::termios::{self, OptionalActions};

use super::extension::{self, Settings};
use super::process::shell_words;
use super::profile::COMMON;
use super::script::{Location, Script, SourceMap};
use super::{Debugger, Process, editor};
use crate::interrupt;
use crate::outcome::Outcome;

/// The statuses with which a batch session ends itself.
const NEVER_STOPPED: i32 = 90;
const LAUNCH_FAILED: i32 = 91;
const NEVER_STARTED: i32 = 92;

/// How the user drives the debugger.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Debugger")]
pub struct Controls {
    /// Run a debugger command after the first stop; may be repeated
    #[arg(long = "ex", value_name = "COMMAND", allow_hyphen_values = true)]
    pub commands: Vec<String>,
    /// End the session after the --ex commands; the status is 1 if it never stopped
    #[arg(long)]
    pub batch: bool,
    /// Show the source beside the prompt
    #[arg(long, conflicts_with = "batch")]
    pub tui: bool,
    /// The debugger [default: rocgdb for AMD GPUs, gdb-oneapi for Intel GPUs, else gdb]
    #[arg(long, value_name = "PATH")]
    pub debugger: Option<PathBuf>,
    /// An argument for the debugger, put after our script and before the start; may be repeated
    #[arg(long = "debugger-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub debugger_arguments: Vec<OsString>,
    /// An editor talks to the debugger, and starts the process itself
    #[arg(long, hide = true)]
    pub in_editor: bool,
}

/// What is debugged.
#[derive(Clone, Debug)]
pub enum Target {
    /// A code object, which is only read, and the line to show.
    Object(PathBuf, Option<Location>),
    Process(Process),
    /// The `HOST:PORT` of a gdbserver.
    Remote(String),
    /// A process that is running, by its id.
    Attached(u32),
    Core(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Session {
    pub debugger: Debugger,
    pub target: Target,
    pub sources: SourceMap,
    pub breakpoints: Vec<Location>,
    /// A breakpoint for one stop.
    pub first_stop: Option<Location>,
    pub settings: Settings,
}

impl Session {
    pub fn new(debugger: Debugger, target: Target) -> Self {
        let (sources, settings) = Default::default();
        Self { debugger, target, sources, breakpoints: Vec::new(), first_stop: None, settings }
    }

    fn extension(&self, in_editor: bool) -> String {
        let spares_libraries =
            !self.debugger.profile.gpu && matches!(self.target, Target::Process(_) | Target::Remote(_));
        extension::program(&Settings { spares_libraries, in_editor, ..self.settings.clone() })
    }

    /// All but the start. `load` is the command that loads the extension.
    fn script(&self, load: &str) -> Script {
        let Debugger { profile, has_python, .. } = self.debugger;
        let mut script = Script::default();
        script.raw(&format!("# Written by ocldbg. Use it with: {} -x FILE", profile.name));
        for (command, reason) in COMMON.iter().chain(profile.settings) {
            script.comment(reason);
            script.raw(command);
        }
        if has_python {
            script
                .comment("The same for Python, where gdb would also warn of a script that comes with Intel's runtime.");
            script.raw("set auto-load python-scripts off");
        } else if profile.gpu {
            script.comment("Else another wave takes the focus. Not `on`, under which Ctrl-C cannot interrupt a wave.");
            script.raw("# To step over a barrier, which waits for other waves: with scheduler-locking off -- next");
            script.raw("define hook-stop\nif $ocl_lock_steps && $_thread\nset scheduler-locking step\nend\nend");
        }

        script.comment("Where the sources are, and what is debugged.");
        script.sources(&self.sources);
        match &self.target {
            Target::Object(path, _) => script.file("file", path),
            Target::Process(process) => {
                // Nobody debugs the worker that runs a launch, so its symbols are not read.
                script.file(if self.settings.launch.is_some() { "exec-file" } else { "file" }, &process.program);
                script.process(&process.clone().with(profile.variables()));
            }
            Target::Remote(_) | Target::Attached(_) | Target::Core(_) => {}
        }
        if has_python {
            script.comment(
                "The `ocl` commands. At each stop in a kernel they `set scheduler-locking step`, so that no other",
            );
            script
                .raw("# wave or thread takes the focus. Not `on`, under which Ctrl-C cannot interrupt a wave, and not");
            script.raw("# at a GPU's barrier, which waits for other waves. Setting it yourself ends that.");
            script.raw(load);
        }
        script
    }

    /// Apart from [`Self::script`], as an error ends a script.
    fn break_commands(&self) -> Vec<String> {
        let lasting = self.breakpoints.iter().map(|location| format!("break {}", location.as_str()));
        let commands = lasting.chain(self.first_stop.iter().map(|location| format!("tbreak {}", location.as_str())));
        let pending = self.debugger.has_python && !matches!(self.target, Target::Object(..));
        commands.map(|command| if pending { extension::quietly(&command) } else { command }).collect()
    }

    fn start_commands(&self) -> Vec<String> {
        let in_python = |command: &str| self.debugger.has_python.then(|| command.to_owned());
        match &self.target {
            Target::Object(_, line) => {
                line.iter().map(|line| format!("list {}", line.as_str())).chain(in_python(extension::OPENED)).collect()
            }
            Target::Attached(pid) => {
                std::iter::once(format!("attach {pid}")).chain(in_python(extension::LOOK_AROUND)).collect()
            }
            Target::Core(path) => {
                let open = in_python(&extension::open_core(path)).unwrap_or(format!("core-file {}", path.display()));
                std::iter::once(open).chain(in_python(extension::LOOK_AROUND)).collect()
            }
            Target::Process(_) => vec![if self.debugger.has_python { extension::START } else { "run" }.into()],
            Target::Remote(address) => {
                let stops =
                    !self.breakpoints.is_empty() || self.first_stop.is_some() || self.settings.stop_in_first_kernel;
                std::iter::once(format!("target remote {address}")).chain(stops.then(|| "continue".into())).collect()
            }
        }
    }

    /// The session as a script, for use without ocldbg. We never run it.
    pub fn saved(&self) -> Vec<u8> {
        let mut script = self.script(&format!("python\n{}end", self.extension(false)));
        script.comment("The breakpoints, and the start.");
        for command in self.break_commands().iter().chain(&self.start_commands()) {
            script.command(command, "");
        }
        script.0
    }

    /// Ends a batch session in which there is no stop for the user's commands to look at.
    fn stop_check(&self) -> String {
        let failed = if self.settings.launch.is_some() { LAUNCH_FAILED } else { NEVER_STOPPED };
        format!(
            "if $_thread == 0\n\
               if $_isvoid($_exitcode) && $_isvoid($_exitsignal)\nquit {NEVER_STARTED}\nend\n\
               if !$_isvoid($_exitcode)\nif $_exitcode != 0\nquit {failed}\nend\nend\n\
               quit {NEVER_STOPPED}\n\
             end\n"
        )
    }

    fn command(&self, controls: &Controls, dir: &Path) -> anyhow::Result<Command> {
        let write = |name, bytes: &[u8]| {
            let path = dir.join(name);
            std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display())).map(|()| path)
        };
        // gdb reads a script with two system calls for each byte, so the extension has a file of its own.
        let extension = write("extension.py", self.extension(controls.in_editor).as_bytes())?;
        let mut script = self.script(&extension::run_file(&extension));
        if let Target::Process(process) = &self.target {
            // The arguments are quoted for sh, which gdb is made to use. The process still gets the user's SHELL.
            match std::env::var_os("SHELL") {
                Some(shell) => script.command("set environment SHELL", shell.as_encoded_bytes()),
                None => script.raw("unset environment SHELL"),
            }
            if controls.in_editor {
                let process = process.clone().with(self.debugger.profile.variables());
                let wrapper = write("start.sh", &editor::wrapper(&process, self.settings.launch.is_some()))?;
                script.command("set exec-wrapper /bin/sh", shell_words([wrapper]));
            }
        }

        let mut command = Command::new(&self.debugger.path);
        // gdb passes it on to the program.
        crate::child::inherit_sigpipe(&mut command).env("SHELL", "/bin/sh").arg("-q");
        command.args(controls.batch.then_some("-batch")).args(controls.tui.then_some("-tui"));
        command.args(["-iex", "set auto-load local-gdbinit off", "-x"]).arg(write("setup.gdb", &script.0)?);
        let execute = |command: &mut Command, lines: &[String]| {
            command.args(lines.iter().flat_map(|line| ["-ex", line]));
        };
        execute(&mut command, &self.break_commands());
        if controls.in_editor && self.debugger.has_python && editor::speaks_mi(&controls.debugger_arguments) {
            execute(&mut command, &[extension::OFFER_ENTRY.into()]);
        }
        command.args(&controls.debugger_arguments);
        if !controls.in_editor {
            execute(&mut command, &self.start_commands());
            if controls.batch && !matches!(self.target, Target::Object(..)) {
                command.arg("-x").arg(write("stopped.gdb", self.stop_check().as_bytes())?);
            }
            execute(&mut command, &controls.commands);
        }
        Ok(command)
    }

    pub fn run(&self, controls: &Controls, wait_limit: &WaitLimit) -> anyhow::Result<Outcome> {
        let name = self.debugger.path.display();
        let dir = tempfile::Builder::new().prefix("ocldbg-").tempdir().context("cannot make a temp folder")?;
        let mut command = self.command(controls, dir.path())?;
        let terminal = termios::tcgetattr(std::io::stdin()).ok();
        interrupt::leave_ctrl_c_to_child();
        let status = wait(command.spawn().with_context(|| format!("cannot start {name}"))?, wait_limit);
        if let Some(modes) = terminal {
            restore_terminal(&modes, controls.tui && !status.as_ref().is_ok_and(|status| status.signal().is_none()));
        }
        let status = status?;
        match status.code() {
            Some(0) => Ok(Outcome::Success),
            Some(NEVER_STOPPED) => {
                crate::output::error("the process ended without a stop");
                Ok(Outcome::Failure)
            }
            Some(LAUNCH_FAILED) => bail!("the kernel could not be launched, for the reason above"),
            Some(NEVER_STARTED) if matches!(self.target, Target::Remote(_)) => {
                bail!("no connection was made; is `ocldbg debug --listen` waiting there, and run by the same user?")
            }
            Some(NEVER_STARTED) if matches!(self.target, Target::Core(_)) => bail!("{name} could not read the core"),
            Some(NEVER_STARTED) if matches!(self.target, Target::Attached(_)) => bail!(
                "{name} could not attach. The process must be yours, and where kernel.yama.ptrace_scope is 1, under \
                 `ocldbg run --debuggable`; `ocldbg doctor` looks for other causes"
            ),
            Some(NEVER_STARTED) => bail!("{name} could not start the process; `ocldbg doctor` looks for the cause"),
            // The last command failed, and gdb has said why.
            Some(_) => Ok(Outcome::Failure),
            None => bail!("{name} ended with {status}"),
        }
    }
}

/// Waits for a debugger, and ends it if we are told to end.
pub(super) fn wait(mut child: Child, wait_limit: &WaitLimit) -> anyhow::Result<ExitStatus> {
    while !wait_limit.stop.load(Ordering::Relaxed) {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    _ = rustix::process::kill_process(Pid::from_child(&child), Signal::TERM);
    child.wait()?;
    Err(comgr_capture::Error::Interrupted.into())
}

/// A debugger that crashed, or the process under it, may have left the terminal in any state.
fn restore_terminal(modes: &termios::Termios, leave_full_screen: bool) {
    let stdin = std::io::stdin();
    // From the background, the attempt would stop us.
    if termios::tcgetpgrp(&stdin).is_ok_and(|group| group == rustix::process::getpgrp()) {
        _ = termios::tcsetattr(&stdin, OptionalActions::Drain, modes);
        if leave_full_screen {
            _ = std::io::stdout().write_all(b"\x1b[?1049l\x1b[?25h\n");
        }
    }
}
