//! Works out how a finished capture fits into a folder: what goes, and what each new file is called.
//!
//! What [has to stay](super::ownership) stays where it is, and the new thing takes the next free name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Capture;
use super::checksums::{Checksum, Checksums, Entry};
use super::manifest::{Build, Manifest};
use super::ownership::{Ownership, State};
use super::paths::{self, GENERATED, LAUNCH_DATA, LAUNCH_FILE, LIST_FILE, MANIFEST, SESSION, SET_ASIDE};
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::files::document;
use crate::files::folder::{self, RelPath};
use crate::files::names;

/// The names that were taken, each with the one that the new file or folder has instead.
#[derive(Debug, Default)]
pub(crate) struct Renames(pub BTreeMap<RelPath, RelPath>);

impl Renames {
    /// Where a file of the new capture goes.
    pub fn apply(&self, path: &RelPath) -> RelPath {
        let unit = paths::unit(path);
        match self.0.get(&unit) {
            Some(new) => RelPath::confine(format!("{new}{}", &path.as_str()[unit.as_str().len()..])),
            None => path.clone(),
        }
    }

    pub fn apply_to(&self, builds: &mut [Build]) {
        builds.iter_mut().flat_map(Build::paths_mut).for_each(|path| *path = self.apply(path));
    }
}

/// A file to be put in its place.
pub(super) struct NewFile {
    pub staged: RelPath,
    /// Its entry under its final name.
    pub entry: Entry,
    /// Its contents, if it names something that has been renamed.
    pub rewritten: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Placement {
    /// The files to link into a folder of their own before they are removed, and that folder.
    pub set_aside: Option<(Vec<RelPath>, RelPath)>,
    /// The entries that an earlier release did not write, and those of the files that are set aside.
    pub proven: Vec<Entry>,
    pub going: BTreeSet<RelPath>,
    pub renames: Renames,
    /// Data comes before its launch file, and the manifest is last.
    pub files: Vec<NewFile>,
}

struct Planner<'a> {
    folder: &'a mut Ownership,
    new: &'a Checksums,
    /// The names that the new capture has or has been given.
    taken: BTreeSet<RelPath>,
    plan: Placement,
}

impl Placement {
    /// For the capture in `staged`. `unfinished` is what a hand-over of it that was killed had set out to replace or write.
    pub fn of(staged: &Path, folder: &mut Ownership, unfinished: Option<&[RelPath]>) -> Result<Self> {
        let new = Checksums::read(staged);
        let taken = new.latest().map(|entry| paths::unit(&entry.path)).collect();
        let mut planner = Planner { folder, new: &new, taken, plan: Self::default() };
        if unfinished.is_none() {
            planner.prove_earlier()?;
        }
        planner.choose_going(unfinished.unwrap_or_default());
        planner.choose_names()?;
        let Planner { folder, mut plan, .. } = planner;
        for entry in new.latest() {
            let (path, rewritten) = (plan.renames.apply(&entry.path), rewrite(staged, &entry.path, &plan.renames)?);
            let checksum = rewritten.as_deref().map_or(entry.checksum, Checksum::of);
            if path.as_str() != MANIFEST && folder.exists(&path) && !plan.going.contains(&path) {
                // If it is there already, to the byte, it stays whose it is.
                if folder.contents(&path) != Some(checksum) {
                    return Err(Problem::NameInUse { path: folder.dir().join(path.as_path()) }.into());
                }
            } else {
                let staged = entry.path.clone();
                plan.files.push(NewFile { staged, entry: Entry { path, checksum, ..entry.clone() }, rewritten });
            }
        }
        plan.files.sort_by_key(|file| (file.staged.as_str() == MANIFEST, paths::is_launch_file(&file.staged)));
        Ok(plan)
    }
}

