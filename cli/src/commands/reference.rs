//! Writes `docs/reference.md` from the commands' flags and the codes.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use super::{Cli, GROUPS};
use crate::findings::codes::{self, Explanation};

const START: &str = "\
# Flags and codes

This page is generated from the source, by `UPDATE_REFERENCE=1 cargo test reference`. `ocldbg COMMAND --help` adds examples. A flag that
several commands have is described under the first.
";

/// Its name, and the cells of its row.
fn describe(flag: &Arg) -> (String, String) {
    let short = flag.get_short().map(|short| format!("-{short}"));
    let name = flag.get_long().map(|long| format!("--{long}")).or(short.clone()).unwrap_or_default();
    let choices = flag
        .get_possible_values()
        .iter()
        .filter(|it| !it.is_hide_set())
        .map(|it| it.get_name().to_owned())
        .collect::<Vec<_>>();
    let value = match flag.get_value_names().filter(|_| flag.get_action().takes_values()) {
        Some(_) if !choices.is_empty() => choices.join("|"),
        names => names.into_iter().flatten().map(ToString::to_string).collect(),
    };
    let words =
        [short.filter(|short| *short != name).map(|short| short + ",").unwrap_or_default(), name.clone(), value];
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default().replace('*', "\\*");
    let cells = [format!("`{}`", words.join(" ").trim()), help].map(|cell| cell.replace('|', "\\|"));
    (name, cells.join(" | "))
}

fn section(command: &Command, described: &mut Vec<(String, String)>) -> String {
    let (mut rows, mut shared) = (String::new(), Vec::<(String, Vec<String>)>::new());
    for flag in command.get_arguments().filter(|flag| !flag.is_hide_set() && flag.get_id() != "help") {
        let (name, row) = describe(flag);
        match described.iter().find(|(earlier, _)| *earlier == row && !name.is_empty()).map(|(_, owner)| owner.clone())
        {
            Some(owner) => match shared.iter_mut().find(|(other, _)| *other == owner) {
                Some((_, names)) => names.push(format!("`{name}`")),
                None => shared.push((owner, vec![format!("`{name}`")])),
            },
            None => {
                _ = writeln!(rows, "| {row} |");
                described.push((row, command.get_name().into()));
            }
        }
    }
    shared.iter().for_each(|(owner, names)| _ = writeln!(rows, "| {} | See [`{owner}`](#{owner}) |", names.join(", ")));
    format!(
        "\n## {}\n\n{}.\n\n| Argument | Meaning |\n|---|---|\n{rows}",
        command.get_name(),
        command.get_about().unwrap()
    )
}

fn page() -> String {
    let (mut command, mut described) = (Cli::command(), Vec::new());
    command.build();
    let names = GROUPS.iter().flat_map(|(_, names)| *names);
    let commands: String = names.map(|name| section(command.find_subcommand(name).unwrap(), &mut described)).collect();
    let table = |title: &str, codes: Vec<Explanation>| {
        let rows: String = codes.iter().map(|it| format!("| `{}` | {} |\n", it.code, it.summary)).collect();
        format!("\n## {title}\n\n| Code | Meaning |\n|---|---|\n{rows}")
    };
    START.to_owned()
        + &commands
        + &table("Codes of launches", codes::of_launches().collect())
        + &table("Codes of binaries", codes::of_binaries().collect())
}

#[test]
fn the_reference_is_that_of_the_source() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference.md");
    if std::env::var_os("UPDATE_REFERENCE").is_some() {
        std::fs::write(&file, page()).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page(), "run `UPDATE_REFERENCE=1 cargo test reference`");
}
