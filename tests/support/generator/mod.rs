//! Seeded kernels, with every value that each work-item gives its variables worked out here on the host.
//!
//! A kernel has one statement on each line. It uses integers, vectors, a struct, arrays, branches, loops, calls and
//! barriers, and has no race and no overflow. A wide one also has pragmas, a union, an array of arrays, constant memory,
//! atomics, a prototype in a block and, as OpenCL C 2.0, the generic address space.

mod machine;
mod syntax;
mod writer;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use machine::Machine;
use serde_json::{Value, json};
use syntax::Expression::{Element, Number};
use syntax::{Statement, binary, named};
use writer::{PRAGMA, Writer};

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

/// What a wide kernel has at its first line, and after its end.
const WIDE_START: &str = "  int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
  constant int table[4] = {0, 10, 20, 30};
  local int counts[64];
  union { int whole; int again; } u;
  int late(int);
#if __OPENCL_C_VERSION__ == 200
#define ADD(p, x) atomic_fetch_add((local atomic_int *)(p), x)
#define GLOBAL(p) to_global(p)
#else
#define ADD atomic_add
#define GLOBAL(p) (p)
#endif
";
const WIDE_END: &str = "#line 1000\nint late(int x) { return x / 2; }\n";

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
    is_wide: bool,
}

/// What a launch does.
pub struct Outcome {
    /// For each work-item, in order, with the parameters of the functions that it calls.
    pub writes: Vec<Vec<Write>>,
    pub out: Vec<i64>,
    /// The elements of `in` that any work-item reads.
    pub read: BTreeSet<i64>,
    /// Each line that goes out of bounds, with the lowest work-item that does so there.
    pub faults: Vec<(usize, usize)>,
    /// For each of the kernel's own lines that runs: the work-items that are there together, each time that any are.
    pub runs: BTreeMap<usize, Vec<Vec<usize>>>,
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        Self::with(seed, false, false)
    }

    /// One that also reads out of bounds.
    pub fn faulty(seed: u64) -> Self {
        Self::with(seed, true, false)
    }

    pub fn wide(seed: u64, is_faulty: bool) -> Self {
        Self::with(seed, is_faulty, true)
    }

    fn with(seed: u64, is_faulty: bool, is_wide: bool) -> Self {
        let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut writer =
            Writer { state, source: HELPERS.into(), variables: Vec::new(), counters: Vec::new(), is_faulty, is_wide };
        assert_eq!(HELPERS.lines().count() + 1, FIRST_LINE);
        let mut body = Vec::new();
        if is_wide {
            writer.source = HELPERS.replace("*out) {", &format!("*out) {{{PRAGMA}")) + WIDE_START;
            body.push(writer.assign(1, Element("counts", named("lid").into()), "=", Number(0)));
            body.push(writer.assign(1, named("u.whole"), "=", named("gid")));
        }
        body.extend(writer.block(1, 12, true));
        let mut sum = binary(named("w.y"), "+", Element("own", Number(1).into()));
        writer.variables.iter().for_each(|name| sum = binary(sum.clone(), "+", named(name)));
        body.push(writer.assign(1, Element("out", named("gid").into()), "=", sum));
        Self { source: writer.source + "}\n" + if is_wide { WIDE_END } else { "" }, body, is_wide }
    }

    pub fn run(&self, global: usize, local: usize) -> Outcome {
        let items = (0..global).map(|_| HashMap::new()).collect();
        let outcome = Outcome {
            writes: vec![Vec::new(); global],
            out: vec![0; global],
            read: BTreeSet::new(),
            faults: Vec::new(),
            runs: BTreeMap::new(),
        };
        let mut machine = Machine { items, tiles: vec![0; global], local, outcome };
        for item in 0..global {
            let (gid, lid) = (item, item % local);
            let mix = json!({ "a": gid, "v": [4, lid], "list": [5, 6, 7] });
            let values = [json!(gid), json!(lid), json!(local), json!([gid, lid, 2, -3]), mix, json!([1, gid, 3, lid])];
            for (line, (name, value)) in (12..).zip(["gid", "lid", "size", "w", "m", "own"].into_iter().zip(values)) {
                machine.set(item, line, name, value);
            }
            if self.is_wide {
                machine.set(item, FIRST_LINE, "grid", json!([[1, 2, 3], [4, 5, 6]]));
            }
        }
        machine.block(&self.body, &Vec::from_iter(0..global));
        machine.outcome.faults.sort();
        machine.outcome.faults.dedup_by_key(|(line, _)| *line);
        machine.outcome
    }
}
