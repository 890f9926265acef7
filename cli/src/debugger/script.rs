//! gdb's command language. Whatever a user's text holds, it stays within the one command that it is written into.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use comgr_capture::{Build, Capture};

use super::process::{Process, shell_words};

#[derive(Default)]
pub struct Script(pub Vec<u8>);

impl Script {
    /// Text of our own.
    pub fn raw(&mut self, text: &str) {
        self.0.extend(text.bytes().chain([b'\n']));
    }

    pub fn comment(&mut self, text: &str) {
        self.raw(&format!("\n# {text}"));
    }

    /// One command. A script's line cannot hold a line end or finish in a backslash, but a command made by `eval` can.
    pub fn command(&mut self, start: &str, rest: impl AsRef<[u8]>) {
        let command = [start.as_bytes(), b" ", rest.as_ref()].concat();
        if !command.contains(&b'\n') && !command.contains(&b'\r') && !command.ends_with(b"\\") {
            return self.0.extend(command.trim_ascii_end().iter().chain(b"\n"));
        }
        self.0.extend(b"eval \"");
        for byte in command {
            match byte {
                b'\n' => self.0.extend(b"\\n"),
                b'\r' => self.0.extend(b"\\r"),
                b'%' => self.0.extend(b"%%"),
                b'"' | b'\\' => self.0.extend([b'\\', byte]),
                _ => self.0.push(byte),
            }
        }
        self.0.extend(b"\"\n");
    }

    pub fn file(&mut self, command: &str, path: &Path) {
        self.command(command, argument(path));
    }

    /// The arguments and the environment.
    pub fn process(&mut self, process: &Process) {
        self.command("set args", shell_words(&process.arguments));
        for (name, value) in &process.variables {
            self.command("set environment", format!("{name}={value}"));
        }
        // gdb adds the last two.
        let added = ["LINES", "COLUMNS"].into_iter().filter(|name| std::env::var_os(name).is_none());
        for name in process.unset.iter().copied().chain(added) {
            self.command("unset environment", name);
        }
    }

    pub fn sources(&mut self, map: &SourceMap) {
        for (from, to) in &map.substitutions {
            self.command("set substitute-path", [argument(from), argument(to)].join(&b' '));
        }
        for dir in &map.directories {
            self.command("directory", argument(dir));
        }
    }
}

/// A path, for the commands that split their arguments as a C program's.
fn argument(path: impl AsRef<OsStr>) -> Vec<u8> {
    let escape = |&byte: &u8| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]);
    [b'"'].into_iter().chain(path.as_ref().as_bytes().iter().flat_map(escape)).chain([b'"']).collect()
}

/// Where gdb is to look for the files that debug information names.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// Of the rules whose first path begins a name, gdb takes the first.
    pub substitutions: Vec<(PathBuf, PathBuf)>,
    pub directories: Vec<PathBuf>,
}

impl SourceMap {
    /// Leads each of `files` to the capture's copy.
    pub fn add_copies<'a>(&mut self, capture: &Capture, build: &Build, files: impl Iterator<Item = &'a PathBuf>) {
        for file in files {
            let copy = capture.sources(build).find(file).and_then(|copy| capture.locate(copy).ok());
            let Some(copy) = copy.and_then(|copy| std::path::absolute(copy).ok()) else { continue };
            // A compiler may split a name anywhere into a folder and the rest, and gdb rewrites the folder alone.
            let pairs = file.ancestors().zip(copy.ancestors());
            for (from, to) in
                pairs.take_while(|(from, to)| from.file_name().is_some() && from.file_name() == to.file_name())
            {
                let rule = (from.to_owned(), to.to_owned());
                if self.substitutions.iter().all(|(known, _)| *known != rule.0) {
                    self.substitutions.push(rule);
                }
            }
            self.directories.extend(copy.parent().map(Into::into).filter(|dir| !self.directories.contains(dir)));
        }
        let all = self.substitutions.clone();
        let follows = |(from, to): &(PathBuf, PathBuf), (outer, outer_to): &(PathBuf, PathBuf)| {
            from != outer && from.strip_prefix(outer).is_ok_and(|rest| outer_to.join(rest) == *to)
        };
        self.substitutions.retain(|rule| !all.iter().any(|outer| follows(rule, outer)));
        self.substitutions.sort_by_key(|(from, _)| std::cmp::Reverse(from.components().count()));
    }
}

/// A place to break at, in gdb's words.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location(String);

