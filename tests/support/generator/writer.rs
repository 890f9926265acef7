//! Chooses statements from a seed, and writes their text.

use super::syntax::Expression::{self, Add, Blend, Element, Fetch, Late, Named, Number, Through};
use super::syntax::{Statement, binary, named};

pub const PRAGMA: &str = r#" _Pragma("OPENCL FP_CONTRACT OFF")"#;

pub struct Writer {
    pub state: u64,
    pub source: String,
    /// The integer variables in scope that may be assigned, and the loops' counters.
    pub variables: Vec<String>,
    pub counters: Vec<String>,
    pub is_faulty: bool,
    pub is_wide: bool,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    /// Writes a line, and gives its number.
    fn line(&mut self, depth: usize, text: &str) -> usize {
        let pragma = if self.is_wide && text.ends_with('{') { PRAGMA } else { "" };
        self.source += &format!("{}{text}{pragma}\n", "  ".repeat(depth));
        self.source.lines().count()
    }

    fn name(&mut self) -> Expression {
        let fixed = ["gid", "lid", "w.x", "w.w", "m.a", "m.v.y"].map(String::from);
        let names = [&fixed[..], &self.variables, &self.variables, &self.counters].concat();
        Named(names[self.below(names.len())].clone())
    }

    /// Its size is below 1000.
    fn leaf(&mut self) -> Expression {
        let (row, is_wide) = (["grid[0]", "grid[1]", "m.list"], self.is_wide);
        match self.below(if is_wide { 13 } else { 8 }) {
            8 => Element("table", binary(self.name(), "&", Number(3)).into()),
            9 => Element("GLOBAL(in)", binary(self.name(), "&", Number(6)).into()),
            10 => Through(row[self.below(3)], binary(self.name(), "&", Number(2)).into()),
            11 => Late(self.name().into()),
            12 => named("u.again"),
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

    pub fn assign(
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
    pub fn block(&mut self, depth: usize, length: usize, is_uniform: bool) -> Vec<(usize, Statement)> {
        let (outer, mut block) = (self.variables.len(), Vec::new());
        for _ in 0..length {
            let value = self.expression();
            let statement = match self.below(if depth < 3 { 12 } else { 8 }) {
                0..8 if self.is_wide && self.below(3) == 0 => self.wide_statement(depth, value),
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

    fn wide_statement(&mut self, depth: usize, value: Expression) -> (usize, Statement) {
        let element = Element(["grid[0]", "grid[1]"][self.below(2)], binary(self.name(), "&", Number(2)).into());
        match self.below(3) {
            0 => self.assign(depth, named("u.whole"), "=", value),
            1 => self.assign(depth, element, "=", value),
            _ => self.declare(depth, binary(Add(value.into()), "%", Number(1000))),
        }
    }

    /// An access that some work-items make out of bounds. What it reads is not used.
    fn fault(&mut self, depth: usize) -> (usize, Statement) {
        let (shift, kind) = (Number(self.below(3) as i64 + 1), self.below(if self.is_wide { 7 } else { 4 }));
        let value = match kind {
            4.. => Through(["grid[0]", "grid[1]", "m.list"][kind - 4], binary(named("lid"), "-", shift).into()),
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
