//! Runs a generated kernel on the host.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::syntax::Expression::{self, Add, Binary, Blend, Element, Fetch, Late, Named, Number, Through};
use super::syntax::Statement;
use super::{Outcome, Write};

/// It takes all work-items through each statement before the next, which is one order that barriers allow.
pub struct Machine {
    pub items: Vec<HashMap<String, Value>>,
    pub tiles: Vec<i64>,
    pub local: usize,
    pub outcome: Outcome,
}

impl Machine {
    fn note(&mut self, item: usize, line: usize, name: &str, value: Value) {
        self.outcome.writes[item].push(Write { line, name: name.into(), value });
    }

    /// A variable, or the part of one that a name such as `m.v.y` or `own[2]` stands for.
    fn part(&mut self, item: usize, name: &str) -> &mut Value {
        let name = if name == "u.again" { "u.whole" } else { name };
        let mut steps = name.split(['.', '[']).map(|step| step.trim_end_matches(']'));
        let whole = self.items[item].entry(steps.next().unwrap().into()).or_default();
        steps.fold(whole, |value, step| match step.parse().ok().or("xyzw".find(step)) {
            Some(index) => &mut value[index],
            None => &mut value[step],
        })
    }

    pub fn set(&mut self, item: usize, line: usize, name: &str, value: Value) {
        *self.part(item, name) = value.clone();
        self.note(item, line, name, value);
    }

    fn element(&mut self, item: usize, line: usize, array: &str, index: i64) -> i64 {
        let length = match array {
            "in" | "GLOBAL(in)" => self.items.len(),
            "own" | "table" => 4,
            "m.list" | "grid[0]" | "grid[1]" => 3,
            _ => 64,
        };
        match array {
            _ if !(0..length as i64).contains(&index) => {
                self.outcome.faults.push((line, item));
                0
            }
            "in" | "GLOBAL(in)" => {
                self.outcome.read.insert(index);
                index
            }
            "table" => 10 * index,
            "tile" => self.tiles[item - item % self.local + index as usize],
            _ => self.part(item, &format!("{array}[{index}]")).as_i64().unwrap(),
        }
    }

    fn value(&mut self, item: usize, line: usize, expression: &Expression) -> i64 {
        match expression {
            Number(value) => *value,
            Named(name) => self.part(item, name).as_i64().unwrap(),
            Add(value) => {
                let (value, count) = (self.value(item, line, value), self.part(item, "count"));
                std::mem::replace(count, json!(count.as_i64().unwrap() + value)).as_i64().unwrap()
            }
            Late(x) => {
                let x = self.value(item, line, x);
                self.note(item, 1000, "x", json!(x));
                x / 2
            }
            Element(array, index) | Through(array, index) => {
                let index = self.value(item, line, index);
                self.element(item, line, array, index)
            }
            Binary(a, _, b) | Blend(a, b) | Fetch(a, b) => {
                let (a, b) = (self.value(item, line, a), self.value(item, line, b));
                let Binary(_, operator, _) = expression else { return self.call(item, expression, a, b) };
                match *operator {
                    "+" => a + b,
                    "-" => a - b,
                    "*" => a * b,
                    "/" => a / b,
                    "%" => a % b,
                    "&" => a & b,
                    "^" => a ^ b,
                    ">>" => a >> b,
                    _ => (a < b).into(),
                }
            }
        }
    }

    fn call(&mut self, item: usize, function: &Expression, a: i64, b: i64) -> i64 {
        let (writes, result) = if let Blend(..) = function {
            ([(2, "x", json!(a)), (2, "y", json!(b)), (3, "sum", json!(a * 3 + b))], (a * 3 + b) % 1000)
        } else {
            let (row, got) =
                (if a == 0 { "in".into() } else { format!("in + {a}") }, self.element(item, 7, "in", a + b));
            ([(6, "row", json!(row)), (6, "at", json!(b)), (7, "got", json!(got))], got)
        };
        writes.into_iter().for_each(|(line, name, value)| self.note(item, line, name, value));
        result
    }

    pub fn block(&mut self, block: &[(usize, Statement)], items: &[usize]) {
        for &(line, ref statement) in block.iter().filter(|_| !items.is_empty()) {
            self.outcome.runs.entry(line).or_default().push(items.into());
            match statement {
                Statement::If(condition, yes, no) => {
                    let (taken, others): (Vec<_>, Vec<_>) =
                        items.iter().partition(|&&item| self.value(item, line, condition) != 0);
                    self.block(yes, &taken);
                    self.block(no, &others);
                }
                Statement::For(counter, limit, body) => {
                    let (mut items, mut turn) = (items.to_vec(), 0);
                    while !items.is_empty() {
                        items.iter().for_each(|&item| self.set(item, line, counter, json!(turn)));
                        items.retain(|&item| turn < self.value(item, line, limit));
                        self.block(body, &items);
                        turn += 1;
                    }
                }
                _ => items.iter().for_each(|&item| self.simple(item, line, statement)),
            }
        }
    }

    fn simple(&mut self, item: usize, line: usize, statement: &Statement) {
        match statement {
            Statement::Declare(name, value) => {
                let value = self.value(item, line, value);
                self.set(item, line, name, json!(value));
            }
            Statement::Assign(target, operator, value) => {
                let value = self.value(item, line, value);
                let value = if *operator == "=" { value } else { self.value(item, line, target) % value };
                let Element(array, index) = target else {
                    return self.set(item, line, &target.to_string(), json!(value));
                };
                let name = format!("{array}[{}]", self.value(item, line, index));
                match *array {
                    "tile" => self.tiles[item] = value,
                    "counts" => *self.part(item, "count") = json!(value),
                    "out" => self.outcome.out[item] = value,
                    _ => *self.part(item, &name) = json!(value),
                }
                self.note(item, line, &name, json!(value));
            }
            Statement::Stir(factor, value) => {
                let (value, lanes) = (self.value(item, line, value), self.part(item, "w").as_array().unwrap().clone());
                let stirred = lanes.iter().rev().map(|lane| (lane.as_i64().unwrap() * factor + value) % 1000);
                self.set(item, line, "w", stirred.collect());
            }
            Statement::Copy(name) => {
                let copy = self.part(item, "m").clone();
                self.set(item, line, name, copy);
            }
            Statement::Barrier | Statement::If(..) | Statement::For(..) => {}
        }
    }
}
