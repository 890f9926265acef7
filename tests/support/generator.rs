//! Seeded kernels, with every value that each work-item gives its variables worked out here on the host.
//!
//! A kernel has one statement on each line. It uses integers, vectors, a struct, arrays, branches, loops, calls and
//! barriers, and has no race and no overflow.

use std::collections::HashMap;

use serde_json::{Value, json};

/// What goes before every kernel. [`Machine::call`] does the same.
const HELPERS: &str = "\
typedef struct { int a; int2 v; int list[3]; } Mix;
int blend(int x, int y) {
  int sum = x * 3 + y;
  return sum % 1000;
}
int fetch(global const int *row, int at) {
  int got = row[at];
  return got;
}
kernel void generated(global const int *in, global int *out) {
  local int tile[64];
  int gid = get_global_id(0);
  int lid = get_local_id(0);
  int size = get_local_size(0);
  int4 w = (int4)(gid, lid, 2, -3);
  Mix m = {gid, (int2)(4, lid), {5, 6, 7}};
  int own[4] = {1, gid, 3, lid};
";
const FIRST_LINE: usize = 18;

/// A value that a work-item gave a variable, a part of one, or an element of memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub line: usize,
    pub name: String,
    pub value: Value,
}

/// The same, from the events of `trace --format json`.
pub fn writes_in(events: &[Value]) -> Vec<Write> {
    let writes = events.iter().filter_map(|event| {
        let is_write = event["kind"] == "assign"
            || event["kind"] == "store"
            || event["kind"] == "parameter" && event["depth"] != 0;
        let (line, name) = (event["line"].as_u64()? as usize, event["name"].as_str()?.into());
        is_write.then(|| Write { line, name, value: event["value"].clone() })
    });
    writes.collect()
}

/// The kernel `generated(in, out)`, for `in` counting up from 0 and a local size of at most 64.
pub struct Generated {
    pub source: String,
    body: Vec<(usize, Statement)>,
}

/// What a launch does.
pub struct Outcome {
    /// For each work-item, in order, with the parameters of the functions that it calls.
    pub writes: Vec<Vec<Write>>,
    pub out: Vec<i64>,
    /// Each line that goes out of bounds, with the lowest work-item that does so there.
    pub faults: Vec<(usize, usize)>,
}

#[derive(Clone)]
enum Expression {
    Number(i64),
    /// A variable, a lane or a field.
    Named(String),
    /// `in`, `own`, `m.list` or `tile`.
    Element(&'static str, Box<Expression>),
    Binary(Box<Expression>, &'static str, Box<Expression>),
    Blend(Box<Expression>, Box<Expression>),
    /// `in[offset + at]`, through a pointer and a call.
    Fetch(Box<Expression>, Box<Expression>),
}
use Expression::{Binary, Blend, Element, Fetch, Named, Number};

enum Statement {
    Declare(String, Expression),
    Assign(Expression, &'static str, Expression),
    /// `w = (w.wzyx * N + X) % 1000`
    Stir(i64, Expression),
    /// `Mix NAME = m`
    Copy(String),
    If(Expression, Vec<(usize, Statement)>, Vec<(usize, Statement)>),
    For(String, Expression, Vec<(usize, Statement)>),
    Barrier,
}

fn binary(left: Expression, operator: &'static str, right: Expression) -> Expression {
    Binary(left.into(), operator, right.into())
}

fn named(name: &str) -> Expression {
    Named(name.into())
}

impl std::fmt::Display for Expression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Number(value) => write!(f, "{value}"),
            Named(name) => f.write_str(name),
            Element(array, index) => write!(f, "{array}[{index}]"),
            Binary(left, operator, right) => write!(f, "({left} {operator} {right})"),
            Blend(x, y) => write!(f, "blend({x}, {y})"),
            Fetch(offset, at) => write!(f, "fetch(in + {offset}, {at})"),
        }
    }
}

struct Writer {
    state: u64,
    source: String,
    /// The integer variables in scope that may be assigned, and the loops' counters.
    variables: Vec<String>,
    counters: Vec<String>,
    is_faulty: bool,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    /// Writes a line, and gives its number.
    fn line(&mut self, depth: usize, text: &str) -> usize {
        self.source += &format!("{}{text}\n", "  ".repeat(depth));
        self.source.lines().count()
    }

    fn name(&mut self) -> Expression {
        let fixed = ["gid", "lid", "w.x", "w.w", "m.a", "m.v.y"].map(String::from);
        let names = [&fixed[..], &self.variables, &self.variables, &self.counters].concat();
        Named(names[self.below(names.len())].clone())
    }

