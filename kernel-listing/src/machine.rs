//! A code object as a listing: its instructions or, with no disassembler, the addresses that came from each line.
//!
//! A disassembler prints distances. Here a branch gets a label, and any other reference its symbol in a comment, so
//! that the listing reads like assembly.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use dwarf_check::inspect::{Architecture, Function};

use crate::{Body, Code, Definition, Dialect, Kind, Line, Part, Program, Syntax, Trace};

/// What a disassembler makes of some bytes.
pub struct Instruction {
    pub size: usize,
    /// `None` if they are no instruction that it knows.
    pub text: Option<String>,
}

/// Gives the instructions in these bytes, which lie at this address.
pub type Disassemble = Box<dyn FnMut(u64, &[u8]) -> Option<Vec<Instruction>>>;

/// What stands for bytes that are no instruction.
pub const UNDECODED: &str = "(undecoded)";

struct Machine {
    code: Rc<Code>,
    dialect: Dialect,
    disassemble: Option<RefCell<Disassemble>>,
    data: HashMap<String, usize>,
}

impl Part {
    /// A code object.
    pub fn machine(code: Rc<Code>, disassemble: Option<Disassemble>) -> Self {
        let dialect = match code.map.architecture() {
            _ if disassemble.is_none() => Dialect::Other,
            Architecture::Amd(_) => Dialect::Amd,
            Architecture::X86_64 => Dialect::X86,
            Architecture::AArch64 => Dialect::Arm,
            _ => Dialect::Other,
        };
        let data: HashMap<_, _> =
            code.map.data().iter().enumerate().map(|(index, it)| (it.name.clone(), index)).collect();
        let functions = code.map.functions().iter().map(|function| (&function.name, true));
        let names = functions.chain(code.map.data().iter().map(|datum| (&datum.name, false)));
        let definitions = names.map(|(name, is_function)| Definition { name: name.clone(), lines: 0..0, is_function });
        let machine = Machine { code: code.clone(), dialect, disassemble: disassemble.map(RefCell::new), data };
        Self::new(Rc::default(), definitions.collect(), machine).for_kernel(code.kernel.clone())
    }
}

impl Syntax for Machine {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn parse(&self, _part: &Part, definition: &Definition, program: &dyn Program) -> Body {
        let Self { code, .. } = self;
        let Some(function) = code.function(&definition.name).filter(|_| definition.is_function) else {
            let bytes = self.data.get(&definition.name).map_or(&[][..], |&index| &code.map.data()[index].bytes);
            let line = |bytes: &[u8]| Line::new(Kind::Data, 0, hex(bytes, true));
            return Body { lines: bytes.chunks(16).map(line).collect(), ..Body::default() };
        };
        let mut body = self.instructions(function, program).unwrap_or_else(|| self.ranges(function, program));
        body.mentions.extend(function.calls.iter().map(|&callee| code.map.functions()[callee].name.clone()));
        body.mentions.push(format!("{}.kd", function.name));
        body
    }
}

/// `bytes` as 32-bit words where they can be and are wanted, and otherwise one by one.
fn hex(bytes: &[u8], as_words: bool) -> String {
    let parts: Vec<_> = match bytes.as_chunks() {
        (words, []) if as_words => words.iter().map(|word| format!("{:08x}", u32::from_le_bytes(*word))).collect(),
        _ => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
    };
    parts.join(" ")
}

/// `12`, `-0x10`, `#8`, `lit(0x40)`.
fn number(text: &str) -> Option<i64> {
    let text = text.rsplit('(').next()?.trim_matches([' ', '#', ')']);
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16));
    Some(value.ok()?.cast_signed().wrapping_mul(sign))
}

/// An address that an instruction works out from its own.
enum Reference {
    /// Its last operand is where it jumps to.
    Branch(u64),
    Other(u64),
}

