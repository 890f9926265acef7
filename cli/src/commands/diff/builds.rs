//! What differs between two builds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use comgr_capture::{Build, Stage, Status};
use kernel_listing::Program;

use super::attributes;
use super::changes::{Comparison, KernelChange, Scope, Setting, State, Values};
use super::changes::{Cost, STAGES};
use super::code::Code;
use crate::listing::View;
use crate::listing::facts::{self, Kernel, MEASURES};

/// The stage of each side that is compared, or why there is none.
fn stages(views @ [a, b]: [&View<'_>; 2], asked: Option<Stage>) -> Result<[Stage; 2], String> {
    // The same source says nothing of the code, unless no code came of it.
    let is_built = a.build.status.is_success() && b.build.status.is_success();
    let mut shared = STAGES.iter().copied().filter(|&stage| !is_built || stage > Stage::Preprocessed);
    let shared = asked.or_else(|| shared.find(|&stage| a.has(stage) && b.has(stage)));
    let loaded = views.map(View::final_stage);
    let stages = shared.map(|stage| [stage; 2]).or((a.has(loaded[0]) && b.has(loaded[1])).then_some(loaded));
    let stages = stages.ok_or("the captures have no IR or assembly in common")?;
    match views.iter().zip(stages).find_map(|(view, stage)| view.lack_of_disassembler(stage)) {
        Some(why) => Err(format!("the captures have no IR or assembly in common, and {why}")),
        None => Ok(stages),
    }
}

impl Comparison {
    pub fn new<'v>(a: &'v View<'v>, b: &'v View<'v>, scope: &Scope<'_>) -> Result<Self> {
        let stages = stages([a, b], scope.stage);
        let listings = stages.as_ref().ok().map(|stages| anyhow::Ok([a.listing(stages[0])?, b.listing(stages[1])?]));
        let (listings, stage) = (listings.transpose()?, stages.as_ref().ok().map(|stages| stages[1]));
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
        let shared: Vec<_> =
            sides.iter().filter(|(_, pair)| State::of(**pair) == State::Changed).map(|(name, _)| *name).collect();
        let code = stage
            .zip(listings.as_ref())
            .map(|(stage, listings)| Code::new(stage, [a, b], listings, &shared))
            .transpose()?;
        let mut changes = code.as_ref().map(|code| code.changes(scope)).unwrap_or_default();
        let has_instructions = stage > Some(Stage::Preprocessed);
        let mut attributes = attributes::of([a, b], &shared)?;
        let mut kernel = |(name, pair): (&str, [Option<&Kernel<'_>>; 2])| {
            let (code, sizes) = changes.remove(name).map_or((Vec::new(), None), |(code, sizes)| (code, Some(sizes)));
            let mut change = KernelChange {
                name: name.into(),
                state: State::of(pair),
                cost: Cost::default(),
                figures: Vec::new(),
                code,
            };
            if let [Some(a), Some(b)] = pair {
                let [of_a, of_b] = attributes.each_mut().map(|side| side.remove(name).unwrap_or_default());
                change.figures = differing([of_a, figures(a)].concat(), [of_b, figures(b)].concat());
                let sum = |keys: &[&str]| {
                    let [a, b] = [a, b].map(|kernel| {
                        keys.iter()
                            .map(|key| kernel.resources.get(key))
                            .try_fold(0, |sum, it| Some(it?.saturating_add(sum)))
                    });
                    Some([a?, b?])
                };
                let instructions = sizes.filter(|_| has_instructions).map(|sizes| sizes.map(|size| size as u64));
                change.cost =
                    Cost { occupancy: sum(&["occupancy"]), spills: sum(&["vgpr_spills", "sgpr_spills"]), instructions };
                if change.figures.is_empty() && change.code.is_empty() {
                    change.state = State::Same;
                }
            }
            change
        };
        let kernels = sides.into_iter().map(&mut kernel).collect();

        let not_compared = match stages {
            Err(why) if !same_binary(a, b)? => Some(format!("the code of {} was not compared: {why}", a.title())),
            _ => None,
        };
        let knows_builds = [a, b].iter().all(|view| view.build.status != Status::NotRebuilt);
        let mut settings = differing(settings(a.build, knows_builds), settings(b.build, knows_builds));
        settings.extend(printf_formats(a, b));
        let grown = code.filter(|_| has_instructions).map(|code| code.growth()).unwrap_or_default();
        Ok(Self { a: a.title(), b: b.title(), stage, not_compared, settings, sources: sources(a, b), kernels, grown })
    }

    pub fn differs(&self) -> bool {
        // Builds that failed have no kernels, and nothing but their source to go by.
        let only_source = self.kernels.is_empty() && !self.sources.is_empty();
        only_source || !self.settings.is_empty() || self.kernels.iter().any(|kernel| kernel.state != State::Same)
    }
}

fn same_binary(a: &View<'_>, b: &View<'_>) -> Result<bool> {
    let [a, b] = [a, b].map(|view| view.build.program_binary.as_ref().map(|path| view.capture.read(path)).transpose());
    Ok(a? == b?)
}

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

/// A program that came as a binary does not say how it was built, so beside one little can be compared.
fn settings(build: &Build, knows_builds: bool) -> Values {
    if !knows_builds {
        let known = [("device", Some(&build.device.id)), ("compiler", build.compiler.as_ref())];
        return known.into_iter().filter_map(|(name, value)| Some((name.into(), value?.clone()))).collect();
    }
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
        let files = view.sources.names().iter().enumerate().filter(|(file, _)| view.sources.has_text(*file));
        files.map(|(file, name)| (name, lines(file))).collect::<BTreeSet<_>>()
    });
    let names: BTreeSet<_> = a
        .symmetric_difference(&b)
        .filter(|_| !a.is_empty() && !b.is_empty())
        .map(|(name, _)| (*name).clone())
        .collect();
    names.into_iter().collect()
}
