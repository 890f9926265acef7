//! The flags of `show`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use comgr_capture::Stage;

use crate::args::{DEFAULT_CAPTURE, Selection};
use crate::pager::Pager;

/// Show one stage of a kernel with its source lines, or its live registers, control flow or compiler passes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg show asm -k blur                       the kernel, and your functions that it calls
  ocldbg show ir --line blur.cl:14              what one line became
  ocldbg show binary blur.hsaco -k blur         any binary, disassembled
  ocldbg show binary --address 0x1a40           the kernel, file and line behind an address
  ocldbg show asm --address blur+0x6c           the same, with the instructions there
  ocldbg show registers -k blur                 which lines cost the registers
  ocldbg show cfg -k blur --format dot          its blocks and loops, for Graphviz
  ocldbg show passes -k blur --line blur.cl:12  which pass removed a line")]
pub struct Args {
    /// A stage, or one of the last three views
    #[arg(value_name = "STAGE|VIEW", value_parser = shown_parser(), required_unless_present = "addresses")]
    pub(super) shown: Option<Shown>,
    /// The capture folder, or a binary
    #[arg(default_value = DEFAULT_CAPTURE, value_name = "DIR|BINARY")]
    pub(super) dir: PathBuf,
    /// The kernel, or a part of its name [default: all]
    #[arg(short, long)]
    pub(super) kernel: Option<String>,
    /// Only what this source line became, with all that was inlined there
    #[arg(long, value_name = "FILE:N", value_parser = parse_line)]
    pub(super) line: Option<(String, u32)>,
    /// Look up an address of the code object: 0x1a40, 6720 or FUNCTION+OFFSET; may be repeated
    #[arg(long = "address", value_name = "ADDRESS", value_delimiter = ',', conflicts_with_all = ["line", "all"])]
    pub(super) addresses: Vec<Address>,
    /// The stage that `registers` or `cfg` reads [default: the runtime's assembly, else the binary]
    #[arg(long, value_parser = stage_parser(&Stage::ALL[2..]))]
    pub(super) stage: Option<Stage>,
    /// With `passes`: show what this pass changed, by its number in the list or a part of its name
    #[arg(long, value_name = "N|NAME")]
    pub(super) pass: Option<String>,
    /// Also show directives, metadata, data and library code
    #[arg(short, long)]
    pub(super) all: bool,
    #[command(flatten)]
    pub(super) selection: Selection,
    /// How to print the result; `dot` is for `cfg`
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) pager: Pager,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    Stage(Stage),
    Registers,
    Cfg,
    Passes,
}

pub(super) fn shown_parser() -> impl TypedValueParser<Value = Shown> {
    let views = [("registers", Shown::Registers), ("cfg", Shown::Cfg), ("passes", Shown::Passes)];
    let all = move || Stage::ALL.iter().map(|&stage| (stage.name(), Shown::Stage(stage))).chain(views);
    let find = move |name: String| all().find(|(own, _)| *own == name).map(|(_, shown)| shown).ok_or("no such stage");
    PossibleValuesParser::new(all().map(|(name, _)| name)).try_map(find)
}

pub fn stage_parser(stages: &'static [Stage]) -> impl TypedValueParser<Value = Stage> {
    let find = |name: String| stages.iter().copied().find(|stage| stage.name() == name).ok_or("no such stage");
    PossibleValuesParser::new(stages.iter().map(|stage| stage.name())).try_map(find)
}

pub(super) fn parse_line(text: &str) -> Result<(String, u32), &'static str> {
    let (file, line) = text.rsplit_once(':').unwrap_or(("", text));
    let line = line.parse().ok().filter(|&line| line > 0);
    Ok((file.into(), line.ok_or("give a file and a line counted from 1, such as blur.cl:14")?))
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Dot,
}

/// An address as the user gave it.
#[derive(Clone)]
pub struct Address {
    pub function: Option<String>,
    pub offset: u64,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // gdb prints `<blur+108>`.
        let text = text.trim_matches([' ', '<', '>']);
        let (function, offset) = text.rsplit_once('+').map_or((None, text), |(name, offset)| (Some(name), offset));
        let hex = offset.strip_prefix("0x").or(offset.strip_prefix("0X"));
        let offset = hex.map_or_else(|| offset.parse(), |digits| u64::from_str_radix(digits, 16));
        let offset = offset.map_err(|_| "give a number such as 0x1a40 or 6720, or FUNCTION+OFFSET")?;
        Ok(Self { function: function.map(Into::into), offset })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:#x}", self.function.as_ref().map(|name| format!("{name}+")).unwrap_or_default(), self.offset)
    }
}