    /// Its size is below 1000.
    fn leaf(&mut self) -> Expression {
        match self.below(8) {
            0 => Number(self.below(40) as i64 + 1),
            1 => Element("in", named("gid").into()),
            2 => Element("own", binary(self.name(), "&", Number(3)).into()),
            3 => Element("m.list", binary(self.name(), "&", Number(1)).into()),
            _ => self.name(),
        }
    }

    /// So is this one's.
    fn expression(&mut self) -> Expression {
        let (a, b, c) = (self.leaf(), self.leaf(), self.leaf());
        let wide = match self.below(7) {
            0 => binary(binary(a, "*", b), "+", c),
            1 => binary(a, "/", binary(binary(b, "&", Number(7)), "+", Number(1))),
            2 => binary(binary(a, "^", b), "-", c),
            3 => binary(Blend(a.into(), b.into()), "+", c),
            4 => binary(Fetch(binary(named("gid"), "-", named("lid")).into(), named("lid").into()), "*", a),
            5 => binary(binary(a, "<", b), "+", binary(c, ">>", Number(1))),
            _ => binary(a, "-", b),
        };
        binary(wide, "%", Number(1000))
    }

    fn assign(
        &mut self,
        depth: usize,
        target: Expression,
        operator: &'static str,
        value: Expression,
    ) -> (usize, Statement) {
        (self.line(depth, &format!("{target} {operator} {value};")), Statement::Assign(target, operator, value))
    }

    fn declare(&mut self, depth: usize, value: Expression) -> (usize, Statement) {
        let name = format!("v{}", self.source.lines().count() + 1);
        self.variables.push(name.clone());
        (self.line(depth, &format!("int {name} = {value};")), Statement::Declare(name, value))
    }

    /// All of a group come to a block that `is_uniform`, so it may hold barriers.
    fn block(&mut self, depth: usize, length: usize, is_uniform: bool) -> Vec<(usize, Statement)> {
        let (outer, mut block) = (self.variables.len(), Vec::new());
        for _ in 0..length {
            let value = self.expression();
            let statement = match self.below(if depth < 3 { 12 } else { 8 }) {
                0 if !self.variables.is_empty() => {
                    let target = self.below(self.variables.len());
                    self.assign(depth, Named(self.variables[target].clone()), "=", value)
                }
                1 => {
                    let (target, operator) =
                        (named(["w.x", "m.a", "m.v.y"][self.below(3)]), ["=", "%="][self.below(2)]);
                    let divisor = binary(binary(value.clone(), "&", Number(63)), "+", Number(2));
                    self.assign(depth, target, operator, if operator == "=" { value } else { divisor })
                }
                2 => {
                    let target = Element(["own", "m.list"][self.below(2)], binary(self.name(), "&", Number(1)).into());
                    self.assign(depth, target, "=", value)
                }
                3 => {
                    let factor = self.below(9) as i64 + 1;
                    (
                        self.line(depth, &format!("w = (w.wzyx * {factor} + {value}) % 1000;")),
                        Statement::Stir(factor, value),
                    )
                }
                4 => {
                    let name = format!("m{}", self.source.lines().count() + 1);
                    (self.line(depth, &format!("Mix {name} = m;")), Statement::Copy(name))
                }
                5 | 6 if self.is_faulty => self.fault(depth),
                8 => {
                    let condition = binary(value, "&", Number(1));
                    let (line, yes) =
                        (self.line(depth, &format!("if ({condition}) {{")), self.block(depth + 1, 2, false));
                    let (_, no) = (self.line(depth, "} else {"), self.block(depth + 1, 1, false));
                    self.line(depth, "}");
                    (line, Statement::If(condition, yes, no))
                }
                9 => {
                    let (counter, is_fixed) = (format!("i{}", self.source.lines().count() + 1), self.below(2) == 0);
                    let limit = if is_fixed { Number(2) } else { binary(named("gid"), "&", Number(3)) };
                    let line =
                        self.line(depth, &format!("for (int {counter} = 0; {counter} < {limit}; {counter}++) {{"));
                    self.counters.push(counter.clone());
                    let body = self.block(depth + 1, 3, is_uniform && is_fixed);
                    self.counters.pop();
                    self.line(depth, "}");
                    (line, Statement::For(counter, limit, body))
                }
                10 | 11 if is_uniform => {
                    block.push(self.assign(depth, Element("tile", named("lid").into()), "=", value));
                    block.push((self.line(depth, "barrier(CLK_LOCAL_MEM_FENCE);"), Statement::Barrier));
                    let neighbour = binary(binary(named("lid"), "+", Number(1)), "%", named("size"));
                    block.push(self.declare(depth, Element("tile", neighbour.into())));
                    (self.line(depth, "barrier(CLK_LOCAL_MEM_FENCE);"), Statement::Barrier)
                }
                _ => self.declare(depth, value),
            };
            block.push(statement);
        }
        if depth > 1 {
            self.variables.truncate(outer);
        }
        block
    }

