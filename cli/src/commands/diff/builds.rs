//! What differs between two builds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};
use comgr_capture::{Build, Stage};
use kernel_listing::compare::{self, Change, stable_name};
use kernel_listing::{Item, Kind, Listing, Program};
use serde::Serialize;

use super::STAGES;
use crate::listing::View;
use crate::listing::facts::{self, Kernel, MEASURES};

/// What the user asked to have compared.
pub struct Scope<'a> {
    pub kernel: Option<&'a str>,
    pub stage: Option<Stage>,
    /// Whether the hunks of library code are wanted.
    pub library: bool,
    /// Whether any hunks are.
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

/// A function or a piece of data that differs.
#[derive(Clone, Serialize)]
pub struct CodeChange {
    pub name: String,
    pub state: State,
    pub library: bool,
    /// Whether it is a constant, a variable or a type, and not a function.
    pub data: bool,
    pub removed: usize,
    pub added: usize,
    /// The earlier kernel that uses it too, and has its hunks.
    pub see: Option<String>,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Serialize)]
pub struct Hunk {
    /// The source line of the first change that has one.
    pub source: Option<String>,
    /// Each starts with `-`, `+` or a space.
    pub lines: Vec<String>,
}

impl Comparison {
    pub fn new(a: &View<'_>, b: &View<'_>, scope: &Scope<'_>) -> Result<Self> {
        // The same source says nothing of the code, unless no code came of it.
        let is_built = a.build.status.is_success() && b.build.status.is_success();
        let mut stages = STAGES.iter().copied().filter(|&stage| !is_built || stage > Stage::Preprocessed);
        let stage = scope.stage.or_else(|| stages.find(|&stage| a.has(stage) && b.has(stage)));
        let listings = stage.map(|stage| anyhow::Ok([a.listing(stage)?, b.listing(stage)?])).transpose()?;
        let mut code = stage.zip(listings.as_ref()).map(|(stage, listings)| Code {
            stage,
            views: [a, b],
            listings,
            seen: HashMap::new(),
        });
        let left = facts::kernels(a, a.capture.check(a.build)?.as_ref());
        let right = facts::kernels(b, b.capture.check(b.build)?.as_ref());
        if a.is_damaged() || b.is_damaged() {
            bail!("{} cannot be compared without its code object", if a.is_damaged() { a.title() } else { b.title() });
        }

        let mut sides = BTreeMap::<&str, [Option<&Kernel<'_>>; 2]>::new();
        for (side, kernels) in [&left, &right].into_iter().enumerate() {
            for kernel in kernels.iter().filter(|kernel| scope.kernel.is_none_or(|name| name == kernel.name)) {
                sides.entry(kernel.name).or_default()[side] = Some(kernel);
            }
        }
        let mut kernels = Vec::new();
        for (name, pair) in sides {
            let mut change =
                KernelChange { name: name.into(), state: state(pair), figures: Vec::new(), code: Vec::new() };
            if let [Some(a), Some(b)] = pair {
                change.figures = differing(figures(a), figures(b));
                change.code = code.as_mut().map(|code| code.changes(name, scope)).transpose()?.unwrap_or_default();
                if change.figures.is_empty() && change.code.is_empty() {
                    change.state = State::Same;
                }
            }
            kernels.push(change);
        }

        let not_compared = (stage.is_none() && !same_binary(a, b)?).then(|| {
            format!("the code of {} was not compared: the captures have no IR or assembly in common", a.title())
        });
        let mut settings = differing(settings(a.build), settings(b.build));
        settings.extend(printf_formats(a, b));
        Ok(Self { a: a.title(), b: b.title(), stage, not_compared, settings, sources: sources(a, b), kernels })
    }

    pub fn differs(&self) -> bool {
        // Builds that failed have no kernels, and nothing but their source to go by.
        let only_source = self.kernels.is_empty() && !self.sources.is_empty();
        only_source || !self.settings.is_empty() || self.kernels.iter().any(|kernel| kernel.state != State::Same)
    }
}

fn state<T>(pair: [Option<T>; 2]) -> State {
    match pair {
        [_, None] => State::OnlyInA,
        [None, _] => State::OnlyInB,
        _ => State::Changed,
    }
}

fn same_binary(a: &View<'_>, b: &View<'_>) -> Result<bool> {
    let [a, b] = [a, b].map(|view| view.build.program_binary.as_ref().map(|path| view.capture.read(path)).transpose());
    Ok(a? == b?)
}

type Values = Vec<(String, String)>;

/// In the order of `a`, then what only `b` has.
fn differing(a: Values, b: Values) -> Vec<Setting> {
    let [left, right] =
        [&a, &b].map(|values| values.iter().map(|(name, value)| (name, value)).collect::<HashMap<_, _>>());
    let names =
        a.iter().map(|(name, _)| name).chain(b.iter().map(|(name, _)| name).filter(|name| !left.contains_key(name)));
    let value = |side: &HashMap<&String, &String>, name| side.get(name).map(|&value| value.clone());
    let all = names.map(|name| Setting { name: name.clone(), a: value(&left, name), b: value(&right, name) });
    all.filter(|setting| setting.a != setting.b).collect()
}

fn settings(build: &Build) -> Values {
    let fixed = [
        ("status", build.status.to_string()),
        ("device", build.device.id.clone()),
        ("device name", if build.device.name == build.device.id { String::new() } else { build.device.name.clone() }),
        ("driver", build.device.driver.clone()),
        ("compiler", build.compiler.clone().unwrap_or_default()),
        ("optimisation", if build.is_optimised() { "kept" } else { "off" }.into()),
        ("options", without_folders(&build.options)),
        ("added options", without_folders(&build.added_options)),
    ];
    let fixed = fixed.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value));
    fixed.chain(build.variables.iter().map(|(name, value)| (format!("${name}"), value.clone()))).collect()
}

