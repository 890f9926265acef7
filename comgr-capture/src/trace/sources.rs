//! The text of a traced program, under the names of the user's own files.

use std::collections::BTreeMap;
use std::path::Path;

use kernel_listing::c;
use kernel_trace::Table;

use crate::job::Program;
use crate::launch::file::Launch;

/// Beyond this, a `#line` directive is taken to mean no real line.
const MAX_LINES: usize = 1 << 22;

/// The lines of each file, as they were compiled.
#[derive(Clone, Debug, Default)]
pub struct Sources(BTreeMap<String, Vec<String>>);

impl Sources {
    /// Gives the table's files the user's names, relative to the working directory where they are under it. No file is
    /// read: a `#line` directive may name any.
    pub(super) fn naming(table: &mut Table, launch: &Launch, program: &Program) -> Self {
        let cwd = std::env::current_dir().unwrap_or_default();
        let root = program.tree.as_ref().map(|tree| tree.root());
        let rename = |name: &str| {
            let in_tree = root.as_ref().and_then(|root| Path::new(name).strip_prefix(root).ok());
            let own = in_tree.map_or_else(|| launch.own_name(name.as_ref()), |rest| Path::new("/").join(rest));
            own.strip_prefix(&cwd)
                .unwrap_or(&own)
                .components()
                .collect::<std::path::PathBuf>()
                .to_string_lossy()
                .into_owned()
        };
        table.rename_files(rename);

        let mut files = BTreeMap::<_, Vec<String>>::new();
        for file in &program.files {
            let (mut name, mut number) = (rename(&file.name.to_string_lossy()), 1);
            let mut marks =
                c::directives(&file.text).filter_map(|line| Some((line.lines.end, line.line_mark()?))).peekable();
            for (index, line) in kernel_listing::Text::new(file.text.clone()).lines() {
                if let Some((_, (first, other))) = marks.next_if(|(start, _)| *start == index) {
                    (name, number) = (other.map_or(name, |other| rename(&other)), first);
                }
                if (1..MAX_LINES).contains(&number) && table.files().contains(&name) {
                    let lines = files.entry(name.clone()).or_default();
                    lines.resize(lines.len().max(number), String::new());
                    lines[number - 1] = line.into();
                }
                number = number.saturating_add(1);
            }
        }
        Self(files)
    }

    /// One line, counted from 1.
    pub fn line(&self, file: &str, number: usize) -> Option<&str> {
        self.0.get(file)?.get(number.checked_sub(1)?).map(String::as_str)
    }

    /// Each file's name and lines.
    pub fn files(&self) -> &BTreeMap<String, Vec<String>> {
        &self.0
    }
}
