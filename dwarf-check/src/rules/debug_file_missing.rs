use super::{Rule, Subject, listing};
use crate::evidence::Presence;
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "debug-file-missing",
    summary: "The debug information is in a separate file that is not there",
    cause: "The object points to another file, through .gnu_debuglink or as split DWARF (-gsplit-dwarf), and no file \
        of that name has the recorded checksum or ID. Without a debuglink file there is no debug information at \
        all. Without a .dwo or .dwp file the lines remain, but functions and variables are lost.",
    cure: "put the debug file from the same build beside the binary, or in a .debug folder there",
    ignorable: true,
    check,
};

fn check(subject: &Subject<'_>) -> Option<Finding> {
    let (files, lost) = match &subject.evidence.presence {
        Presence::Elsewhere(file) => (std::slice::from_ref(file), Level::Lines),
        _ => (&subject.evidence.missing_split_files[..], Level::Variables),
    };
    let files = listing(files.iter().map(|file| file.as_path()))?;
    let message = format!("its debug information is in a file that is missing or from another build: {files}");
    Some(subject.about_object(&RULE, message)?.error_if(subject.requires(lost)))
}