/// The options without `-I`, and without our digest of the inputs, which has their paths in it. Where files lie is no
/// difference; what they hold shows in the code.
fn without_folders(options: &str) -> String {
    let include =
        regex_lite::Regex::new(r#"(^|\s)(-I\s*("[^"]*"|\S+)|-D__OCLDBG_INPUTS=\w+)"#).expect("the pattern is valid");
    include.replace_all(options, "").trim().into()
}

fn figures(kernel: &Kernel<'_>) -> Values {
    let figures = MEASURES.iter().filter_map(|measure| Some((measure.title.to_owned(), kernel.figure(measure)?)));
    std::iter::once(("Debug level".into(), kernel.level_name())).chain(figures).collect()
}

/// The formats that only one side has. The code does not hold them, and nothing says which kernel they belong to.
fn printf_formats(a: &View<'_>, b: &View<'_>) -> Option<Setting> {
    let [a, b] =
        [a, b].map(|view| view.final_code().iter().flat_map(|code| code.map.printf_formats()).collect::<BTreeSet<_>>());
    let [a, b] = [&a - &b, &b - &a]
        .map(|only| only.iter().map(|format| format!("\"{format}\"")).reduce(|all, next| format!("{all}, {next}")));
    (a != b).then(|| Setting { name: "printf formats".into(), a, b })
}

fn sources(a: &View<'_>, b: &View<'_>) -> Vec<String> {
    let [a, b] = [a, b].map(|view| {
        let lines = |file| view.sources.text(file).lines().map(|(_, line)| line).collect::<Vec<_>>();
        view.sources.names().iter().enumerate().map(|(file, name)| (name, lines(file))).collect::<BTreeSet<_>>()
    });
    let names: BTreeSet<_> = a.symmetric_difference(&b).map(|(name, _)| (*name).clone()).collect();
    names.into_iter().collect()
}

/// One stage of both builds.
struct Code<'c> {
    stage: Stage,
    views: [&'c View<'c>; 2],
    listings: &'c [Listing; 2],
    /// What came of each pair of definitions that has been compared, without the hunks.
    seen: HashMap<[Option<usize>; 2], Option<CodeChange>>,
}

