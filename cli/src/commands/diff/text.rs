//! Differences as text: what changed most, then all settings and figures, then the code.

use std::fmt::Write;
use std::path::Path;

use super::changes::{CodeChange, Comparison, Differences, KernelChange, Setting, State};
use super::ranking;
use crate::findings::names;
use crate::listing::render::{self, ADDED as B, PLACE, REMOVED as A, code};
use crate::output::{self, FAINT, STRONG, WARNING, clean, count};

/// Values longer than this go on lines of their own.
const SHORT: usize = 24;

pub fn render(differences: &Differences, a: &Path, b: &Path) -> String {
    let mut text = String::new();
    if !differences.same {
        let (a, b) = (a.to_string_lossy(), b.to_string_lossy());
        _ = writeln!(text, "{A}--- A: {}{A:#}\n{B}+++ B: {}{B:#}\n", clean(&a), clean(&b));
    }
    text += &ranking::text(&differences.builds);
    for (side, builds) in [("A", &differences.only_in_a), ("B", &differences.only_in_b)] {
        builds.iter().for_each(|build| _ = writeln!(text, "{STRONG}{}{STRONG:#}: only in {side}\n", clean(build)));
    }
    for build in differences.builds.iter().filter(|b| b.differs() || !b.sources.is_empty() || b.not_compared.is_some())
    {
        summary(&mut text, build);
    }
    for (_, kernel) in ranking::kernels(&differences.builds) {
        kernel
            .code
            .iter()
            .filter(|change| !change.hunks.is_empty())
            .for_each(|change| hunks(&mut text, kernel, change));
    }

    let kernels = || differences.builds.iter().flat_map(|build| &build.kernels);
    let (all, same) = (kernels().count(), kernels().filter(|kernel| kernel.state == State::Same).count());
    let stages: std::collections::BTreeSet<_> =
        differences.builds.iter().filter_map(|b| Some(b.stage?.name())).collect();
    let compared =
        if stages.is_empty() { String::new() } else { format!(" (compared: {})", Vec::from_iter(stages).join(", ")) };
    _ = match differences.same {
        true => writeln!(text, "No difference in {}{compared}.", count(all, "kernel")),
        false => writeln!(text, "{} of {} changed{compared}.", all - same, count(all, "kernel")),
    };
    text
}

fn summary(text: &mut String, build: &Comparison) {
    let title = if build.a == build.b { build.a.clone() } else { format!("{} and {}", build.a, build.b) };
    _ = writeln!(text, "{STRONG}{}{STRONG:#}", clean(&title));
    let mut rows: Vec<_> = build.settings.iter().flat_map(setting).collect();
    if !build.sources.is_empty() {
        rows.push(vec!["  source text".into(), format!("differs in {}", clean(&build.sources.join(", ")))]);
    }
    *text += &output::table(&rows);
    if let Some(why) = &build.not_compared {
        _ = writeln!(text, "  {WARNING}{}{WARNING:#}", clean(why));
    }
    for (_, kernel) in ranking::kernels(std::slice::from_ref(build)) {
        let only = only(kernel.state).map(|side| format!(": {side}")).unwrap_or_default();
        _ = writeln!(text, "\n{STRONG}kernel {}{STRONG:#}{only}", clean(&kernel.name));
        let mut rows: Vec<_> = kernel.figures.iter().flat_map(setting).collect();
        let (mut data, mut library) = (Vec::new(), Vec::new());
        for change in &kernel.code {
            match (change.library, change.data) {
                (true, _) => library.push(change.name.clone()),
                (false, true) => data.push(change.name.clone()),
                (false, false) => rows.push(vec![format!("  {}", name(change)), extent(change)]),
            }
        }
        for (what, changed) in [("data", data), ("library code", library)].iter().filter(|(_, all)| !all.is_empty()) {
            rows.push(vec![format!("  {what}"), format!("differs in {}", clean(&names::listing(changed, 3)))]);
        }
        *text += &output::table(&rows);
    }
    text.push('\n');
}

fn only(state: State) -> Option<&'static str> {
    match state {
        State::OnlyInA => Some("only in A"),
        State::OnlyInB => Some("only in B"),
        State::Same | State::Changed => None,
    }
}

fn setting(setting: &Setting) -> Vec<Vec<String>> {
    let [a, b] = [&setting.a, &setting.b].map(|value| clean(value.as_deref().unwrap_or("(none)")));
    let name = format!("  {}", clean(&setting.name));
    if a.len().max(b.len()) <= SHORT {
        return vec![vec![name, format!("{A}{a}{A:#} -> {B}{b}{B:#}")]];
    }
    vec![vec![name, format!("{A}- {a}{A:#}")], vec![String::new(), format!("{B}+ {b}{B:#}")]]
}

fn name(change: &CodeChange) -> String {
    format!("{}{}", clean(&change.name), if change.stub { " (entry stub)" } else { "" })
}

fn extent(change: &CodeChange) -> String {
    let CodeChange { removed, added, renamed, .. } = change;
    let parts = [
        (removed + added > 0).then(|| format!("{A}-{removed}{A:#} {B}+{added}{B:#} lines")),
        (*renamed > 0).then(|| format!("other registers in {renamed}")),
        (removed + added + renamed == 0).then(|| "uses what has changed".into()),
        change.see.as_ref().map(|kernel| format!("see {}", clean(kernel))),
    ];
    only(change.state).map_or(Vec::from_iter(parts.into_iter().flatten()).join(", "), String::from)
}

fn hunks(text: &mut String, kernel: &KernelChange, change: &CodeChange) {
    let user = if change.name == kernel.name { "kernel".into() } else { format!("of kernel {}", clean(&kernel.name)) };
    _ = writeln!(text, "{STRONG}{}{STRONG:#}  {FAINT}{user}{FAINT:#}", name(change));
    for hunk in &change.hunks {
        let source = hunk.source.as_ref().map(|source| format!(" {}", code(source))).unwrap_or_default();
        _ = writeln!(text, "{PLACE}@@{source}{PLACE:#}");
        hunk.lines.iter().for_each(|line| *text += &render::change(line));
    }
    text.push('\n');
}
