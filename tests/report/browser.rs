//! Headless Chromium, driven through its DevTools pipe with real mouse and key events.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{On, Sandbox, wait_until};

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,800",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    loads: usize,
    events: Vec<Value>,
}

impl Browser {
    /// Opens `page`, at `fragment`.
    pub fn open(sandbox: &Sandbox, page: &Path, fragment: &str) -> Self {
        // Chromium reads descriptor 3 and writes descriptor 4.
        let mut command = sandbox.command(On::Nothing, "sh");
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]).args(FLAGS);
        command.arg(format!("--user-data-dir={}", sandbox.home().join("chromium").display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });

        let mut browser = Self { child, messages, session: None, calls: 0, loads: 1, events: Vec::new() };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({ "url": format!("file://{}#{fragment}", page.display()) }));
        browser.wait_for("location.protocol === 'file:' && document.readyState === 'complete'");
        browser
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes())
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(Duration::from_secs(120)).expect("Chromium does not answer");
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        wait_until(|| self.eval(condition) == true);
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!("[...document.querySelectorAll({selector:?})].map(node => node.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Whether the first element that matches is on the screen, and not covered or scrolled away.
    pub fn sees(&mut self, selector: &str) -> bool {
        let script = format!(
            "(async () => {{
                await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
                const node = document.querySelector({selector:?}), box = node.getClientRects()[0];
                return node.contains(document.elementFromPoint(box.left + Math.min(20, box.width / 2), box.top + box.height / 2));
            }})()"
        );
        self.eval(&script) == true
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let node = format!("document.querySelector({selector:?})");
        self.eval(&format!("{node}.scrollIntoView({{ block: 'nearest', inline: 'start' }})"));
        assert!(self.sees(selector), "{selector} cannot be clicked");
        let at = self.eval(&format!(
            "(box => [box.left + Math.min(20, box.width / 2), box.top + box.height / 2])({node}.getClientRects()[0])"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Drags the mouse over the start of the first element that matches.
    pub fn drag(&mut self, selector: &str) {
        let at = self.eval(&format!(
            "(box => [box.left, box.top + 8])(document.querySelector({selector:?}).getBoundingClientRect())"
        ));
        for (kind, offset) in [("mousePressed", 50.0), ("mouseMoved", 200.0), ("mouseReleased", 200.0)] {
            let x = at[0].as_f64().unwrap() + offset;
            self.call(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": x, "y": at[1], "button": "left", "clickCount": 1 }),
            );
        }
    }

    pub fn reload(&mut self) {
        self.eval("window.isOld = true");
        self.call("Page.reload", json!({}));
        self.wait_for("!window.isOld && document.readyState === 'complete'");
        self.loads += 1;
    }

    /// Goes back, and waits until the page has followed.
    pub fn back(&mut self) {
        self.eval("history.back(); new Promise(done => addEventListener('hashchange', () => setTimeout(done)))");
    }

    /// Whether all of the first element that matches is on the screen.
    pub fn sees_whole(&mut self, selector: &str) -> bool {
        let corners = format!(
            "(node => [...node.getClientRects()].every(box => [[box.left + 1, box.top + 2], [box.right - 1, box.bottom - 2]]
                .every(([x, y]) => node.contains(document.elementFromPoint(Math.min(x + 4, box.right - 5), y)))))(document.querySelector({selector:?}))"
        );
        self.sees(selector) && self.eval(&corners) == true
    }

    /// A narrow window is a phone's.
    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500 });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Presses each key: a character, or a name such as `ArrowDown`.
    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            let text = if key.len() == 1 { key } else { "" };
            self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
            self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
        }
    }

    /// The page has thrown nothing, logged nothing, and asked for nothing but itself.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.eval("0");
        let of = |method: &'static str| self.events.iter().filter(move |event| event["method"] == method);
        let complaints: Vec<_> = of("Runtime.exceptionThrown").chain(of("Log.entryAdded")).collect();
        assert!(complaints.is_empty(), "{complaints:#?}");
        assert_eq!(of("Network.requestWillBeSent").count(), self.loads);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        if self.send("Browser.close", json!({})).is_err() || std::thread::panicking() {
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}
