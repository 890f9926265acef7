//! `--vscode`, driven as VS Code's C/C++ extension drives it: through gdb's machine interface.

use std::io::{BufRead, BufReader, Split, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use super::script;
use crate::support::{On, Sandbox};

struct Editor {
    child: Child,
    output: Split<BufReader<ChildStdout>>,
    log: String,
    /// The numbers of the breakpoints that it has set.
    own: Vec<String>,
    has_entered: bool,
}

fn field(record: &str, name: &str) -> String {
    let rest = record.split_once(&format!("{name}=\"")).map_or("", |(_, rest)| rest);
    rest.split('"').next().unwrap().into()
}

impl Editor {
    /// Sets the session up as `DebuggedProcess.cs` of MIEngine does, with these breakpoints.
    fn start(sandbox: &Sandbox, on: On, flags: &str, breakpoints: &[&str]) -> Self {
        sandbox.run(on, &format!("debug --vscode {flags}")).success();
        let launch = sandbox.json(".vscode/launch.json");
        let configuration = launch["configurations"].as_array().unwrap().last().unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut command = sandbox.command(on, text(&configuration["miDebuggerPath"]));
        let mut child = command.arg("--interpreter=mi").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
        let mut editor = Self { child, output, log: String::new(), own: Vec::new(), has_entered: false };

        // `QuoteArgument` of its `LaunchOptions.cs`.
        let quote =
            |word: String| match word.is_empty() || !word.starts_with('"') && word.contains([' ', '\t', '(', ')']) {
                true => format!("\"{word}\""),
                false => word,
            };
        let arguments: Vec<_> = configuration["args"].as_array().unwrap().iter().map(text).map(quote).collect();
        editor.ask("-gdb-set mi-async on");
        configuration["setupCommands"].as_array().unwrap().iter().for_each(|step| _ = editor.ask(&text(&step["text"])));
        editor.ask("-interpreter-exec console \"set pagination off\"");
        editor.ask("-gdb-set auto-solib-add on");
        editor.ask(&format!("-environment-cd {}", text(&configuration["cwd"])));
        editor.ask(&format!("-file-exec-and-symbols {}", text(&configuration["program"])));
        if !arguments.is_empty() {
            editor.ask(&format!("-exec-arguments {}", arguments.join(" ")));
        }
        for breakpoint in breakpoints {
            let number = field(&editor.ask(&format!("-break-insert -f {breakpoint}")), "number");
            editor.own.push(number);
        }
        editor
    }

    fn until(&mut self, start: &str) -> String {
        loop {
            let line = self.output.next().unwrap_or_else(|| panic!("no {start}\n{}", self.log)).unwrap();
            // While it starts, gdb escapes only some bytes of a character, and gdb 18 has emoji in its messages.
            let line = String::from_utf8_lossy(&line).into_owned();
            self.log += &format!("{line}\n");
            let is_lost = line.starts_with("=breakpoint-deleted") && self.own.contains(&field(&line, "id"));
            assert!(!is_lost, "the editor's breakpoint was deleted\n{}", self.log);
            assert!(!line.contains("Python Exception"), "{}", self.log);
            if line.starts_with(start) {
                return line;
            }
        }
    }

    fn ask(&mut self, command: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        let answer = self.until("^");
        assert!(!answer.starts_with("^error"), "{command}\n{}", self.log);
        answer
    }

    /// The next stop that its user sees. It takes the first breakpoint that is not its own for the entry point.
    fn resume(&mut self, command: &str) -> String {
        self.ask(command);
        let stop = self.until("*stopped");
        let is_unknown = field(&stop, "reason") == "breakpoint-hit" && !self.own.contains(&field(&stop, "bkptno"));
        match !std::mem::replace(&mut self.has_entered, true) && is_unknown {
            true => self.resume("-exec-continue"),
            false => stop,
        }
    }

    #[track_caller]
    fn stops(&mut self, command: &str, line: &str) {
        let stop = self.resume(command);
        assert_eq!([field(&stop, "reason"), field(&stop, ",line")], ["breakpoint-hit", line], "{}", self.log);
    }

    fn watch(&mut self, expression: &str) -> String {
        field(&self.ask(&format!("-var-create - * \"{expression}\"")), "value")
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.output.by_ref().for_each(drop);
        _ = self.child.wait();
    }
}

#[test]
fn an_editors_breakpoints_and_watches_are_right_and_outlast_a_second_run() {
    need!(On::Intel, On::Pocl, "gdb");
    for on in [On::Intel, On::Pocl].into_iter().filter(|on| !on.is_pocl_7()) {
        let sandbox = Sandbox::with(&[]);
        sandbox.copy("values/conditional-barrier.cl", "k.cl");
        let own = format!("-c \"s > 0 && g > 0\" {}:12", sandbox.path("k.cl").display());
        let mut editor = Editor::start(&sandbox, on, "k.cl --local 8 --work-item 27 -b k.cl:4", &[&own]);
        for _ in 0..2 {
            editor.stops("-exec-run", "4");
            assert!(editor.watch("s").ends_with(" (declared on this line)"), "{}", editor.log);
            editor.stops("-exec-continue", "12");
            let watches = ["s", "s + l", "g == 27 && l == 3", "get_group_id(0)"].map(|watch| editor.watch(watch));
            assert_eq!(watches, ["84", "87", "1", "3"], "{}", editor.log);
            assert!(editor.ask("-stack-list-locals 1").contains("{name=\"g\",value=\"27\"}"), "{}", editor.log);
            assert_eq!(field(&editor.resume("-exec-continue"), "reason"), "exited-normally");
        }
    }
}

#[test]
fn arguments_stay_text_although_the_editor_escapes_nothing() {
    need!("gdb");
    let sandbox = Sandbox::with(&[]);
    script(&sandbox, "app", r#"printf '[%s]' "$@" >arguments"#);
    let words = ["a b", "", "$(touch x)`touch x`", "it's \"so\"\\", "> x", "*", "f(1)"];
    let flags = format!("-- ./app {}", shlex::try_join(words).unwrap());
    let stop = Editor::start(&sandbox, On::Nothing, &flags, &[]).resume("-exec-run");
    assert_eq!(field(&stop, "reason"), "exited-normally");
    assert_eq!(sandbox.read("arguments"), format!("[{}]", words.join("][")));
    assert!(!sandbox.path("x").exists());
}
