//! `--vscode`. The configuration is run as an editor would run it, through gdb's Debug Adapter Protocol mode.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Finish, On, Sandbox, asset};

struct Adapter {
    child: Child,
    output: BufReader<ChildStdout>,
    sent: u32,
    logged: Vec<String>,
}

impl Adapter {
    fn send(&mut self, command: &str, arguments: Value) {
        self.sent += 1;
        let body =
            json!({ "seq": self.sent, "type": "request", "command": command, "arguments": arguments }).to_string();
        write!(self.child.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    /// The body of the next message in which `key` is `value`.
    fn expect(&mut self, key: &str, value: &str) -> Value {
        loop {
            let mut header = String::new();
            while !header.ends_with("\r\n\r\n") {
                assert_ne!(self.output.read_line(&mut header).unwrap(), 0, "the adapter ended before {value}");
            }
            let length = header.strip_prefix("Content-Length: ").unwrap_or_else(|| panic!("stray output: {header}"));
            let mut body = vec![0; length.trim().parse().unwrap()];
            self.output.read_exact(&mut body).unwrap();
            let message: Value = serde_json::from_slice(&body).unwrap();
            assert!(message["success"] != false && message["event"] != "exited", "{message}");
            let output = message["body"]["output"].as_str().filter(|text| text.starts_with("logged"));
            self.logged.extend(output.map(|text| text.trim().into()));
            if message[key] == value {
                return message["body"].clone();
            }
        }
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.send(command, arguments);
        self.expect("command", command)
    }
}

/// Debian 13's gdb has the protocol, and Intel's runtime works in its root too.
fn in_debian_13(sandbox: &Sandbox, program: &str) -> std::process::Command {
    let mut command = sandbox.command(On::Amd, program);
    command.env("OCL_ICD_VENDORS", asset("intel/vendors"));
    command
}

#[test]
fn the_configurations_of_a_kernel_and_of_a_program_stop_at_the_editors_breakpoint() {
    need!(On::Amd, On::Intel, "cc");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.compile_host("build", &["-lOpenCL"]);
    sandbox.write(".vscode/launch.json", r#"{"configurations": [{"name": "mine"}]}"#);
    for form in ["vecadd.cl --local 8 --arg a=iota", "vecadd.cl --arg a=iota", "-- ./build run vecadd.cl"] {
        let mut configure = in_debian_13(&sandbox, env!("CARGO_BIN_EXE_ocldbg"));
        configure.args(["debug", "--vscode", "--work-item", "37"]).args(form.split(' ')).finish().success();
    }
    let configurations = sandbox.json(".vscode/launch.json")["configurations"].as_array().unwrap().clone();
    let names: Vec<_> = configurations.iter().map(|configuration| &configuration["name"]).collect();
    assert_eq!(names, ["mine", "ocldbg: vecadd", "ocldbg: build"]);

    for configuration in &configurations[1..] {
        let mut command = in_debian_13(&sandbox, configuration["miDebuggerPath"].as_str().unwrap());
        let mut child = command.arg("--interpreter=dap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut adapter =
            Adapter { output: BufReader::new(child.stdout.take().unwrap()), child, sent: 0, logged: Vec::new() };
        adapter.ask("initialize", json!({ "adapterID": "gdb" }));
        let source = json!({ "path": sandbox.path("vecadd.cl") });
        let log_point = json!({ "line": 5, "logMessage": "logged {get_global_id(0)}" });
        adapter.ask("setBreakpoints", json!({ "source": source, "breakpoints": [log_point, { "line": 6 }] }));
        // gdb clears the environment if it is given one.
        let mut launch = configuration.clone();
        launch["env"] = json!({ "OCL_ICD_VENDORS": asset("intel/vendors"), "TMPDIR": sandbox.temp() });
        adapter.send("launch", launch);
        adapter.send("configurationDone", json!({}));
        let thread = adapter.expect("event", "stopped")["threadId"].clone();
        let frame = adapter.ask("stackTrace", json!({ "threadId": thread, "levels": 1 }))["stackFrames"][0].clone();
        assert_eq!((&frame["source"]["path"], &frame["line"]), (&source["path"], &json!(6)));
        let value =
            adapter.ask("evaluate", json!({ "expression": "a[gid]", "frameId": frame["id"], "context": "watch" }));
        assert_eq!(value["result"], "37");
        assert_eq!(adapter.logged, ["logged 37"]);
        adapter.send("disconnect", json!({ "terminateDebuggee": true }));
        adapter.child.wait().unwrap();
    }
}

#[test]
fn a_file_with_comments_is_left_alone() {
    need!("gdb");
    let sandbox = Sandbox::with(&[]);
    let text = "{ // mine\n\"configurations\": [] }";
    sandbox.write(".vscode/launch.json", text);
    let printed = sandbox.run(On::Nothing, "debug --vscode -- true 'an argument'").success().says("left alone").json();
    assert_eq!(printed["args"], json!(["an argument"]));
    assert_eq!(sandbox.read(".vscode/launch.json"), text);
}
