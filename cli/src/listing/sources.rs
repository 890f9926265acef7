//! The user's source files: those that the capture has a copy of.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use comgr_capture::{Build, Capture};
use kernel_listing::{Place, Text};

use crate::output;

pub struct Sources<'a> {
    capture: &'a Capture,
    build: &'a Build,
    /// The shortest end of each file's path that no other file has.
    names: Vec<String>,
    texts: Vec<OnceCell<Rc<Text>>>,
    found: RefCell<HashMap<PathBuf, Option<usize>>>,
}

impl<'a> Sources<'a> {
    pub fn new(capture: &'a Capture, build: &'a Build) -> Self {
        let mut uses = HashMap::new();
        for end in build.sources.iter().flat_map(|path| ends(path.as_str())) {
            *uses.entry(end).or_insert(0) += 1;
        }
        let paths = build.sources.iter().map(|path| path.as_str());
        let names = paths.map(|path| ends(path).find(|end| uses[end] == 1).unwrap_or(path).to_owned()).collect();
        Self { capture, build, names, texts: vec![OnceCell::new(); build.sources.len()], found: RefCell::default() }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The file that debug information calls `path`, if it is the user's.
    pub fn find(&self, path: &Path) -> Option<usize> {
        if let Some(&file) = self.found.borrow().get(path) {
            return file;
        }
        let copy = self.capture.sources(self.build).find(path);
        let file = self.build.sources.iter().position(|source| Some(source) == copy);
        self.found.borrow_mut().insert(path.to_owned(), file);
        file
    }

    /// The files that a user may mean by `name`: a short name as we print it, any end of a path, or a whole one.
    pub fn named(&self, name: &str) -> Vec<usize> {
        let path = Path::new(name.trim_start_matches("./"));
        let files = 0..self.names.len();
        let mut fitting: Vec<_> = files.filter(|&file| self.build.sources[file].as_path().ends_with(path)).collect();
        if fitting.is_empty() {
            fitting.extend(std::path::absolute(path).ok().and_then(|path| self.find(&path)));
        }
        fitting
    }

    /// A copy that cannot be read is reported once, and counts as empty.
    pub fn text(&self, file: usize) -> &Rc<Text> {
        self.texts[file].get_or_init(|| {
            let bytes = self.capture.read(&self.build.sources[file]);
            let bytes = bytes.inspect_err(|error| output::warning(super::view::describe(error)));
            Rc::new(Text::new(bytes.unwrap_or_default()))
        })
    }

    pub fn line(&self, place: Place) -> &str {
        self.text(place.file).get(place.line as usize - 1).unwrap_or_default()
    }

    /// `blur.cl:14`
    pub fn label(&self, place: Place) -> String {
        format!("{}:{}", self.names[place.file], place.line)
    }
}

/// `c`, `b/c` and `a/b/c`.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path])
}
