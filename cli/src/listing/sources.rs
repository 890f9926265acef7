//! The user's source files: those that the capture has a copy of and, for a program that came as a binary, all that it names.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use comgr_capture::{Build, Capture, Status};
use dwarf_check::inspect::is_toolchain_file;
use kernel_listing::{Place, Text};
use serde_json::{Value, json};

use crate::output;

pub struct Sources<'a> {
    capture: &'a Capture,
    build: &'a Build,
    files: OnceCell<Files>,
    found: RefCell<HashMap<PathBuf, Option<usize>>>,
}

/// The copies, then the files that are known only by name.
struct Files {
    paths: Vec<String>,
    /// The shortest end of each file's path that no other file has.
    names: Vec<String>,
    texts: Vec<OnceCell<Rc<Text>>>,
}

impl<'a> Sources<'a> {
    pub fn new(capture: &'a Capture, build: &'a Build) -> Self {
        Self { capture, build, files: OnceCell::new(), found: RefCell::default() }
    }

    fn files(&self) -> &Files {
        self.files.get_or_init(|| {
            let mut paths: Vec<_> = self.build.sources.iter().map(ToString::to_string).collect();
            if self.build.status == Status::NotRebuilt {
                let objects =
                    self.capture.check(self.build).ok().flatten().into_iter().flat_map(|report| report.objects);
                let (mut homes, mut named) = (Vec::new(), Vec::new());
                for object in objects {
                    homes.extend(object.kernels.into_iter().filter_map(|kernel| Some(kernel.first_line?.file)));
                    named.extend(object.files.into_iter().filter(|file| !is_toolchain_file(file)));
                }
                let (copies, mut seen) = (self.capture.sources(self.build), HashSet::new());
                let absent =
                    homes.iter().chain(&named).filter(|&file| seen.insert(file) && copies.find(file).is_none());
                paths.extend(absent.map(|file| file.to_string_lossy().into_owned()));
            }
            let mut uses = HashMap::new();
            for end in paths.iter().flat_map(|path| ends(path)) {
                *uses.entry(end).or_insert(0) += 1;
            }
            let names =
                paths.iter().map(|path| ends(path).find(|end| uses[end] == 1).unwrap_or(path).to_owned()).collect();
            Files { names, texts: vec![OnceCell::new(); paths.len()], paths }
        })
    }

    pub fn names(&self) -> &[String] {
        &self.files().names
    }

    /// Whether the capture has the file's text.
    pub fn has_text(&self, file: usize) -> bool {
        file < self.build.sources.len()
    }

    /// The file that debug information calls `path`, if it is the user's.
    pub fn find(&self, path: &Path) -> Option<usize> {
        if let Some(&file) = self.found.borrow().get(path) {
            return file;
        }
        let copy = self.capture.sources(self.build).find(path);
        let file = self.build.sources.iter().position(|source| Some(source) == copy);
        let file = file.or_else(|| self.files().paths.iter().position(|absent| Path::new(absent) == path));
        self.found.borrow_mut().insert(path.to_owned(), file);
        file
    }

    /// The files that a user may mean by `name`: a short name as we print it, any end of a path, or a whole one.
    pub fn named(&self, name: &str) -> Vec<usize> {
        let path = Path::new(name.trim_start_matches("./"));
        let files = 0..self.names().len();
        let mut fitting: Vec<_> = files.filter(|&file| Path::new(&self.files().paths[file]).ends_with(path)).collect();
        if fitting.is_empty() {
            fitting.extend(std::path::absolute(path).ok().and_then(|path| self.find(&path)));
        }
        fitting
    }

    /// A copy that cannot be read is reported once, and counts as empty.
    pub fn text(&self, file: usize) -> &Rc<Text> {
        self.files().texts[file].get_or_init(|| {
            let bytes = self.build.sources.get(file).map_or(Ok(Vec::new()), |copy| self.capture.read(copy));
            let bytes = bytes.inspect_err(|error| output::warning(crate::advice::describe(error)));
            Rc::new(Text::new(bytes.unwrap_or_default()))
        })
    }

    pub fn line(&self, place: Place) -> &str {
        self.text(place.file).get(place.line as usize - 1).unwrap_or_default()
    }

    /// `blur.cl:14`
    pub fn label(&self, place: Place) -> String {
        format!("{}:{}", self.names()[place.file], place.line)
    }

    pub fn json(&self, place: Option<Place>) -> Value {
        place.map_or(Value::Null, |place| json!({ "file": self.names()[place.file], "line": place.line }))
    }
}

/// `c`, `b/c` and `a/b/c`.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path])
}
