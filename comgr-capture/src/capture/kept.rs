//! What a capture folder still holds from before, for the user to hear of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::ownership::{Ownership, State};
use super::paths::{self, GENERATED, SESSION};
use crate::files::folder::RelPath;
use crate::files::folder::children;

/// A file or folder that a new capture has left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kept {
    /// Its path in the capture folder.
    pub path: PathBuf,
    /// Why it stays.
    pub reason: KeptReason,
    /// The folders of data that go with it.
    pub data: Vec<PathBuf>,
}

/// Why something stays in a capture folder. The more surprising reasons come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum KeptReason {
    /// It holds files that had to make way, and that cannot be shown to be as we wrote them.
    SetAside,
    /// It, or some of its data, is not as we wrote it.
    Edited,
    /// The command reads it.
    Input,
    /// We have no record of it.
    Unknown,
    /// A launch file or a script that stays names it.
    Named,
    /// It is an earlier recording.
    Recording,
}

/// All that is in our part of the folder beside the `new` files. The user's own entries at the top were never in
/// question, and neither were outputs.
pub(super) fn list(folder: &mut Ownership, new: &BTreeSet<RelPath>) -> Vec<Kept> {
    let (mut found, new_tops) = (BTreeMap::new(), new.iter().map(paths::top).collect::<BTreeSet<_>>());
    for top in children(folder.dir()).iter().filter_map(|path| path.file_name()).map(RelPath::confine) {
        let is_ours =
            [GENERATED, SESSION].contains(&top.as_str()) || folder.checksums.within(&top).any(|it| !it.output);
        if paths::is_recorded(&top) && !new_tops.contains(top.as_str()) {
            // Its data may be large, and is not read just to say more.
            let is_edited = paths::is_launch_file(&top) && folder.state(&top) == State::Edited;
            found.insert(top, if is_edited { KeptReason::Edited } else { KeptReason::Recording });
            continue;
        }
        let files = if is_ours { folder.present(&top) } else { Vec::new() };
        for path in files.into_iter().filter(|path| !new.contains(path)) {
            let reason = match folder.state(&path) {
                _ if folder.checksums.of(&path).iter().any(|entry| entry.output) => continue,
                State::Absent => continue,
                State::Edited => KeptReason::Edited,
                State::Input => KeptReason::Input,
                State::Unknown => KeptReason::Unknown,
                State::Ours => KeptReason::Named,
            };
            // A folder in which we wrote nothing is listed as one.
            let above = path.as_path().ancestors().filter(|dir| dir.iter().nth(1).is_some()).map(RelPath::confine);
            let whole = above.take_while(|dir| folder.checksums.within(dir).next().is_none()).last();
            let data = paths::data_folder(&path);
            let shown = found.entry(data.or(whole).unwrap_or(path)).or_insert(reason);
            *shown = reason.min(*shown);
        }
    }

    // A folder of data is listed with the files that name it.
    let data: BTreeMap<_, _> = found.keys().map(|path| (path.clone(), folder.data_of(path))).collect();
    let named: BTreeSet<_> = data.values().flatten().collect();
    let kept = |(path, &reason): (&RelPath, &KeptReason)| {
        let own: Vec<_> = data[path].iter().filter_map(|folder| found.get_key_value(folder)).collect();
        let is_edited = own.iter().any(|(_, reason)| **reason == KeptReason::Edited);
        let data = own.iter().map(|(folder, _)| folder.as_path().into()).collect();
        Kept { path: path.as_path().into(), reason: if is_edited { KeptReason::Edited } else { reason }, data }
    };
    let mut kept: Vec<_> = found.iter().filter(|(path, _)| !named.contains(path)).map(kept).collect();
    kept.sort_by_key(|kept| kept.reason);
    kept
}
