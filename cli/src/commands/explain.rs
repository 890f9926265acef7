//! `ocldbg explain`: what a finding means.

use anyhow::Result;
use dwarf_check::Rule;

use crate::args::Format;
use crate::outcome::Outcome;
use crate::output::{self, STRONG};

/// Say what a finding means and how to cure it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg explain no-dwarf
  ocldbg explain")]
pub struct Args {
    /// The code in a finding's brackets. Without one, all codes are listed
    #[arg(value_parser = rule)]
    code: Option<&'static Rule>,

    /// How to write the explanation
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Outcome> {
    match (args.format, &args.code) {
        (Format::Json, code) => {
            let rules = code.as_ref().map_or(Rule::all(), std::slice::from_ref);
            output::json(&serde_json::json!({"format": 1, "rules": rules}))?;
        }
        (Format::Text, Some(rule)) => {
            let (cause, cure) = (wrap(rule.cause), wrap(&format!("Cure: {}.", rule.cure)));
            let remark = if rule.ignorable { "" } else { "\n\nThis finding cannot be ignored." };
            outln!("{STRONG}{}{STRONG:#}: {}\n\n{cause}\n\n{cure}{remark}", rule.code, rule.summary)?;
        }
        (Format::Text, None) => {
            let rows: Vec<_> = Rule::all().iter().map(|rule| vec![rule.code.into(), rule.summary.into()]).collect();
            output::print(&output::table(&rows))?;
        }
    }
    Ok(Outcome::Success)
}

/// The rule with this code, or a message that suggests the nearest.
pub fn rule(code: &str) -> Result<&'static Rule, String> {
    Rule::find(&code.to_lowercase().replace('_', "-")).ok_or_else(|| {
        let likeness = |rule: &Rule| strsim::jaro_winkler(code, rule.code);
        let nearest = Rule::all().iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        match nearest.filter(|rule| likeness(rule) > 0.75) {
            Some(rule) => format!("there is no such code; did you mean {}?", rule.code),
            None => "there is no such code; `ocldbg explain` lists them".into(),
        }
    })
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
