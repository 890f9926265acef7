//! What one work-item's variables were at each moment, worked out from the events of `trace` and from the source.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::support::Sandbox;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The line that declares it, or 0 for a parameter, and the last on which it is in scope.
    pub line: usize,
    end: usize,
    /// A part that the work-item has not written is null.
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub line: usize,
    variables: Vec<Variable>,
    /// The moment at which it came to that line.
    arrival: usize,
}

impl Frame {
    /// The variables that a name can mean on the frame's line.
    pub fn visible(&self) -> impl Iterator<Item = &Variable> {
        let in_scope = || self.variables.iter().filter(|it| (it.line..=it.end).contains(&self.line));
        in_scope().filter(move |it| !in_scope().any(|inner| inner.name == it.name && inner.line > it.line))
    }
}

/// The state just before one event.
pub struct Moment {
    pub file: String,
    pub line: usize,
    /// Whether the work-item comes to the line afresh, so that a breakpoint there must stop. At the head of a loop,
    /// gdb stops for the first time round alone.
    pub is_due: bool,
    /// The kernel's comes first.
    pub frames: Vec<Frame>,
    /// The variables that the line is about to declare, so that whatever they hold is wrong.
    pub unset: Vec<String>,
}

pub fn moments(sandbox: &Sandbox, events: &[Value]) -> Vec<Moment> {
    let (mut moments, mut frames) = (Vec::<Moment>::new(), Vec::<Frame>::new());
    for event in events {
        let text = |key: &str| event[key].as_str().unwrap();
        let (line, depth) = (event["line"].as_u64().unwrap() as usize, event["depth"].as_u64().unwrap() as usize);
        let source = sandbox.read(text("file"));
        let source: Vec<_> = source.lines().collect();
        frames.resize(depth + 1, Frame::default());
        if event["kind"] == "parameter" {
            let (name, value) = (text("name").into(), event["value"].clone());
            frames[depth].variables.push(Variable { name, line: 0, end: usize::MAX, value });
            continue;
        }
        let (before, code) = (std::mem::replace(&mut frames[depth].line, line), source[line - 1].trim());
        if code != "}" {
            let goes_round = before > line && (code.starts_with("for") || code.starts_with("while"));
            let file = text("file").rsplit('/').next().unwrap().into();
            frames[depth].arrival = if before == line { frames[depth].arrival } else { moments.len() };
            let is_due = before != line && !goes_round;
            moments.push(Moment { file, line, is_due, frames: frames.clone(), unset: Vec::new() });
        }
        if event["kind"] == "assign"
            && let Some(arrival) = moments.get_mut(frames[depth].arrival).filter(|arrival| arrival.is_due)
            && declaration(&source, line, text("name")).is_some_and(|(first, _)| first == line)
        {
            arrival.unset.push(text("name").into());
        }
        if event["kind"] == "assign" || event["kind"] == "store" {
            let target = event["element"].as_str().unwrap_or(text("name"));
            write(&mut frames, &source, target, &event["value"], event["kind"] == "store");
        }
    }
    moments
}

/// The trace's name for each address that a variable holds.
pub fn pointers(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::String(name) if !["NaN", "inf", "-inf"].contains(&&**name) => _ = found.insert(name.clone()),
        Value::Array(parts) => parts.iter().for_each(|part| pointers(part, found)),
        Value::Object(parts) => parts.values().for_each(|part| pointers(part, found)),
        _ => {}
    }
}

/// `target` is a variable or a part of one, such as `m.v.y` or `own[2]`. A store may be to a caller's, or to a buffer.
fn write(frames: &mut [Frame], source: &[&str], target: &str, value: &Value, is_store: bool) {
    let steps: Vec<_> = target.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
    let name = steps[0];
    for (distance, frame) in frames.iter_mut().rev().enumerate() {
        if let Some((line, end)) = declaration(source, frame.line, name).filter(|_| distance == 0)
            && !frame.variables.iter().any(|it| it.name == name && it.line == line)
        {
            frame.variables.push(Variable { name: name.into(), line, end, value: Value::Null });
        }
        let line = frame.visible().find(|it| it.name == name).map(|it| it.line);
        let found = frame.variables.iter_mut().find(|it| it.name == name && Some(it.line) == line);
        if let Some(variable) = found.filter(|it| !(is_store && it.value.is_string())) {
            return set(&mut variable.value, &steps[1..], value);
        }
    }
    assert!(is_store, "nothing declares {target}");
}

fn set(whole: &mut Value, steps: &[&str], value: &Value) {
    let Some((&step, rest)) = steps.split_first() else { return *whole = value.clone() };
    if whole.is_object() {
        // The union in language.h.
        if let (Some(_), "real") = (whole.get("bits"), step) {
            whole["bits"] = json!((value.as_f64().unwrap() as f32).to_bits());
        }
        return set(&mut whole[step], rest, value);
    }
    let mut parts = whole.as_array().cloned().unwrap_or_default();
    let places: Vec<usize> = match (step.parse(), step) {
        (Ok(index), _) => vec![index],
        (_, "hi") => (parts.len() / 2..parts.len()).collect(),
        _ => step.chars().map(|lane| "xyzw".find(lane).unwrap()).collect(),
    };
    parts.resize(parts.len().max(places.iter().max().unwrap() + 1), Value::Null);
    if let [place] = places[..] {
        set(&mut parts[place], rest, value);
    } else {
        let mut lanes = places.iter().map(|&place| parts[place].clone()).collect();
        set(&mut lanes, rest, value);
        places.iter().enumerate().for_each(|(lane, &place)| parts[place] = lanes[lane].clone());
    }
    *whole = parts.into();
}

/// The first and last line of the scope of the local variable that `name` means on a line. Indentation tells.
fn declaration(source: &[&str], line: usize, name: &str) -> Option<(usize, usize)> {
    let word = regex_lite::escape(name);
    let declares = Regex::new(&format!(r"(^\s+|[;{{]\s*|for \()(\w+ )+\*?([^;]*, )?{word}\s*[=;,\[]")).unwrap();
    let statement = Regex::new(r"^\W*(return|else|do) ").unwrap();
    let indent = |text: &str| text.len() - text.trim_start().len();
    (1..=line).rev().find_map(|first| {
        let text = source[first - 1];
        let found = declares.find(text).filter(|found| !statement.is_match(found.as_str()))?;
        let inner = indent(text) + usize::from(found.as_str().starts_with("for ("));
        let is_inside =
            |text: &&&str| indent(text) >= inner || text.is_empty() || text.starts_with('#') || text.ends_with(':');
        let is_in_braces = text[..=found.start()].contains('{');
        let end = first + if is_in_braces { 0 } else { source[first..].iter().take_while(is_inside).count() };
        (end >= line).then_some((first, end))
    })
}
