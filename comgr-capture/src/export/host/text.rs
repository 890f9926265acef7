//! A host that is being written.

use crate::files::names;
use crate::source::wrapper::c_string;

/// Users' text stands in the host only as this.
pub fn literal(text: &str) -> String {
    c_string(text.as_bytes())
}

#[derive(Default)]
pub struct Host {
    functions: Vec<String>,
    /// Of the function `run`.
    body: String,
    data: Vec<(String, Vec<u8>)>,
}

impl Host {
    /// Adds a function, unless it is there.
    pub fn uses(&mut self, function: &str) {
        if self.functions.iter().all(|known| known != function) {
            self.functions.push(function.into());
        }
    }

    pub fn line(&mut self, line: &str) {
        self.body += &format!("    {line}\n");
    }

    /// Adds a data file, and gives the expression that reads it.
    pub fn data(&mut self, stem: &str, ending: &str, bytes: Vec<u8>) -> String {
        let is_free = |name: &String| self.data.iter().all(|it| it.0 != *name);
        let name = names::numbered(&names::safe(stem), ending).find(is_free).expect("numbers do not run out");
        let read = format!("read_file({}, {})", literal(&name), bytes.len());
        self.data.push((name, bytes));
        read
    }

    /// Gives each file with its name.
    pub fn finish(mut self, device: &str, main: &str) -> Vec<(String, Vec<u8>)> {
        let (functions, body, device) = (self.functions.join("\n"), self.body, literal(device));
        let run = format!("static int run(const char *device_name)\n{{\n{body}}}\n");
        let text = format!("{functions}\n{run}\nstatic const char *const default_device = {device};\n\n{main}");
        self.data.push(("host.c".into(), text.into()));
        self.data
    }
}
