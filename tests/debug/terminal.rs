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
    fn start(sandbox: &Sandbox, on: On, arguments: &str) -> Self {
        let keys = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        pty::unlockpt(&keys).unwrap();
        termios::tcsetwinsize(&keys, Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let far = File::from(
            pty::ioctl_tiocgptpeer(&keys, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        let mut command = sandbox.command(on, "setsid");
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

    /// Types a command, and gives what is shown up to the next prompt, without its colours.
    #[track_caller]
    fn enter(&mut self, command: &str) -> String {
        self.press(&format!("{command}\n")).up_to_prompt()
    }

    #[track_caller]
    fn up_to_prompt(&mut self) -> String {
        let mut shown = String::new();
        wait_until(|| {
            shown = String::from_utf8_lossy(&self.screen.lock().unwrap()).into();
            shown.contains("(gdb) ")
        });
        self.expect("(gdb) ");
        regex_lite::Regex::new(r"\x1b\[[0-9;?]*[a-z]|\r").unwrap().replace_all(&shown, "").into()
    }

    #[track_caller]
    fn shows(&mut self, command: &str, text: &str) -> &mut Self {
        let shown = self.enter(command);
        assert!(
            shown.contains(text) && !shown.contains("Error") && !shown.contains("arning"),
            "{command}: no {text:?} in\n{shown}"
        );
        self
    }

    /// Waits until gdb has handed the terminal to the process, which is then running.
    fn is_running(&mut self) -> &mut Self {
        wait_until(|| termios::tcgetpgrp(&self.keys).unwrap().as_raw_nonzero().get() as u32 != self.child.id());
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
    let mut terminal = Terminal::start(&sandbox, On::Intel, "debug spin.cl --global 1 --arg flag[2]=0");
    terminal.expect("(gdb) ").press("\x03").expect("Quit").expect("(gdb) ");
    terminal.press("next\n").expect("flag").expect("(gdb) ").press("print gid + 41\n").expect("= 41").expect("(gdb) ");
    terminal.press("continue\n").expect("Continuing.");
    terminal
        .is_running()
        .press("\x03")
        .expect("SIGINT")
        .expect("(gdb) ")
        .press("kill\ny\n")
        .expect("(gdb) ")
        .press("quit\n");
    assert_eq!(terminal.status(), Some(0));
    sandbox.assert_no_trace(&["ocldbg-out", "spin.cl"]);
}

#[test]
fn typed_steps_stay_with_the_work_item_and_a_second_run_stops_again() {
    need!(On::Intel, On::Pocl, "gdb", "setsid");
    for on in [On::Intel, On::Pocl].into_iter().filter(|on| !on.is_pocl_7()) {
        let sandbox = Sandbox::with(&[]);
        sandbox.copy("values/step.cl", "step.cl");
        let mut terminal = Terminal::start(&sandbox, on, "debug step.cl --local 8 -b step.cl:5 --work-item 11");
        terminal.up_to_prompt();
        terminal.enter("set confirm off");
        for step in ["next", "step"] {
            terminal
                .shows(step, "\n6\t    barrier(")
                .shows("", "\n7\t    int v =")
                .shows("ocl where", "global id 11\n");
            terminal.shows(step, "\n8\t    out[g]").shows("p v", " = 12\n").shows("run", "Breakpoint 1, ");
        }
        terminal.shows("p g", " = 11\n").press("quit\n");
        assert_eq!(terminal.status(), Some(0));
    }
}

#[test]
fn ctrl_c_lands_in_the_kernel_that_does_not_end() {
    need!(On::Intel, "gdb", "setsid", "/usr/bin/python3");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("hosts/endless_loop.py", "app.py");
    let mut terminal =
        Terminal::start(&sandbox, On::Intel, "debug -b 'bisect.cl:7 if g == 41' -- /usr/bin/python3 app.py");
    terminal.up_to_prompt();
    terminal.enter("delete 1");
    // The other groups may still be running.
    wait_until(|| {
        terminal.press("continue\n").expect("Continuing.").is_running().press("\x03");
        let shown = terminal.up_to_prompt();
        assert!(shown.contains("is in kernel bisect"), "{shown}");
        shown.contains("work-item 41, launch 1\n")
    });
    terminal.shows("print key[g]", " = 5\n").shows("bt", "<the OpenCL runtime>").press("kill\ny\n").expect("(gdb) ");
    terminal.press("quit\n");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn the_terminal_is_restored_when_the_full_screen_debugger_dies() {
    need!(On::Intel, "gdb", "setsid");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let mut terminal = Terminal::start(&sandbox, On::Intel, "debug vecadd.cl --tui");
    let cooked = terminal.modes();
    terminal.expect("\x1b[?1049h").expect("c[gid]").expect("(gdb) ");
    assert_ne!(terminal.modes(), cooked);
    terminal.press("python import os; os.kill(os.getpid(), 9)\n").expect("\x1b[?1049l").expect("ended with signal: 9");
    assert_eq!((terminal.status(), terminal.modes()), (Some(2), cooked));
}