impl Planner<'_> {
    /// Deals with what has to make way though the checksums do not vouch for it: the two files that are looked for under
    /// one name, and a capture of a release that wrote no checksums.
    fn prove_earlier(&mut self) -> Result<()> {
        let (dir, [manifest, list]) = (self.folder.dir().to_owned(), [MANIFEST, LIST_FILE].map(RelPath::confine));
        if !Capture::is_capture(&dir) {
            let taken = Problem::NameInUse { path: dir.join(MANIFEST) };
            return if self.folder.exists(&manifest) { Err(taken.into()) } else { Ok(()) };
        }
        let (earlier, mut proven, mut doubtful) = (Capture::open(&dir)?, BTreeSet::new(), BTreeSet::new());
        if self.folder.checksums.of(&manifest).is_empty() {
            let time = |path: &RelPath| dir.join(path.as_path()).symlink_metadata().and_then(|it| it.modified()).ok();
            let (sealed, others): (Vec<_>, Vec<_>) = earlier.builds().iter().partition(|build| build.is_intact(&dir));
            proven.extend(sealed.into_iter().flat_map(Build::paths).chain(others.is_empty().then(|| manifest.clone())));
            // The manifest was written last, so a later file is surely edited, and stays where it is.
            let unproven = others.into_iter().flat_map(Build::paths).filter(|path| !proven.contains(path));
            doubtful.extend(unproven.filter(|path| time(path) <= time(&manifest)));
        }
        for path in [manifest, list].into_iter().filter(|path| !proven.contains(path)) {
            doubtful.extend(self.folder.proof(&path).is_none().then_some(path));
        }
        doubtful.retain(|path| !paths::is_recorded(path) && self.folder.contents(path).is_some());
        for path in proven.iter().chain(&doubtful) {
            self.plan.proven.extend(self.folder.contents(path).map(|checksum| Entry::new(path.clone(), checksum)));
        }
        self.folder.checksums.extend(self.plan.proven.clone());
        if !doubtful.is_empty() {
            let home = self.choose(None, names::numbered(SET_ASIDE, ""), |folder, name| !folder.exists(name));
            self.plan.set_aside = Some((doubtful.into_iter().collect(), home));
        }
        Ok(())
    }

    /// The earlier capture goes, and so does a recording whose name a new one of the same launch takes.
    fn choose_going(&mut self, unfinished: &[RelPath]) {
        let earlier = self.folder.checksums.latest().filter(|entry| !entry.output && !paths::is_recorded(&entry.path));
        let mut offered: BTreeSet<_> = earlier.map(|entry| entry.path.clone()).chain(unfinished.to_vec()).collect();
        offered.remove(&RelPath::confine(MANIFEST));

        let launches: BTreeSet<_> = self.new.latest().filter_map(|entry| entry.launch.as_ref()).collect();
        let is_again = |entry: &&Entry| entry.launch.as_ref().is_some_and(|launch| launches.contains(launch));
        let again: Vec<_> = self.folder.checksums.latest().filter(is_again).map(|entry| entry.path.clone()).collect();
        let replaceable = self.folder.removable(again.into_iter().chain(offered.clone()));
        let mut data = BTreeSet::new();
        for entry in self.new.latest() {
            let Some(launch) = &entry.launch else { continue };
            let name = self.choose(Some(&entry.path), names::numbered(&launch.name, LAUNCH_FILE), |folder, name| {
                let is_same = folder.proof(name).is_some_and(|old| old.launch == entry.launch);
                !folder.exists(name) || replaceable.contains(name) && (is_same || offered.contains(name))
            });
            data.extend(self.folder.data_of(&name));
            offered.insert(name);
        }
        offered.extend(data.iter().flat_map(|folder| self.folder.written(folder)));
        self.plan.going = self.folder.removable(offered);
    }

    /// Names all but the recordings' launch files.
    fn choose_names(&mut self) -> Result<()> {
        let (new, going) = (self.new, self.plan.going.clone());
        let units = new.latest().filter(|entry| entry.launch.is_none()).map(|entry| paths::unit(&entry.path));
        let is_empty =
            |folder: &mut Ownership, name: &RelPath| folder.present(name).iter().all(|it| going.contains(it));
        // In this order a launch file comes before its data, whose name follows its own.
        for unit in units.filter(|unit| unit.as_str() != MANIFEST).collect::<BTreeSet<_>>().into_iter().rev() {
            let obstacle = |folder: &mut Ownership, name: &RelPath| {
                let renames = Renames([(unit.clone(), name.clone())].into());
                new.within(&unit).find_map(|entry| obstacle(folder, &going, &renames.apply(&entry.path), entry))
            };
            if let Some(stem) = unit.as_str().strip_suffix(LAUNCH_FILE) {
                self.choose(Some(&unit), names::numbered(stem, LAUNCH_FILE), is_empty);
            } else if let Some(stem) = unit.as_str().strip_suffix(LAUNCH_DATA) {
                let file = self.plan.renames.apply(&RelPath::confine(format!("{stem}{LAUNCH_FILE}")));
                let stem = file.as_str().strip_suffix(LAUNCH_FILE).unwrap_or(stem);
                let first = format!("{stem}{LAUNCH_DATA}");
                let is_own = first == unit.as_str();
                let name = self.choose(is_own.then_some(&unit), names::numbered(stem, LAUNCH_DATA), is_empty);
                self.plan.renames.0.extend((name != unit).then_some((unit.clone(), name)));
            } else if ![GENERATED, SESSION].contains(&paths::top(&unit)) {
                self.choose(Some(&unit), names::numbered(unit.as_str(), ""), |it, name| obstacle(it, name).is_none());
            } else if let Some(path) = obstacle(self.folder, &unit) {
                // Debug information has these names.
                return Err(Problem::NameInUse { path: self.folder.dir().join(path.as_path()) }.into());
            }
        }
        let tops: BTreeSet<_> = new.latest().map(|it| paths::top(&self.plan.renames.apply(&it.path)).into()).collect();
        for there in tops.iter().map(|top: &String| self.folder.dir().join(top)) {
            if there.ends_with(SESSION) && there.symlink_metadata().is_ok_and(|data| !data.is_dir()) {
                return Err(Problem::NameInUse { path: there }.into());
            } else if there.is_dir() {
                rustix::fs::access(&there, rustix::fs::Access::WRITE_OK).context("write in", &there)?;
            }
        }
        Ok(())
    }

    /// The first name that is free: the `own` one that it was staged under, else one of the `others`.
    fn choose(
        &mut self,
        own: Option<&RelPath>,
        others: impl Iterator<Item = String>,
        mut is_free: impl FnMut(&mut Ownership, &RelPath) -> bool,
    ) -> RelPath {
        let others = others.map(RelPath::confine).filter(|name| !self.taken.contains(name));
        let found = own.cloned().into_iter().chain(others).find(|name| is_free(self.folder, name));
        let name = found.expect("numbers do not run out");
        self.taken.insert(name.clone());
        self.plan.renames.0.extend(own.filter(|own| **own != name).map(|own| (own.clone(), name.clone())));
        name
    }
}

