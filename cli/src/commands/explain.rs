//! `ocldbg explain`: what a finding means.

use anyhow::Result;

use crate::args::Format;
use crate::findings::codes::{self, Explanation};
use crate::outcome::Outcome;
use crate::output::{self, STRONG};

/// Say what a finding means and how to cure it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg explain no-dwarf
  ocldbg explain data-race
  ocldbg explain")]
pub struct Args {
    /// The code in a finding's brackets. Without one, all codes are listed
    #[arg(value_parser = explanation)]
    code: Option<Explanation>,

    /// How to write the explanation
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Outcome> {
    match (args.format, &args.code) {
        (Format::Json, code) => {
            let rules = code.map_or_else(|| codes::all().collect(), |rule| vec![rule]);
            output::json(&serde_json::json!({"format": 1, "rules": rules}))?;
        }
        (Format::Text, Some(rule)) => {
            let (cause, cure) = (wrap(rule.cause), wrap(&format!("Cure: {}.", rule.cure)));
            let remark = if rule.ignorable { "" } else { "\n\nThis finding cannot be ignored." };
            outln!("{STRONG}{}{STRONG:#}: {}\n\n{cause}\n\n{cure}{remark}", rule.code, rule.summary)?;
        }
        (Format::Text, None) => {
            let rows: Vec<_> = codes::all().map(|rule| vec![rule.code.into(), rule.summary.into()]).collect();
            output::print(&output::table(&rows))?;
        }
    }
    Ok(Outcome::Success)
}

fn explanation(code: &str) -> Result<Explanation, String> {
    codes::find(code, codes::all(), |it| it.code)
}

fn wrap(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 80 => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
