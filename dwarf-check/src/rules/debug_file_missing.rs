use super::rule::{Context, Rule, listing};
use crate::evidence::Presence;
use crate::{Finding, Level};

pub static RULE: Rule = Rule {
    code: "debug-file-missing",
    summary: "The debug information is in a separate file that is not there",
    cause: "The object points to another file, and no file of that name has the recorded checksum or ID. If \
        .gnu_debuglink names it, that file holds all the debug information, so this is an error. If it is a .dwo or \
        .dwp file from -gsplit-dwarf, the lines are still in the object and only functions and variables are lost. \
        That is a warning, and an error with --require variables.",
    cure: "put the debug file from the same build beside the binary, or in a .debug folder there",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let (files, lost) = match &context.evidence.presence {
        Presence::Elsewhere(file) => (std::slice::from_ref(file), Level::Lines),
        _ => (&context.evidence.missing_split_files[..], Level::Variables),
    };
    let files = listing(files.iter().map(|file| file.as_path()))?;
    let message = format!("its debug information is in a file that is missing or from another build: {files}");
    Some(context.about_object(&RULE, message)?.error_if(context.requires(lost)))
}