/// What is in the way of a new file at `path`. One that stays and has the same contents is not.
fn obstacle(folder: &mut Ownership, going: &BTreeSet<RelPath>, path: &RelPath, new: &Entry) -> Option<RelPath> {
    let above = path.as_path().ancestors().skip(1).filter(|dir| dir.file_name().is_some()).map(RelPath::confine);
    let is_no_folder = |dir: &RelPath| folder.dir().join(dir.as_path()).symlink_metadata().is_ok_and(|it| !it.is_dir());
    above.filter(|dir| !going.contains(dir)).find(is_no_folder).or_else(|| {
        let is_free = going.contains(path) || folder.state(path) == State::Absent;
        (!is_free && folder.contents(path) != Some(new.checksum)).then(|| path.clone())
    })
}

/// The manifest or a launch file, with the new names of what it names. `None` if it can stay as it is.
fn rewrite(staged: &Path, path: &RelPath, renames: &Renames) -> Result<Option<Vec<u8>>> {
    if renames.0.is_empty() || path.as_str() != MANIFEST && !paths::is_launch_file(path) {
        return Ok(None);
    }
    if path.as_str() == MANIFEST {
        let mut manifest: Manifest = document::read(staged, path)?;
        renames.apply_to(&mut manifest.builds);
        return Ok(Some(document::text(&manifest).into()));
    }
    // We wrote this text, in which a path starts after a quotation mark, and our names need no escapes.
    let (text, home) = (folder::read(staged, path)?, path.as_path().parent().unwrap_or("".as_ref()));
    let piece = |piece: &str| {
        let (name, rest) = piece.split_once('/').filter(|(name, _)| name.ends_with(LAUNCH_DATA))?;
        let new = renames.0.get(&RelPath::confine(home.join(name)))?;
        Some(format!("{}/{rest}", new.as_path().file_name()?.display()))
    };
    let pieces = String::from_utf8_lossy(&text).split('"').map(|it| piece(it).unwrap_or(it.into())).collect::<Vec<_>>();
    Ok(Some(pieces.join("\"").into()))
}
