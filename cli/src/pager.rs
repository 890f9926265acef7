//! Long results on a terminal go through a pager, as git's do.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::SIGINT;

use crate::output;

#[derive(clap::Args)]
pub struct Pager {
    /// Print straight to the terminal, and not through $PAGER or less
    #[arg(long)]
    no_pager: bool,
}

impl Pager {
    pub fn print(&self, text: &str) -> io::Result<()> {
        let Some(mut pager) = self.command().and_then(|mut command| command.spawn().ok()) else {
            return output::print(text);
        };
        // Ctrl-C is the pager's. If it ended us, the pager and the shell would both read the terminal.
        signal_hook::flag::register(SIGINT, Arc::new(AtomicBool::new(false)))?;
        if let Some(mut input) = pager.stdin.take() {
            // The user may quit before the end.
            _ = input.write_all(output::for_stdout(text).as_bytes());
        }
        pager.wait().map(drop)
    }

    fn command(&self) -> Option<Command> {
        let is_dumb = std::env::var_os("TERM").is_none_or(|terminal| terminal == "dumb");
        if self.no_pager || is_dumb || !io::stdout().is_terminal() {
            return None;
        }
        let words = shlex::split(&std::env::var("PAGER").unwrap_or("less".into()))?;
        let mut command = Command::new(words.first()?);
        if std::env::var_os("LESS").is_none() {
            // Quit if it fits on the screen, pass colour through, and leave the text there afterwards.
            command.env("LESS", "FRX");
        }
        command.args(&words[1..]).stdin(Stdio::piped());
        Some(command)
    }
}
