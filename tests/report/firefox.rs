//! Each page works in Firefox too, driven through its Marionette port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{On, Sandbox, wait_until};

/// It chooses a free port, and looks up no host.
const PREFERENCES: &str = r#"user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.connectivity-service.enabled", false);
"#;

struct Firefox {
    child: Child,
    socket: BufReader<TcpStream>,
}

impl Firefox {
    fn start(sandbox: &Sandbox) -> Self {
        let profile = sandbox.write("firefox/user.js", PREFERENCES).with_file_name("");
        let mut command = sandbox.command(On::Nothing, "firefox-esr");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(&profile);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let port = || std::fs::read_to_string(profile.join("MarionetteActivePort")).ok()?.trim().parse::<u16>().ok();
        wait_until(|| port().is_some());
        let socket = TcpStream::connect(("127.0.0.1", port().unwrap())).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
        let mut firefox = Self { child, socket: BufReader::new(socket) };
        firefox.receive();
        firefox.call("NewSession", json!({}));
        firefox
    }

    /// A message is its length, a colon, and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).unwrap();
        let length = String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap();
        serde_json::from_reader(self.socket.by_ref().take(length)).unwrap()
    }

    fn send(&mut self, command: &str, parameters: Value) -> std::io::Result<()> {
        let message = json!([0, 1, command, parameters]).to_string();
        write!(self.socket.get_mut(), "{}:{message}", message.len())
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        self.send(&format!("WebDriver:{command}"), parameters).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{command}: {reply}");
        reply[3]["value"].take()
    }

    /// Opens a page, clicks one element, and gives the text of another.
    fn text_after_click(&mut self, page: &std::path::Path, clicked: &str, read: &str) -> Value {
        self.call("Navigate", json!({ "url": format!("file://{}", page.display()) }));
        let found = self.call("FindElement", json!({ "using": "css selector", "value": clicked }));
        self.call("ElementClick", json!({ "id": found.as_object().unwrap().values().next() }));
        self.call(
            "ExecuteScript",
            json!({ "script": "return document.querySelector(arguments[0]).textContent", "args": [read] }),
        )
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        if self.send("Marionette:Quit", json!({})).is_err() || std::thread::panicking() {
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}

#[test]
fn each_page_answers_a_click() {
    need!(On::Intel, "clang-16", "firefox-esr");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    sandbox.copy("format-1/amd", "capture");
    sandbox.run(On::Nothing, "report capture --program blur -o report.html").success();
    sandbox.run(On::Intel, "trace vecadd.cl --arg a=iota --work-item 37 --html trace.html").success();
    sandbox.run(On::Intel, "profile vecadd.cl --html profile.html").success();
    let mut firefox = Firefox::start(&sandbox);
    for (page, clicked, read, expected) in [
        ("report.html", "#source [data-line='15']", "#status a", "blur.cl:15"),
        ("trace.html", "[data-line='6']", ".now", "vecadd.cl:6  c[37] = 37"),
        ("profile.html", "th [data-column='2']", "th [aria-pressed=true]", "Segments"),
    ] {
        assert_eq!(firefox.text_after_click(&sandbox.path(page), clicked, read), expected);
    }
}
