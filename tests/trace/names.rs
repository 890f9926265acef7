//! Seeded kernels whose variables share a few names, across blocks and functions, and are written through pointers.

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

struct Writer {
    state: u64,
    source: String,
    /// The variables of each block that is open, each with whether it is a pointer.
    blocks: Vec<Vec<(String, bool)>>,
    functions: usize,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn line(&mut self, text: &str) {
        self.source += &format!("{}{text}\n", "  ".repeat(self.blocks.len()));
    }

    /// A name for this line, unless the block has it or it is hidden already.
    fn new_name(&mut self) -> Option<String> {
        let name = NAMES[self.below(NAMES.len())];
        let uses = |block: &Vec<(String, bool)>| block.iter().any(|(other, _)| other.starts_with(name));
        let is_free = !self.blocks.last().is_some_and(uses) && self.blocks.iter().filter(|it| uses(it)).count() < 2;
        is_free.then(|| format!("{name}_{}", self.source.lines().count() + 1))
    }

    /// An `int` that can be named here.
    fn lvalue(&mut self) -> String {
        let mut visible: Vec<_> = self.blocks.iter().flatten().rev().cloned().collect();
        visible.sort_by_key(|(name, _)| name.chars().next());
        visible.dedup_by_key(|(name, _)| name.chars().next());
        let (name, is_pointer) = visible.swap_remove(self.below(visible.len()));
        if is_pointer { format!("*{name}") } else { name }
    }

    fn block(&mut self, header: &str, variables: Vec<(String, bool)>, length: usize) {
        self.line(&format!("{header} {{"));
        self.blocks.push(variables);
        for _ in 0..length {
            let (target, other, number) = (self.lvalue(), self.lvalue(), self.below(90));
            match (self.below(7), self.new_name()) {
                (0..=2, Some(name)) => {
                    let is_late = number % 2 == 0;
                    self.line(&if is_late { format!("int {name};") } else { format!("int {name} = {number};") });
                    // Until it is set, the page must show neither an outer variable's value nor the last iteration's.
                    if is_late {
                        self.line(&format!("if (get_global_id(0) == 0) {name} = {number};"));
                    }
                    self.blocks.last_mut().unwrap().push((name, false));
                }
                (3, _) if self.blocks.len() < [2, 1, 1, 3][self.functions] => {
                    let turn = format!("turn{}", self.source.lines().count() + 1);
                    self.block(&format!("for (int {turn} = 0; {turn} < 2; {turn}++)"), Vec::new(), 4);
                }
                (4 | 5, _) if self.functions > 0 => {
                    let function = self.below(self.functions);
                    self.line(&format!("f{function}(&{target}, {other});"));
                }
                _ => self.line(&format!("{target} = ({other} + {number}) % 1000;")),
            }
        }
        self.blocks.pop();
        self.line("}");
    }
}

/// Each name ends in a number of its own, as in `a_12`. The kernel means the same without those ends.
pub fn with_shared_names(seed: u64) -> String {
    let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut writer = Writer { state, source: String::new(), blocks: Vec::new(), functions: 0 };
    for number in 0..4 {
        let (first, line) = (writer.below(NAMES.len()), writer.source.lines().count() + 1);
        let [pointer, value] = [first, first + 1].map(|at| format!("{}_{line}", NAMES[at % NAMES.len()]));
        let header = format!("void f{number}(int *{pointer}, int {value})");
        writer.block(&header, vec![(pointer, true), (value, false)], if number < 3 { 4 } else { 12 });
        writer.functions += 1;
    }
    writer.source + "kernel void k(global int *out) {\n  int a_0 = 5;\n  f3(&a_0, 7);\n}\n"
}
