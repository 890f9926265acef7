//! Interactive sessions in a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::support::{On, Sandbox, wait_until};

const SPIN: &str = "kernel void spin(volatile global int *flag)
{
    int gid = get_global_id(0);
    flag[1] = 1;
    while (!flag[0]) {}
}
";

struct Terminal {
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    child: Child,
}

impl Terminal {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let keys = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        pty::unlockpt(&keys).unwrap();
        termios::tcsetwinsize(&keys, Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let far = File::from(
            pty::ioctl_tiocgptpeer(&keys, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        let mut command = sandbox.command(On::Intel, "setsid");
        command
            .args(["--ctty", env!("CARGO_BIN_EXE_ocldbg")])
            .args(shlex::split(arguments).unwrap())
            .env("TERM", "xterm");
        let child =
            command.stdin(far.try_clone().unwrap()).stdout(far.try_clone().unwrap()).stderr(far).spawn().unwrap();

        let (screen, mut output) = (Arc::new(Mutex::new(Vec::new())), keys.try_clone().unwrap());
        let shown = screen.clone();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { keys, screen, child }
    }

    /// Waits for `text`, and forgets all up to it.
    #[track_caller]
    fn expect(&mut self, text: &str) -> &mut Self {
        wait_until(|| {
            let mut screen = self.screen.lock().unwrap();
            let at = screen.windows(text.len()).position(|window| window == text.as_bytes());
            at.map(|at| drop(screen.drain(..at + text.len()))).is_some()
        });
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn modes(&self) -> LocalModes {
        termios::tcgetattr(&self.keys).unwrap().local_modes
    }

    fn status(&mut self) -> Option<i32> {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", String::from_utf8_lossy(&self.screen.lock().unwrap()));
            _ = self.child.kill();
        }
    }
}

#[test]
fn ctrl_c_belongs_to_the_debugger() {
    need!(On::Intel, "gdb", "setsid");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("spin.cl", SPIN);
    let mut terminal = Terminal::start(&sandbox, "debug spin.cl --global 1 --arg flag[2]=0");
    terminal.expect("(gdb) ").press("\x03").expect("Quit").expect("(gdb) ");
    terminal.press("next\n").expect("flag").expect("(gdb) ").press("print gid + 41\n").expect("= 41").expect("(gdb) ");
    terminal.press("continue\n").expect("Continuing.");
    // The kernel is running once gdb has handed it the terminal.
    wait_until(|| termios::tcgetpgrp(&terminal.keys).unwrap().as_raw_nonzero().get() as u32 != terminal.child.id());
    terminal.press("\x03").expect("SIGINT").expect("(gdb) ").press("kill\ny\n").expect("(gdb) ").press("quit\n");
    assert_eq!(terminal.status(), Some(0));
    sandbox.assert_no_trace(&["ocldbg-out", "spin.cl"]);
}

#[test]
fn the_terminal_is_restored_when_the_full_screen_debugger_dies() {
    need!(On::Intel, "gdb", "setsid");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let mut terminal = Terminal::start(&sandbox, "debug vecadd.cl --tui");
    let cooked = terminal.modes();
    terminal.expect("\x1b[?1049h").expect("c[gid]").expect("(gdb) ");
    assert_ne!(terminal.modes(), cooked);
    terminal.press("python import os; os.kill(os.getpid(), 9)\n").expect("\x1b[?1049l").expect("ended with signal: 9");
    assert_eq!((terminal.status(), terminal.modes()), (Some(2), cooked));
}
