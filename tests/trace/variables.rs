//! The variables on the page of a trace. They are held to the JSON at every step of seeded kernels.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use regex_lite::Regex;
use serde_json::Value;

use super::names::with_shared_names;
use super::{list, traced};
use crate::report::browser::Browser;
use crate::support::generator::Generated;
use crate::support::{On, Sandbox};

/// The texts of the variables and of the memory, at each step of the page that these flags give.
fn steps(sandbox: &Sandbox, flags: &str) -> Vec<[Vec<String>; 2]> {
    sandbox.run(On::Intel, &format!("trace {flags} --html t.html")).success();
    let mut page = Browser::open(sandbox, &sandbox.path("t.html"), "");
    let script = "(slider => Array.from({ length: Number(slider.max) + 1 }, (_, step) => {
        slider.value = step;
        slider.dispatchEvent(new Event('input'));
        return ['.variables-list', '.memory'].map(list => [...document.querySelector(list).children].map(it => it.textContent));
    }))(document.querySelector('input[type=range]'))";
    let steps = serde_json::from_value(page.eval(script)).unwrap();
    page.assert_quiet();
    steps
}

#[test]
fn a_write_through_a_parameter_of_the_same_name_reaches_the_variable() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("page/same-name.cl", "k.cl");
    let steps = steps(&sandbox, "k.cl");
    assert_eq!(steps.last().unwrap(), &[vec!["out = out", "total = 6"], vec!["out[0] = 6"]]);
    assert!(steps.contains(&[vec!["amount = 2".into(), "total = &total".into()], vec!["total = 3".into()]]));
}

#[test]
fn a_value_that_was_changed_under_another_name_is_gone_or_marked() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = Sandbox::with(&[]);
    let kernel = "kernel void k(global int *out, global int *flag)
{
    union { int bits; float real; } u;
    u.real = 2;
    u.bits = 1;
    int4 v;
    v.lo = 1;
    v.s1 = 2;
    v.z = 3;
    v[2] = 4;
    struct { int a, b; } s;
    s.a = s.b = 5;
    int *p = &s.b;
    *p = 6;
    int expected = 9;
    atomic_compare_exchange_strong((global atomic_int *)flag, &expected, 1);
    out[0] = 7;
    atomic_inc(out);
    int far = 1, *both[1] = {&far};
    *both[0] = 8;
}";
    sandbox.write("k.cl", kernel);
    let steps = steps(&sandbox, "k.cl --global 1 --arg out[1]=0 --arg flag[1]=0 --options=-cl-std=CL2.0");
    let [variables, memory] = &steps[steps.len() - 2];
    let shown = |start: &str| variables.iter().filter(|text| text.starts_with(start)).collect::<Vec<_>>();
    assert_eq!(shown("u"), ["u.bits = 1"]);
    assert_eq!(shown("v"), ["v.lo = (1, 1) (changed in part since)", "v.s1 = 2", "v[2] = 4"]);
    assert_eq!(shown("s"), ["s (bytes 4..8) = 6", "s.a = 5"]);
    assert_eq!(shown("expected"), ["expected = 0"]);
    assert_eq!(memory, &["out[0] = 7 (changed since)"]);
    assert_eq!(shown("far"), ["far = 1"]);
    let last = &steps.last().unwrap()[0];
    assert!(
        last.contains(&"far = 1 (may have changed since)".into()) && last.contains(&"u.bits = 1".into()),
        "{last:?}"
    );
}

/// Each number of a value, by its path: `m.v[1]`.
fn numbers(path: String, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Array(items) => (0..).zip(items).flat_map(|(at, item)| numbers(format!("{path}[{at}]"), item)).collect(),
        Value::Object(_) => {
            ["a", "v", "list"].iter().flat_map(|it| numbers(format!("{path}.{it}"), &value[it])).collect()
        }
        _ => vec![(path, value.as_str().map_or(value.to_string(), Into::into))],
    }
}

fn path(name: &str) -> String {
    (0..).zip([".x", ".y", ".z", ".w"]).fold(name.into(), |name, (at, lane)| name.replace(lane, &format!("[{at}]")))
}

fn root(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap()
}

/// The lines on which each private variable is in scope. The names are unique, and each line has one statement.
fn scopes(source: &str) -> BTreeMap<&str, RangeInclusive<usize>> {
    let declaration = Regex::new(r"(local )?\b(?:int4?|Mix) \*?(\w+)(?:[,;)\[]| =)").unwrap();
    let (lines, mut scopes): (Vec<_>, _) = (source.lines().collect(), BTreeMap::new());
    let indent = |line: &str| line.len() - line.trim_start().len();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.starts_with("typedef")) {
        let inside = indent(line) + usize::from(line.ends_with('{'));
        let length = lines[index + 1..].iter().take_while(|later| indent(later) >= inside).count();
        for found in declaration.captures_iter(line).filter(|found| found.get(1).is_none()) {
            assert!(scopes.insert(found.get(2).unwrap().as_str(), index + 1..=index + 2 + length).is_none());
        }
    }
    scopes
}

