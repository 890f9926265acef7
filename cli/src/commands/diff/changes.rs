//! What differs between two captures, as data.

use comgr_capture::Stage;
use serde::Serialize;

/// The stages that can be compared, in the order in which one is chosen.
pub(super) const STAGES: &[Stage] =
    &[Stage::Asm, Stage::Ir, Stage::IrFrontend, Stage::Binary, Stage::Object, Stage::Preprocessed, Stage::Source];

#[derive(Serialize)]
pub(super) struct Differences {
    pub format: u32,
    pub same: bool,
    /// Builds that have no counterpart.
    pub only_in_a: Vec<String>,
    pub only_in_b: Vec<String>,
    /// The kernels that are not the same, with the greatest change first.
    pub ranking: Vec<serde_json::Value>,
    pub builds: Vec<Comparison>,
}

/// What the user asked to have compared.
pub struct Scope<'a> {
    pub kernel: Option<&'a str>,
    pub stage: Option<Stage>,
    /// Whether library code and other registers are to be shown too.
    pub all: bool,
    /// Whether any hunks are wanted.
    pub hunks: bool,
}

#[derive(Serialize)]
pub struct Comparison {
    pub a: String,
    pub b: String,
    /// The stage whose code was compared.
    pub stage: Option<Stage>,
    /// Why none was.
    pub not_compared: Option<String>,
    pub settings: Vec<Setting>,
    /// The source files that differ. That alone is no difference: a comment may have changed.
    pub sources: Vec<String>,
    pub kernels: Vec<KernelChange>,
    /// The source lines that have become more instructions, the most first.
    pub grown: Vec<Growth>,
}

/// Something with one value on each side, or none.
#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub a: Option<String>,
    pub b: Option<String>,
}

#[derive(Serialize)]
pub struct KernelChange {
    pub name: String,
    pub state: State,
    pub cost: Cost,
    pub figures: Vec<Setting>,
    pub code: Vec<CodeChange>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Same,
    Changed,
    OnlyInA,
    OnlyInB,
}

impl State {
    /// That of something which is not the same.
    pub fn of<T>(pair: [Option<T>; 2]) -> Self {
        match pair {
            [_, None] => Self::OnlyInA,
            [None, _] => Self::OnlyInB,
            _ => Self::Changed,
        }
    }
}

pub type Values = Vec<(String, String)>;

/// A function or a piece of data that differs, or that leads to one.
#[derive(Clone, Serialize)]
pub struct CodeChange {
    pub name: String,
    /// Whether it is a kernel's entry point, which only calls the kernel's body.
    pub stub: bool,
    pub state: State,
    pub library: bool,
    /// Whether it is a constant, a variable or a type, and not a function.
    pub data: bool,
    pub removed: usize,
    pub added: usize,
    /// How many further instructions have only other registers.
    pub renamed: usize,
    /// The earlier kernel that uses it too, and has its hunks and those of all that it uses.
    pub see: Option<String>,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Serialize)]
pub struct Hunk {
    /// The source line that its changes come from.
    pub source: Option<String>,
    /// Each starts with `-`, `+` or a space.
    pub lines: Vec<String>,
}

/// A source line of B that has become more instructions than it was in A.
#[derive(Serialize)]
pub struct Growth {
    pub file: String,
    pub line: u32,
    pub text: String,
    pub a: usize,
    pub b: usize,
}

/// What a kernel costs in A and in B. A figure that either side lacks is left out.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Cost {
    pub occupancy: Option<[u64; 2]>,
    /// Of vector and of scalar registers.
    pub spills: Option<[u64; 2]>,
    pub instructions: Option<[u64; 2]>,
}

impl Cost {
    pub(super) fn figures(self) -> [Option<[u64; 2]>; 3] {
        [self.occupancy, self.spills, self.instructions]
    }

    pub(super) fn change(self) -> [u64; 3] {
        self.figures().map(|figure| figure.map_or(0, |[a, b]| a.abs_diff(b)))
    }
}