impl<'c> Code<'c> {
    /// The definitions that a kernel uses on either side, each beside its counterpart.
    fn pairs(&self, kernel: &str) -> Result<Vec<[Option<Item<'c>>; 2]>> {
        let sides = [0, 1].map(|side| self.listings[side].kernel(kernel, self.views[side]));
        let names = sides.each_ref().map(|items| items.iter().map(|item| item.name).collect::<HashSet<_>>());
        let (mut pairs, mut slots) = (Vec::new(), HashMap::new());
        for (side, (items, view)) in sides.into_iter().zip(self.views).enumerate() {
            if items.is_empty() {
                let stage = self.stage;
                bail!("the {stage} of {} does not define {kernel}; try another --stage", view.title());
            }
            let mut times = HashMap::new();
            for item in items {
                // Runtimes have their own names for a kernel's functions, and each function has its own constants.
                let kernel = view.kernel_of(item.name).filter(|_| !names[1 - side].contains(item.name));
                let name = kernel.map_or_else(|| stable_name(item.name), String::from);
                let time = *times.entry(name.clone()).and_modify(|time| *time += 1).or_insert(0);
                let slot = *slots.entry((name, time)).or_insert(pairs.len());
                pairs.resize(pairs.len().max(slot + 1), [None, None]);
                pairs[slot][side] = Some(item);
            }
        }
        Ok(pairs)
    }

    fn changes(&mut self, kernel: &str, scope: &Scope<'_>) -> Result<Vec<CodeChange>> {
        let mut changes = Vec::new();
        for pair in self.pairs(kernel)? {
            let ids = pair.map(|item| item.map(|item| item.id));
            if let Some(earlier) = self.seen.get(&ids) {
                changes.extend(earlier.clone());
                continue;
            }
            let change = self.change(pair, scope);
            let reference = |change: &CodeChange| CodeChange {
                see: (!change.hunks.is_empty()).then(|| kernel.into()),
                hunks: Vec::new(),
                ..change.clone()
            };
            self.seen.insert(ids, change.as_ref().map(reference));
            changes.extend(change);
        }
        Ok(changes)
    }

    fn change(&self, pair @ [a, b]: [Option<Item<'c>>; 2], scope: &Scope<'_>) -> Option<CodeChange> {
        let hunks = Some(compare::hunks(&self.listings[0], a, b)).filter(|hunks| !hunks.is_empty())?;
        let count = |sign| hunks.iter().flatten().filter(|change| change.0 == sign).count();
        let library = pair.iter().flatten().all(|item| !item.is_users);
        let shown = hunks.iter().filter(|_| scope.hunks && (scope.library || !library) && a.is_some() && b.is_some());
        Some(CodeChange {
            name: b.or(a)?.name.into(),
            state: state(pair),
            library,
            data: !b.or(a)?.is_function,
            removed: count('-'),
            added: count('+'),
            see: None,
            hunks: shown.map(|hunk| self.hunk(hunk)).collect(),
        })
    }

    fn hunk(&self, changes: &[Change<'_>]) -> Hunk {
        let source = ['+', '-'].into_iter().zip(self.views.iter().rev()).find_map(|(sign, view)| {
            let mut changed = changes.iter().filter(|change| change.0 == sign);
            let place = changed.find_map(|(_, line)| line.trace.as_ref())?.place;
            Some(format!("{}  {}", view.sources.label(place), view.sources.line(place).trim()))
        });
        let line = |(sign, line): &Change<'_>| {
            format!("{sign}{}{}", if line.kind == Kind::Label { " " } else { "   " }, line.text)
        };
        Hunk { source, lines: changes.iter().map(line).collect() }
    }
}
