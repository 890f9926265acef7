//! Tells the user what a new capture has left alone, and how to clear it.

use std::path::Path;

use comgr_capture::{Capture, Kept, KeptReason};

use crate::output::shell_word;

/// How many are named.
const SHOWN: usize = 6;

/// Every command that has written a capture calls this.
pub fn tell(capture: &Capture) {
    let word = |path: &Path| shell_word(&capture.dir().join(path).to_string_lossy());
    let line = |Kept { path, reason, data, .. }: &Kept| {
        let why = match reason {
            KeptReason::SetAside => "files of the earlier capture that may have been edited",
            KeptReason::Edited => "edited",
            KeptReason::Input => "an input of this command",
            KeptReason::Named => "needed by a launch file or a script",
            KeptReason::Recording => "recorded earlier",
            _ => "not known to be ocldbg's",
        };
        let data: String = data.iter().map(|folder| format!(" {}/", word(folder))).collect();
        format!("\n  {}{data} ({why})", word(path))
    };
    let kept = capture.kept();
    if !kept.is_empty() {
        let more = if kept.len() > SHOWN { format!("\n  and {} more", kept.len() - SHOWN) } else { String::new() };
        let lines: String = kept.iter().take(SHOWN).map(line).collect();
        note!("note: these are kept; to clear them, delete them:{lines}{more}");
    }
    for (wanted, given) in capture.renamed().iter().take(SHOWN) {
        note!("note: {} holds what was kept, so the new one is {}", word(wanted), word(given));
    }
}