    /// An access that some work-items make out of bounds. What it reads is not used.
    fn fault(&mut self, depth: usize) -> (usize, Statement) {
        let (shift, kind) = (Number(self.below(3) as i64 + 1), self.below(4));
        let value = match kind {
            0 => Element("in", binary(named("gid"), "+", shift).into()),
            1 => Element("in", binary(named("gid"), "-", shift).into()),
            2 => Fetch(named("gid").into(), shift.into()),
            _ => Element("own", binary(named("lid"), "+", shift).into()),
        };
        let declared = self.declare(depth, value);
        self.variables.pop();
        declared
    }
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        Self::with(seed, false)
    }

    /// One that also reads out of bounds.
    pub fn faulty(seed: u64) -> Self {
        Self::with(seed, true)
    }

    fn with(seed: u64, is_faulty: bool) -> Self {
        let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut writer =
            Writer { state, source: HELPERS.into(), variables: Vec::new(), counters: Vec::new(), is_faulty };
        assert_eq!(HELPERS.lines().count() + 1, FIRST_LINE);
        let mut body = writer.block(1, 12, true);
        let mut sum = binary(named("w.y"), "+", Element("own", Number(1).into()));
        writer.variables.iter().for_each(|name| sum = binary(sum.clone(), "+", named(name)));
        body.push(writer.assign(1, Element("out", named("gid").into()), "=", sum));
        Self { source: writer.source + "}\n", body }
    }

    pub fn run(&self, global: usize, local: usize) -> Outcome {
        let items = (0..global).map(|_| HashMap::new()).collect();
        let outcome = Outcome { writes: vec![Vec::new(); global], out: vec![0; global], faults: Vec::new() };
        let mut machine = Machine { items, tiles: vec![0; global], local, outcome };
        for item in 0..global {
            let (gid, lid) = (item, item % local);
            let mix = json!({ "a": gid, "v": [4, lid], "list": [5, 6, 7] });
            let values = [json!(gid), json!(lid), json!(local), json!([gid, lid, 2, -3]), mix, json!([1, gid, 3, lid])];
            for (line, (name, value)) in (12..).zip(["gid", "lid", "size", "w", "m", "own"].into_iter().zip(values)) {
                machine.set(item, line, name, value);
            }
        }
        machine.block(&self.body, &Vec::from_iter(0..global));
        machine.outcome.faults.sort();
        machine.outcome.faults.dedup_by_key(|(line, _)| *line);
        machine.outcome
    }
}

/// It takes all work-items through each statement before the next, which is one order that barriers allow.
struct Machine {
    items: Vec<HashMap<String, Value>>,
    tiles: Vec<i64>,
    local: usize,
    outcome: Outcome,
}

impl Machine {
    fn note(&mut self, item: usize, line: usize, name: &str, value: Value) {
        self.outcome.writes[item].push(Write { line, name: name.into(), value });
    }

    /// A variable, or the part of one that a name such as `m.v.y` or `own[2]` stands for.
    fn part(&mut self, item: usize, name: &str) -> &mut Value {
        let mut steps = name.trim_end_matches(']').split(['.', '[']);
        let whole = self.items[item].entry(steps.next().unwrap().into()).or_default();
        steps.fold(whole, |value, step| match step.parse().ok().or("xyzw".find(step)) {
            Some(index) => &mut value[index],
            None => &mut value[step],
        })
    }

    fn set(&mut self, item: usize, line: usize, name: &str, value: Value) {
        *self.part(item, name) = value.clone();
        self.note(item, line, name, value);
    }

    fn element(&mut self, item: usize, line: usize, array: &str, index: i64) -> i64 {
        let length = match array {
            "in" => self.items.len(),
            "own" => 4,
            _ => 64,
        };
        match array {
            _ if !(0..length as i64).contains(&index) => {
                self.outcome.faults.push((line, item));
                0
            }
            "in" => index,
            "tile" => self.tiles[item - item % self.local + index as usize],
            _ => self.part(item, &format!("{array}[{index}]")).as_i64().unwrap(),
        }
    }

    fn value(&mut self, item: usize, line: usize, expression: &Expression) -> i64 {
        match expression {
            Number(value) => *value,
            Named(name) => self.part(item, name).as_i64().unwrap(),
            Element(array, index) => {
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

    fn block(&mut self, block: &[(usize, Statement)], items: &[usize]) {
        for &(line, ref statement) in block {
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
