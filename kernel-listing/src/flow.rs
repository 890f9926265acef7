//! The control flow of a function: its basic blocks, the branches between them, and its loops.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::text::words;
use crate::{Dialect, Item, Kind, Line, Place};

pub struct Graph {
    /// In the order of the listing. The first is the entry.
    pub blocks: Vec<Block>,
    /// Outer loops come before those inside them.
    pub loops: Vec<Loop>,
}

#[derive(Default)]
pub struct Block {
    pub label: Option<String>,
    /// Indexes into the function's lines.
    pub lines: Range<usize>,
    pub edges: Vec<Edge>,
    /// How it leaves the function, if it may.
    pub exit: Option<Exit>,
    /// The innermost loop that it is in.
    pub inside: Option<usize>,
}

pub struct Edge {
    pub to: usize,
    /// The line of the branch that takes it, unless the block just goes on to the next.
    pub branch: Option<usize>,
    /// Whether it starts a loop again.
    pub is_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It ends the kernel, returns, or goes on in another function.
    Return,
    /// It jumps to an address that is worked out as it runs, so some edges are not known.
    Indirect,
}

pub struct Loop {
    pub header: usize,
    /// Those of inner loops too, in order.
    pub blocks: Vec<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

/// What an instruction does to the flow.
enum Step<'l> {
    Next,
    Jump { to: &'l str, is_conditional: bool },
    Leave(Exit),
}

/// How many lines may lie between the label of a long branch and the jump itself.
const LONG_BRANCH: usize = 12;

fn label_in(text: &str) -> Option<&str> {
    words(text).map(|(_, word)| word).find(|word| word.starts_with(".L") && !word.starts_with(".Lpost_getpc"))
}

/// `before` are the lines of the block so far.
fn step<'l>(dialect: Dialect, text: &'l str, before: &'l [Line]) -> Step<'l> {
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    let jump = |is_conditional| {
        let target = operands.split([';', '#']).find(|part| !part.is_empty()).unwrap_or_default();
        Step::Jump { to: label_in(operands).unwrap_or(target), is_conditional }
    };
    match (dialect, mnemonic) {
        (Dialect::Amd, "s_branch") => jump(false),
        (Dialect::Amd, _) if mnemonic.starts_with("s_cbranch_") => jump(true),
        (Dialect::Amd, _) if mnemonic.starts_with("s_endpgm") => Step::Leave(Exit::Return),
        (Dialect::Amd, "s_setpc_b64" | "s_set_pc_i64") => {
            let mut sums = before.iter().rev().take(LONG_BRANCH).filter(|line| line.text.starts_with("s_add"));
            let far = sums.find_map(|line| label_in(&line.text).filter(|_| !line.text.contains('@')));
            far.map_or(Step::Leave(Exit::Return), |to| Step::Jump { to, is_conditional: false })
        }
        (Dialect::X86, "jmp" | "jmpq") if operands.starts_with('*') => Step::Leave(Exit::Indirect),
        (Dialect::X86, _) if mnemonic.starts_with('j') => jump(!mnemonic.starts_with("jmp")),
        (Dialect::X86, "ret" | "retq" | "ud2") | (Dialect::Arm, "ret" | "brk") => Step::Leave(Exit::Return),
        (Dialect::Arm, "b") => jump(false),
        (Dialect::Arm, "br") => Step::Leave(Exit::Indirect),
        (Dialect::Arm, _) if matches!(mnemonic, "cbz" | "cbnz" | "tbz" | "tbnz") || mnemonic.starts_with("b.") => {
            jump(true)
        }
        _ => Step::Next,
    }
}

/// A block whose branches are still known by their labels.
#[derive(Default)]
struct Open<'l> {
    block: Block,
    targets: Vec<(&'l str, usize)>,
    /// Whether it has instructions, has had its last, and cannot go on to the next block.
    has_code: bool,
    is_closed: bool,
    stops: bool,
}

fn cut<'l>(item: &Item<'l>) -> (Vec<Open<'l>>, HashMap<&'l str, usize>) {
    let (mut blocks, mut labels) = (vec![Open::default()], HashMap::new());
    for (index, line) in item.lines.iter().enumerate().filter(|(_, line)| line.is_shown()) {
        let label = line.text.strip_suffix(':').filter(|_| line.kind == Kind::Label);
        if line.kind == Kind::Label && label.is_none() {
            continue;
        }
        if blocks.last().is_some_and(|last| last.is_closed || label.is_some() && last.has_code) {
            blocks.push(Open { block: Block { lines: index..index, ..Block::default() }, ..Open::default() });
        }
        let number = blocks.len() - 1;
        let open = &mut blocks[number];
        open.block.lines.end = index + 1;
        if let Some(label) = label {
            labels.insert(label, number);
            open.block.label.get_or_insert_with(|| label.into());
            continue;
        }
        open.has_code = true;
        if item.dialect == Dialect::Ir {
            let targets = line.text.split("label %").skip(1).filter_map(|rest| rest.split([',', ' ']).next());
            open.targets.extend(targets.map(|target| (target, index)));
            open.stops = true;
            continue;
        }
        match step(item.dialect, &line.text, &item.lines[open.block.lines.start..index]) {
            Step::Next => {}
            Step::Jump { to, is_conditional } => {
                open.targets.push((to, index));
                (open.is_closed, open.stops) = (true, !is_conditional);
            }
            Step::Leave(exit) => (open.block.exit, open.is_closed, open.stops) = (Some(exit), true, true),
        }
    }
    (blocks, labels)
}

