//! Writes a launch, with its data and its sources, into a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};

use super::file::Launch;
use crate::capture::Capture;
use crate::capture::writer::StagedCapture;
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::files::document;
use crate::files::folder::{self, RelPath};
use crate::files::staging;

impl Launch {
    /// Makes the folder `dir`, which then holds the launch file and copies of all that it names. Gives the launch as it is
    /// read from there. Whatever is at `dir` already is left alone, and is an error.
    pub fn save(&self, dir: &Path) -> Result<Self> {
        if dir.symlink_metadata().is_ok() {
            return Err(Problem::FolderExists { path: dir.into() }.into());
        }
        let dir = std::path::absolute(dir).context("resolve", dir)?;
        let home = dir.parent().unwrap_or(&dir);
        let (staged, _lock) = staging::folder(home).context("write in", home)?;
        let copy = |from: &Path, root: &Path, path: &RelPath| {
            let to = folder::vacate(root, path)?;
            fs::copy(from, &to).context("write", &to).map(|_| to)
        };
        self.write_into(staged.path(), copy)?;
        // It fails if anything but an empty folder has come meanwhile.
        fs::rename(staged.path(), &dir).context("create", &dir)?;
        _ = staged.keep();
        Self::read(&dir.join(self.file_name().as_path()))
    }

    /// The same in a folder of ours, with hard links where it can. Gives the new launch file.
    pub(crate) fn link_into(&self, dir: &Path) -> Result<PathBuf> {
        self.write_into(dir, folder::link)
    }

    fn file_name(&self) -> RelPath {
        RelPath::confine(self.path().file_name().unwrap_or_default())
    }

    fn write_into(&self, dir: &Path, place: impl Fn(&Path, &Path, &RelPath) -> Result<PathBuf>) -> Result<PathBuf> {
        for copy in self.copies()? {
            place(&folder::locate(self.dir(), &copy)?, dir, &copy)?;
        }
        for data in self.description.data_files() {
            place(&self.locate_data(data)?, dir, &data.file)?;
        }
        document::write(dir, &self.file_name(), &self.description)
    }
}

impl StagedCapture {
    /// As [`Self::commit`], and points a launch that was saved in [`Self::capture`] at its new place.
    pub fn commit_with(self, launch: &mut Launch) -> Result<Capture> {
        let Some(mut moved) = self.final_path(launch.path()) else { return self.commit() };
        let capture = self.commit_recordings(vec![(&mut moved, None)])?;
        *launch = Launch::read(&moved)?;
        Ok(capture)
    }
}