/// `counters` are the registers that hold a copy of the program counter, by their first number, with its value.
fn reference(dialect: Dialect, text: &str, at: &Range<u64>, counters: &mut HashMap<String, u64>) -> Option<Reference> {
    let (mnemonic, operands) = text.split_once(' ')?;
    let last = || number(operands.rsplit(',').next()?);
    let first = || operands.trim_start_matches(['s', '[']).split([',', ':']).next().unwrap_or_default().to_owned();
    Some(match (dialect, mnemonic) {
        (Dialect::Amd, _) if mnemonic == "s_branch" || mnemonic.starts_with("s_cbranch_") => {
            Reference::Branch(at.end.wrapping_add_signed(4 * i64::from(last()? as i16)))
        }
        (Dialect::Amd, "s_getpc_b64" | "s_get_pc_i64") => {
            counters.insert(first(), at.end);
            return None;
        }
        (Dialect::Amd, "s_add_u32" | "s_add_co_u32" | "s_add_nc_u64") => {
            Reference::Other(counters.remove(&first())?.wrapping_add_signed((last()? as i32).into()))
        }
        (Dialect::X86, _) if operands.contains("(%rip)") => {
            let distance = operands.split("(%rip)").next()?.rsplit([' ', '*']).next()?;
            Reference::Other(at.end.wrapping_add_signed(number(distance).unwrap_or(0)))
        }
        (Dialect::X86, "callq") => Reference::Other(at.end.wrapping_add_signed(operands.parse().ok()?)),
        (Dialect::X86, _) if mnemonic.starts_with('j') => {
            Reference::Branch(at.end.wrapping_add_signed(operands.parse().ok()?))
        }
        (Dialect::Arm, "bl") => Reference::Other(at.start.wrapping_add_signed(last()?)),
        (Dialect::Arm, _)
            if matches!(mnemonic, "b" | "cbz" | "cbnz" | "tbz" | "tbnz") || mnemonic.starts_with("b.") =>
        {
            Reference::Branch(at.start.wrapping_add_signed(last()?))
        }
        _ => return None,
    })
}

impl Machine {
    fn instructions(&self, function: &Function, program: &dyn Program) -> Option<Body> {
        let (map, comment) = (&self.code.map, if self.dialect == Dialect::Amd { ';' } else { '#' });
        let mut bytes = map.bytes(function.code.clone())?;
        let decoded = self.disassemble.as_ref()?.borrow_mut()(function.code.start, bytes)?;
        let (mut body, mut labels, mut counters) = (Body::default(), BTreeSet::new(), HashMap::new());
        let mut rows = map.rows(function.code.clone()).iter().peekable();
        let (mut address, mut trace) = (function.code.start, None);
        for Instruction { size, text } in decoded {
            let (own, at) = (bytes.split_off(..size)?, address..address + size as u64);
            if std::iter::from_fn(|| rows.next_if(|row| row.code.start <= address)).count() > 0 {
                trace = self.code.trace(address, program);
            }
            let mut text = text.unwrap_or_else(|| UNDECODED.into());
            let is_inside = |target: &u64| function.code.contains(target);
            let named = match (map.relocation(at.clone()), reference(self.dialect, &text, &at, &mut counters)) {
                (named @ Some(_), _) => named,
                (None, Some(Reference::Branch(target))) if is_inside(&target) => {
                    text = format!("{} .L{target:x}", text.rsplit_once(' ')?.0);
                    labels.insert(target);
                    None
                }
                // A branch that is too long for one instruction.
                (None, Some(Reference::Other(target))) if is_inside(&target) && target != function.code.start => {
                    text += &format!(" {comment} <.L{target:x}>");
                    labels.insert(target);
                    None
                }
                (None, Some(Reference::Branch(target) | Reference::Other(target))) => map.locate(target),
                (None, None) => None,
            };
            if let Some((name, offset)) = named {
                let offset = if offset == 0 { String::new() } else { format!("+{offset:#x}") };
                text += &format!(" {comment} <{name}{offset}>");
                body.mentions.push(name.into());
            }
            let encoding = Some(hex(own, self.dialect != Dialect::X86).into());
            address = at.end;
            body.lines.push(Line { trace: trace.clone(), row: Some(at), encoding, ..Line::new(Kind::Code, 0, text) });
        }
        let with_label = |line: Line| {
            let start = line.row.as_ref().map(|row| row.start).filter(|start| labels.contains(start));
            start.map(|start| Line::new(Kind::Label, 0, format!(".L{start:x}:"))).into_iter().chain([line])
        };
        Some(Body { lines: body.lines.into_iter().flat_map(with_label).collect(), ..body })
    }

    fn ranges(&self, function: &Function, program: &dyn Program) -> Body {
        let mut runs: Vec<(Range<u64>, Option<Rc<Trace>>)> = vec![(function.code.clone(), None)];
        for row in self.code.map.rows(function.code.clone()).iter().filter(|row| !row.code.is_empty()) {
            let trace = self.code.trace(row.code.start, program);
            if let Some((last, _)) = runs.last_mut().filter(|(_, last)| *last != trace) {
                last.end = row.code.start;
                runs.push((row.code.start..function.code.end, trace));
            }
        }
        let lines = runs.into_iter().filter(|(run, _)| !run.is_empty()).map(|(run, trace)| {
            let size = run.end - run.start;
            let text = format!("{:#x}..{:#x}  {size} byte{}", run.start, run.end, if size == 1 { "" } else { "s" });
            Line { trace, row: Some(run), ..Line::new(Kind::Code, 0, text) }
        });
        Body { lines: lines.collect(), ..Body::default() }
    }
}
