//! Seeded kernels that share memory, and a model that knows which of their lines race.
//!
//! The model lists every access of every work-item, byte by byte, and looks at all pairs.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

/// The elements of each array.
pub const LENGTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Store,
    Update,
    Atomic,
}

/// A term in a work-item's local id `l`, its global id `g` and the turn `i` of a loop.
#[derive(Clone, Copy)]
struct Term(&'static str, fn([usize; 3]) -> usize);

const LOCAL_INDICES: [Term; 9] = [
    Term("l", |[l, ..]| l),
    Term("l", |[l, ..]| l),
    Term("l + 16", |[l, ..]| l + 16),
    Term("l ^ 1", |[l, ..]| l ^ 1),
    Term("l ^ 4", |[l, ..]| l ^ 4),
    Term("l / 2", |[l, ..]| l / 2),
    Term("l + i", |[l, _, i]| l + i),
    Term("2 * l + i % 2", |[l, _, i]| 2 * l + i % 2),
    Term("40", |_| 40),
];
const GLOBAL_INDICES: [Term; 8] = [
    Term("g", |[_, g, _]| g),
    Term("g", |[_, g, _]| g),
    Term("g", |[_, g, _]| g),
    Term("g ^ 1", |[_, g, _]| g ^ 1),
    Term("g ^ 2", |[_, g, _]| g ^ 2),
    Term("g + i", |[_, g, i]| g + i),
    Term("g - l + 30", |[l, g, _]| g - l + 30),
    Term("l + 32", |[l, ..]| l + 32),
];
const CONDITIONS: [Term; 6] = [
    Term("1", |_| 1),
    Term("1", |_| 1),
    Term("l == 0", |[l, ..]| (l == 0).into()),
    Term("g == 3", |[_, g, _]| (g == 3).into()),
    Term("l % 2 == 0", |[l, ..]| (l % 2 == 0).into()),
    Term("l < 2 + i", |[l, _, i]| (l < 2 + i).into()),
];
const VALUES: [Term; 5] = [
    Term("0", |_| 0),
    Term("1", |_| 1),
    Term("77", |_| 77),
    Term("g + 2", |[_, g, _]| g + 2),
    Term("l / 2", |[l, ..]| l / 2),
];
/// Each with whether it orders local and global memory.
const FLAGS: [(&str, [bool; 2]); 4] = [
    ("CLK_LOCAL_MEM_FENCE", [true, false]),
    ("CLK_GLOBAL_MEM_FENCE", [false, true]),
    ("CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE", [true, true]),
    ("CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE", [true, true]),
];
/// The arrays, of which the first two are local.
const ARRAYS: [&str; 4] = ["tile", "given", "a", "b"];

enum Step {
    Barrier([bool; 2]),
    /// Of `size` bytes, at an index that counts in `unit` bytes.
    Access {
        line: usize,
        array: usize,
        kind: Kind,
        condition: Term,
        index: Term,
        value: Term,
        unit: usize,
        size: usize,
    },
}

/// One byte of one access.
struct Touch {
    line: usize,
    kind: Kind,
    item: usize,
    epoch: usize,
    /// What is stored, or for a load what the work-item itself has stored there since its last barrier.
    value: Option<u8>,
}

pub struct SharingKernel {
    pub source: String,
    pub global: usize,
    pub local: usize,
    /// Runs of steps, each with how often it is repeated.
    blocks: Vec<(usize, Vec<Step>)>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl SharingKernel {
    pub fn new(seed: u64) -> Self {
        let (random, mut blocks) = (&mut Rng::with_seed(seed), Vec::new());
        let (global, local) = pick(random, &[(16, 8), (24, 8), (16, 16), (12, 4)]);
        let mut source = format!(
            "kernel void k(local int *given, global int *a, global int *b, global uint *out) {{
  local int tile[{LENGTH}];
  int l = get_local_id(0), g = get_global_id(0);
  uint sum = 0;
  for (int i = l; i < {LENGTH} + l; i += {local}) tile[i] = given[i] = 1000;
  barrier(CLK_LOCAL_MEM_FENCE);
"
        );
        for _ in 0..=random.usize(..2) {
            let (turns, mut steps) = (pick(random, &[1, 1, 2, 3]), Vec::new());
            _ = writeln!(source, "  for (int i = 0; i < {turns}; i++) {{");
            for _ in 0..2 + random.usize(..4) {
                let (text, step) = access(random, source.lines().count() + 1);
                _ = writeln!(source, "    {text}");
                steps.push(step);
                if random.usize(..5) > 1 {
                    let (flags, spaces) = pick(random, &FLAGS);
                    _ = writeln!(source, "    barrier({flags});");
                    steps.push(Step::Barrier(spaces));
                }
            }
            source += "  }\n";
            blocks.push((turns, steps));
        }
        Self { source: source + "  out[g] = sum;\n}\n", global, local, blocks }
    }

    /// By array, group if that is local, and byte.
    fn touches(&self) -> BTreeMap<[usize; 3], Vec<Touch>> {
        let mut all = BTreeMap::<_, Vec<Touch>>::new();
        for item in 0..self.global {
            let (mut epochs, mut own) = ([0, 0], BTreeMap::new());
            let turns = self
                .blocks
                .iter()
                .flat_map(|(turns, steps)| (0..*turns).flat_map(move |i| steps.iter().map(move |it| (i, it))));
            for (i, step) in turns {
                let ids = [item % self.local, item, i];
                match *step {
                    Step::Barrier(spaces) => epochs = [0, 1].map(|space| epochs[space] + usize::from(spaces[space])),
                    Step::Access { condition, .. } if condition.1(ids) == 0 => {}
                    Step::Access { line, array, kind, index, value, unit, size, .. } => {
                        for byte in 0..size {
                            let place =
                                [array, if array < 2 { item / self.local } else { 0 }, index.1(ids) * unit + byte];
                            let epoch = epochs[array / 2];
                            if kind != Kind::Load {
                                own.insert(
                                    (place, epoch),
                                    (kind == Kind::Store).then(|| (value.1(ids) >> (8 * (byte % 4))) as u8),
                                );
                            }
                            let value = own.get(&(place, epoch)).copied().flatten();
                            all.entry(place).or_default().push(Touch { line, kind, item, epoch, value });
                        }
                    }
                }
            }
        }
        all
    }

    /// Each two lines that race, the lower first, with the smallest wave that cures that.
    pub fn races(&self) -> BTreeMap<[usize; 2], Option<usize>> {
        let mut races = BTreeMap::<_, Option<usize>>::new();
        for touches in self.touches().values() {
            for (a, b) in touches.iter().flat_map(|a| touches.iter().map(move |b| (a, b))) {
                let in_one = |size: usize| a.item / size == b.item / size;
                let commute = a.kind == b.kind && matches!(a.kind, Kind::Load | Kind::Atomic)
                    || a.value.is_some() && a.value == b.value;
                if a.item == b.item || commute || in_one(self.local) && a.epoch != b.epoch || a.line > b.line {
                    continue;
                }
                let wave = [2, 4, 8, 16]
                    .into_iter()
                    .find(|&size| size <= self.local && in_one(size))
                    .filter(|_| a.line != b.line);
                let known = races.entry([a.line, b.line]).or_insert(wave);
                *known = known.zip(wave).map(|(known, wave)| known.max(wave));
            }
        }
        races
    }
}

fn access(random: &mut Rng, line: usize) -> (String, Step) {
    let (array, condition, value) =
        (pick(random, &[0, 0, 0, 1, 2, 2, 2, 3]), pick(random, &CONDITIONS), pick(random, &VALUES));
    let (space, index) =
        if array < 2 { ("local", pick(random, &LOCAL_INDICES)) } else { ("global", pick(random, &GLOBAL_INDICES)) };
    let (name, at, given) = (ARRAYS[array], index.0, value.0);
    let (kind, unit, size, text) = match random.usize(..12) {
        0..=2 => (Kind::Load, 4, 4, format!("sum += {name}[{at}]")),
        3 => (Kind::Load, 4, 8, format!("sum += vload2(0, {name} + ({at})).y")),
        4 => (Kind::Load, 2, 2, format!("sum += (({space} ushort *){name})[{at}]")),
        5..=7 => (Kind::Store, 4, 4, format!("{name}[{at}] = {given}")),
        8 => (Kind::Store, 1, 1, format!("(({space} uchar *){name})[{at}] = {given}")),
        9 => (Kind::Store, 4, 8, format!("vstore2((int2)({given}), 0, {name} + ({at}))")),
        10 => (Kind::Update, 4, 4, format!("{name}[{at}] ^= {given}")),
        _ => (Kind::Atomic, 4, 4, format!("atomic_add(&{name}[{at}], {given})")),
    };
    (format!("if ({}) {text};", condition.0), Step::Access { line, array, kind, condition, index, value, unit, size })
}
