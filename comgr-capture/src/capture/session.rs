//! The capture's `debug` folder, which takes launches and scripts after the capture is in its place.

use std::path::{Path, PathBuf};

use super::Capture;
use super::checksums::{self, Entry};
use super::ownership::{Inputs, Ownership};
use super::paths::{LAUNCH_DATA, LAUNCH_FILE, SCRIPT, SCRIPT_DATA, SESSION};
use crate::error::{Error, IoContext, Result};
use crate::files::folder::children;
use crate::files::folder::{self, RelPath};
use crate::files::names;

/// In a script's folder: where runtimes keep their caches when the user runs the script.
const CACHE: &str = "cache";

/// The place of a file in `debug`, and of the folder with its data.
pub(crate) struct Room {
    pub file: RelPath,
    pub data: RelPath,
}

impl Room {
    pub fn for_launch(dir: &Path, kernel: &str, inputs: &Inputs) -> Result<Self> {
        Self::make(dir, &names::safe(kernel), [LAUNCH_FILE, LAUNCH_DATA], inputs)
    }

    /// Clears the first place whose files [may go](super::ownership).
    fn make(dir: &Path, stem: &str, ends: [&str; 2], inputs: &Inputs) -> Result<Self> {
        let session = RelPath::confine(SESSION);
        let home = folder::walk(dir, &session)?;
        std::fs::create_dir_all(&home).context("create", &home)?;
        let mut folder = Ownership::of(dir, inputs.inside(dir));
        let clear = |stem: String| {
            let [file, data] = ends.map(|end| session.join(format!("{stem}{end}")));
            let going =
                folder.removable([&file, &data].into_iter().flat_map(|it| folder.written(it)).collect::<Vec<_>>());
            let is_cache =
                |path: &RelPath| ends[1] == SCRIPT_DATA && path.as_path().starts_with(data.join(CACHE).as_path());
            let mut there = folder.present(&file).into_iter().chain(folder.present(&data));
            there.all(|path| going.contains(&path) || is_cache(&path)).then(|| folder.remove(&going))?;
            Some(Self { file, data })
        };
        Ok(names::numbered(stem, "").find_map(clear).expect("numbers do not run out"))
    }

    /// Enters what has been written there in the checksums.
    pub fn enter(&self, dir: &Path) -> Result<()> {
        let mut files = Ownership::of(dir, Default::default()).present(&self.data);
        files.retain(|path| !path.as_path().starts_with(self.data.join(CACHE).as_path()));
        let entries = files.into_iter().chain([self.file.clone()]).map(|path| Entry::of_file(dir, path));
        checksums::append(dir, &entries.collect::<Result<Vec<_>>>()?)
    }
}

impl Capture {
    /// Saves a debugger's script in the `debug` folder, as `session.gdb` unless that has to stay. Gives its path.
    ///
    /// `script` makes the text, and gets the absolute path of a folder for the files that it needs.
    pub fn save_session<E: From<Error>>(
        &self,
        inputs: &Inputs,
        script: impl FnOnce(&Path) -> Result<Vec<u8>, E>,
    ) -> Result<PathBuf, E> {
        let room = Room::make(self.dir(), "session", [SCRIPT, SCRIPT_DATA], inputs)?;
        let data = folder::walk(self.dir(), &room.data)?;
        let data = std::fs::create_dir_all(&data).and_then(|()| std::path::absolute(&data)).context("create", &data)?;
        let path = folder::write(self.dir(), &room.file, &script(&data)?)?;
        // It goes only if it is empty.
        _ = std::fs::remove_dir(data);
        room.enter(self.dir())?;
        Ok(path)
    }

    /// The launch files in the `debug` folder, the latest first.
    pub fn session_launches(&self) -> Vec<PathBuf> {
        let paths = children(&self.dir().join(SESSION));
        let inside = paths.iter().filter_map(|path| path.strip_prefix(self.dir()).ok()).map(RelPath::confine);
        let mut files: Vec<_> =
            inside.filter(super::paths::is_launch_file).flat_map(|path| self.locate(&path)).collect();
        files.sort_by_key(|path| std::cmp::Reverse(path.metadata().and_then(|data| data.modified()).ok()));
        files
    }
}