/// The JSON comes from `source`, where a name is enough to tell a variable. The page comes from the same kernel without
/// the names' suffixes, as in `a_12`. Gives how many hidden variables were on show.
fn hold_to_json(source: &str, flags: &str) -> usize {
    let (sandbox, suffix) = (Sandbox::with(&[]), Regex::new(r"_\d+").unwrap());
    let plain = |text: &str| suffix.replace_all(text, "").into_owned();
    sandbox.write("unique.cl", source);
    sandbox.write("k.cl", plain(source));
    let trace = traced(&sandbox, On::Intel, &format!("unique.cl {flags}"), 0);
    let (events, steps, scopes) = (list(&trace["events"]), steps(&sandbox, &format!("k.cl {flags}")), scopes(source));
    assert_eq!(events.len(), steps.len());
    let entry = Regex::new(r"^(.*?) = (.*?)(?: \(((?:changed|hidden).*)\))?$").unwrap();
    let number = Regex::new(r"-?\d+").unwrap();
    // For each call that is under way, the numbers of its variables, in the order of their layout.
    let (mut calls, mut hidden) = (Vec::<Vec<(String, String)>>::new(), 0);
    for (step, (event, [shown, _])) in events.iter().zip(&steps).enumerate() {
        let [line, depth] = ["line", "depth"].map(|key| event[key].as_u64().unwrap() as usize);
        calls.resize(depth + 1, Vec::new());
        calls[depth].retain(|(path, _)| scopes[root(path)].contains(&line));
        let name = path(event.get("element").unwrap_or(&event["name"]).as_str().unwrap());
        if ["parameter", "assign", "store"].iter().any(|kind| event["kind"] == *kind)
            && scopes.contains_key(root(&name))
            && !name.starts_with("out[")
        {
            let owner = calls.iter().position(|call| call.iter().any(|(path, _)| root(path) == root(&name)));
            let call = &mut calls[owner.unwrap_or(depth)];
            for (path, value) in numbers(name, &event["value"]) {
                match call.iter_mut().find(|(known, _)| *known == path) {
                    Some((_, old)) => *old = value,
                    None => call.push((path, value)),
                }
            }
        }

        let context = format!("step {step}, at line {line}: {shown:?}\n{source}");
        let mut on_page = BTreeMap::new();
        let mut unclaimed: Vec<_> = shown.iter().map(|text| entry.captures(text).unwrap()).collect();
        for (variable, _) in scopes.iter().filter(|(name, _)| calls[depth].iter().any(|(path, _)| root(path) == **name))
        {
            let hides = |(other, lines): (&&str, &RangeInclusive<usize>)| {
                plain(other) == plain(variable) && lines.contains(&line) && lines.start() > scopes[variable].start()
            };
            // The page does not tell two hidden variables of one name apart, so the generator makes no such pair.
            let is_hidden = scopes.iter().any(hides);
            hidden += usize::from(is_hidden);
            let says =
                |entry: &regex_lite::Captures<'_>, word| entry.get(3).is_some_and(|it| it.as_str().contains(word));
            // A whole comes before its parts.
            for entry in
                unclaimed.extract_if(.., |it| root(&it[1]) == plain(variable) && says(it, "hidden") == is_hidden)
            {
                let whole = path(&entry[1]).replacen(&plain(variable), variable, 1);
                let is_part = |path: &str| path.strip_prefix(&whole).is_some_and(|rest| root(rest).is_empty());
                let parts: Vec<_> = calls[depth].iter().filter(|(path, _)| is_part(path)).collect();
                let values = match parts.len() {
                    1 => vec![&entry[2]],
                    _ => number.find_iter(&entry[2]).map(|found| found.as_str()).collect(),
                };
                assert_eq!(parts.len(), values.len(), "{whole}, {context}");
                for ((path, right), value) in parts.into_iter().zip(values) {
                    assert!(plain(right) == value || says(&entry, "changed in part"), "{path} is {right}, {context}");
                    on_page.insert(path.clone(), value.to_owned());
                }
            }
        }
        assert!(unclaimed.is_empty(), "{unclaimed:?} are not in scope, {context}");
        assert_eq!(
            on_page,
            calls[depth].iter().map(|(path, value)| (path.clone(), plain(value))).collect(),
            "{context}"
        );
    }
    hidden
}

fn seeds(seeds: std::ops::Range<u64>) {
    let mut hidden = 0;
    for seed in seeds {
        hold_to_json(&Generated::new(seed).source, "--global 24 --local 8 --arg in=iota --work-item 7");
        hidden += hold_to_json(&with_shared_names(seed), "--global 1");
    }
    assert!(hidden > 0);
}

#[test]
fn the_page_has_the_values_of_the_json_at_every_step() {
    need!(On::Intel, "clang-16", "chromium");
    seeds(1..2);
}

#[test]
fn the_page_has_them_in_many_kernels() {
    need!(On::Intel, "clang-16", "chromium");
    seeds(2..7);
}