impl Graph {
    /// `None` unless it is a function whose branches we can read.
    pub fn of(item: &Item<'_>) -> Option<Self> {
        if !item.is_function || item.dialect == Dialect::Other {
            return None;
        }
        let (open, labels) = cut(item);
        let count = open.len();
        let close = |(number, Open { mut block, targets, stops, .. }): (usize, Open<'_>)| {
            for (label, line) in targets {
                match labels.get(label) {
                    Some(&to) if block.edges.iter().any(|edge| edge.to == to) => {}
                    Some(&to) => block.edges.push(Edge { to, branch: Some(line), is_back: false }),
                    None => block.exit = Some(Exit::Return),
                }
            }
            if !stops && number + 1 < count {
                block.edges.push(Edge { to: number + 1, branch: None, is_back: false });
            }
            block.exit = block.exit.or(block.edges.is_empty().then_some(Exit::Return));
            block
        };
        let mut graph = Self { blocks: open.into_iter().enumerate().map(close).collect(), loops: Vec::new() };
        graph.find_loops();
        Some(graph)
    }

    /// The source line of a loop: that of a branch that starts it again or leaves it, or else its first.
    pub fn place_of(&self, found: &Loop, item: &Item<'_>) -> Option<Place> {
        let blocks = || found.blocks.iter().map(|&block| &self.blocks[block]);
        let latches = blocks().filter(|block| block.edges.iter().any(|edge| edge.to == found.header));
        let exits =
            blocks().filter(|block| block.edges.iter().any(|edge| found.blocks.binary_search(&edge.to).is_err()));
        let branches = latches.chain(exits).flat_map(|block| &block.edges).filter_map(|edge| edge.branch);
        let mut lines = branches.chain(self.blocks[found.header].lines.clone());
        lines.find_map(|line| Some(item.lines[line].trace.as_ref()?.place))
    }

    /// Marks the edges that lead back to a block on the way from the entry. Gives, for each block, the numbers in
    /// depth-first order of itself and all that was first reached through it.
    fn walk(&mut self) -> Vec<Range<usize>> {
        let (mut spans, mut next) = (vec![0..0; self.blocks.len()], 1);
        for root in 0..self.blocks.len() {
            let mut path = Vec::from_iter((spans[root].start == 0).then_some((root, 0)));
            while let Some((block, edge)) = path.pop() {
                if edge == 0 {
                    (spans[block].start, next) = (next, next + 1);
                }
                let Some(out) = self.blocks[block].edges.get_mut(edge) else {
                    spans[block].end = next;
                    continue;
                };
                out.is_back = spans[out.to].start > 0 && spans[out.to].end == 0;
                path.push((block, edge + 1));
                path.extend((spans[out.to].start == 0).then_some((out.to, 0)));
            }
        }
        spans
    }

    fn find_loops(&mut self) {
        let spans = self.walk();
        let (mut sources, mut latches) = (vec![Vec::new(); self.blocks.len()], BTreeMap::<_, Vec<_>>::new());
        for (from, block) in self.blocks.iter().enumerate() {
            for edge in &block.edges {
                sources[edge.to].push(from);
                if edge.is_back {
                    latches.entry((spans[edge.to].start, edge.to)).or_default().push(from);
                }
            }
        }
        for ((_, header), mut pending) in latches {
            let number = self.loops.len();
            let depth = self.blocks[header].inside.replace(number).map_or(1, |outer| self.loops[outer].depth + 1);
            let mut blocks = vec![header];
            while let Some(block) = pending.pop() {
                if spans[header].contains(&spans[block].start)
                    && self.blocks[block].inside.replace(number) != Some(number)
                {
                    blocks.push(block);
                    pending.extend(&sources[block]);
                }
            }
            blocks.sort_unstable();
            self.loops.push(Loop { header, blocks, depth });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Example, amd_listing};

    fn graph(code: &str) -> Graph {
        Graph::of(&amd_listing(&[("k", code)]).kernel("k", &Example)[0]).unwrap()
    }

    fn edges(graph: &Graph) -> Vec<Vec<usize>> {
        graph.blocks.iter().map(|block| block.edges.iter().map(|edge| edge.to).collect()).collect()
    }

    #[test]
    fn nested_loops() {
        let graph = graph(
            "s_nop 0|.LBB0_1:|s_cbranch_scc1 .LBB0_3|.LBB0_2:|s_cbranch_vccz .LBB0_2|s_branch .LBB0_1|.LBB0_3:|s_endpgm",
        );
        assert_eq!(edges(&graph), [vec![1], vec![4, 2], vec![2, 3], vec![1], vec![]]);
        let loops: Vec<_> = graph.loops.iter().map(|it| (it.header, &it.blocks[..], it.depth)).collect();
        assert_eq!(loops, [(1, &[1, 2, 3][..], 1), (2, &[2], 2)]);
    }

    #[test]
    fn a_long_branch_is_no_return() {
        let graph = graph(
            "s_getpc_b64 s[0:1]|.Lpost_getpc0:|s_add_u32 s0, s0, (.LBB0_2-.Lpost_getpc0)&4294967295|s_setpc_b64 s[0:1]|\
             .LBB0_1:|s_setpc_b64 s[30:31]|.LBB0_2:|s_endpgm",
        );
        assert_eq!(edges(&graph), [vec![2], vec![], vec![]]);
    }
}