impl Location {
    /// `None` for a file name that gdb has no way to quote.
    pub fn line(file: &Path, line: u64) -> Option<Self> {
        let name = file.to_str().filter(|name| !name.contains(char::is_control))?;
        if name.chars().all(|c| c.is_alphanumeric() || "._/-".contains(c)) && !name.starts_with('-') {
            return Some(Self(format!("{name}:{line}")));
        }
        // gdb has no escapes here. It takes a quote inside a pair of the same kind, but not inside the other.
        let quote = if name.contains('\'') { '\'' } else { '"' };
        let both = name.contains('\'') && name.contains('"');
        (!both && !name.contains('\\')).then(|| Self(format!("{quote}{name}{quote}:{line}")))
    }

    /// Where a kernel's body begins. The folder is left out, as the kernel may be built from a copy.
    pub fn first_line(kernel: &dwarf_check::Kernel) -> Option<Self> {
        let place = kernel.first_line.as_ref()?;
        let by_name = kernel.name.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| Self(kernel.name.clone()));
        Self::line(place.file.file_name()?.as_ref(), place.line).or(by_name)
    }

    /// The same condition, at the place that `resolve` gives for this one's.
    pub fn moved(&self, resolve: impl FnOnce(Self) -> Self) -> Self {
        let (place, condition) = split_condition(&self.0);
        Self(resolve(Self(place.into())).0 + condition)
    }

    /// A bare name matches only the function of that very name, and no method in the runtime's C++ or in ocldbg.
    pub fn exact(&self) -> Self {
        let bare = self.0.chars().all(|c| c.is_alphanumeric() || c == '_') && !self.0.starts_with(char::is_numeric);
        Self(if bare { format!("-qualified {}", self.0) } else { self.0.clone() })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A place, and what follows it from ` if ` on. A file's name may have that word in it, but then its line follows.
fn split_condition(text: &str) -> (&str, &str) {
    let is_place = |place: &str| {
        let line = place.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u64>().is_ok());
        line || !place.contains(' ') && !text.rsplit_once(':').is_some_and(|(file, _)| file.ends_with(".cl"))
    };
    let start = text.match_indices(" if ").map(|(at, _)| at).find(|&at| is_place(&text[..at]));
    text.split_at(start.unwrap_or(text.len()))
}

impl std::str::FromStr for Location {
    type Err = &'static str;

    /// `FILE:LINE` is quoted as needed. Anything else is gdb's own syntax, and goes to it as it is.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().is_empty() || text.contains(char::is_control) {
            return Err("expected FILE:LINE or a function, on one line");
        }
        let (text, condition) = split_condition(text);
        let place = text.rsplit_once(':').and_then(|(file, line)| Some((Path::new(file), line.parse().ok()?)));
        let Some((file, line)) = place.filter(|_| !text.starts_with(['"', '\''])) else {
            return Ok(Self(format!("{text}{condition}")));
        };
        // gdb matches the end of a name, and a copy's path ends as the original's does.
        let mut end: Vec<_> = file.components().rev().take_while(|part| matches!(part, Component::Normal(_))).collect();
        end.reverse();
        let place = Self::line(&PathBuf::from_iter(end), line);
        Ok(Self(place.ok_or("gdb cannot quote this file's name; name a function instead")?.0 + condition))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_stays_inside_its_command() {
        let mut script = Script::default();
        script.file("file", "/a\nshell rm \"100%\"".as_ref());
        assert_eq!(
            String::from_utf8(script.0).unwrap(),
            r#"eval "file \"/a\nshell rm \\\"100%%\\\"\"""#.to_owned() + "\n"
        );
    }

    #[test]
    fn a_file_is_named_by_the_end_of_its_path() {
        for (typed, location) in [
            ("./k.cl:3", "k.cl:3"),
            ("../src/k.cl:3", "src/k.cl:3"),
            ("/src/my k.cl:3", "\"src/my k.cl\":3"),
            ("k.cl:3 if n > 1", "k.cl:3 if n > 1"),
            ("../my k.cl:3 if n ? 1:0", "\"my k.cl\":3 if n ? 1:0"),
            ("helper if n ? 1:0", "helper if n ? 1:0"),
            ("what if so.cl:3", "\"what if so.cl\":3"),
            ("helper", "helper"),
        ] {
            assert_eq!(typed.parse::<Location>().unwrap().as_str(), location);
        }
    }
}
