//! `ocldbg show cfg`

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Result, ensure};
use comgr_capture::Stage;
use kernel_listing::flow::{Block, Edge, Exit, Graph};
use kernel_listing::{Item, Kind, Line, Place};
use serde_json::{Value, json};

use super::args::Format;
use super::request::Request;
use crate::listing::View;
use crate::listing::render::{self, PLACE, Printer};
use crate::output::{FAINT, STRONG, WARNING, clean, count};

/// How many source lines a node of the drawing spells out, and how much of each.
const NODE_LINES: usize = 6;
const NODE_WIDTH: usize = 60;

struct Function<'f> {
    item: Item<'f>,
    graph: Graph,
    view: &'f View<'f>,
}

pub fn show(request: &Request<'_>) -> Result<()> {
    let (view, stage) = (request.view, request.machine_stage());
    ensure!(stage >= Stage::IrFrontend, "the {stage} has no basic blocks; give --stage ir, asm or binary");
    let listing = request.instructions(stage)?;
    let items = request.functions(&listing, stage)?.into_iter();
    let functions: Vec<_> = items.filter_map(|item| Some(Function { item, graph: Graph::of(&item)?, view })).collect();
    let text = match request.args.format {
        Format::Json => {
            return request
                .json(json!({ "stage": stage, "functions": Vec::from_iter(functions.iter().map(Function::json)) }));
        }
        Format::Dot => {
            let clusters = functions.iter().enumerate().map(|(number, function)| function.dot(number));
            format!("digraph cfg {{\n  node [shape=box, fontname=monospace];\n{}}}\n", String::from_iter(clusters))
        }
        Format::Text => {
            let mut printer = Printer::new(view, &listing, false);
            for function in &functions {
                printer.heading(&function.item);
                printer.text += &function.text(request);
            }
            printer.text
        }
    };
    Ok(request.args.pager.print(&text)?)
}

/// Text inside a string of Graphviz, in which `\l` ends a line and `&` starts an entity.
fn quoted(text: &str) -> String {
    render::code(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

impl Function<'_> {
    fn instructions(&self, block: &Block) -> impl Iterator<Item = &Line> {
        self.item.lines[block.lines.clone()].iter().filter(|line| line.kind == Kind::Code)
    }

    fn places(&self, block: &Block) -> BTreeSet<Place> {
        self.instructions(block).filter_map(|line| Some(line.trace.as_ref()?.place)).collect()
    }

    /// The mnemonic of the branch that takes an edge.
    fn branch(&self, edge: &Edge) -> Option<&str> {
        self.item.lines[edge.branch?].text.split(' ').next()
    }

    fn branch_place(&self, edge: &Edge) -> Option<Place> {
        Some(self.item.lines[edge.branch?].trace.as_ref()?.place)
    }

    /// `blur.cl:6, 13-14`
    fn spans(&self, places: &BTreeSet<Place>) -> String {
        let (places, mut file) = (Vec::from_iter(places.iter().copied()), None);
        let span = |run: &[Place]| {
            let is_new = file.replace(run[0].file) != Some(run[0].file);
            let first = if is_new { self.view.sources.label(run[0]) } else { run[0].line.to_string() };
            if let [_, .., last] = run { format!("{first}-{}", last.line) } else { first }
        };
        let runs = places.chunk_by(|a, b| a.file == b.file && a.line + 1 == b.line);
        clean(&runs.map(span).collect::<Vec<_>>().join(", ")).into()
    }

    fn text(&self, request: &Request<'_>) -> String {
        let Graph { blocks, loops } = &self.graph;
        let mut text = format!("  {}, {}\n", count(blocks.len(), "block"), count(loops.len(), "loop"));
        for found in loops {
            let size = found.blocks.iter().map(|&block| self.instructions(&blocks[block]).count()).sum();
            _ = writeln!(
                text,
                "{:indent$}{WARNING}loop at B{}{WARNING:#}: {}, {}  {}",
                "",
                found.header,
                count(found.blocks.len(), "block"),
                count(size, "instruction"),
                render::place(self.graph.place_of(found, &self.item), self.view),
                indent = 2 * found.depth,
            );
        }
        text.push('\n');
        for (number, block) in blocks.iter().enumerate() {
            if !self.instructions(block).any(|line| request.wants(line)) {
                continue;
            }
            let bars = "| ".repeat(block.inside.map_or(0, |inside| loops[inside].depth));
            let bars = format!("  {WARNING}{bars}{WARNING:#}");
            let label =
                block.label.as_ref().map(|label| format!(" {FAINT}{}{FAINT:#}", clean(label))).unwrap_or_default();
            let size = count(self.instructions(block).count(), "instruction");
            let spans = Some(self.spans(&self.places(block))).filter(|spans| !spans.is_empty());
            let spans = spans.map(|spans| format!("  {PLACE}{spans}{PLACE:#}")).unwrap_or_default();
            _ = writeln!(text, "{bars}{STRONG}B{number}{STRONG:#}{label}  {size}{spans}");
            for edge in &block.edges {
                let way = if edge.is_back { "back to" } else { "to" };
                let by = self.branch(edge).map(|mnemonic| format!(" by {}", clean(mnemonic))).unwrap_or_default();
                let at = self.branch_place(edge).map(|at| format!("  {}", render::place(Some(at), self.view)));
                _ = writeln!(text, "{bars}    {way} B{}{by}{}", edge.to, at.unwrap_or_default());
            }
            _ = match block.exit {
                Some(Exit::Return) => writeln!(text, "{bars}    returns"),
                Some(Exit::Indirect) => {
                    writeln!(text, "{bars}    jumps to an address that it works out, so edges are missing")
                }
                None => Ok(()),
            };
        }
        text
    }

    fn dot(&self, function: usize) -> String {
        let mut text = format!("  subgraph cluster_{function} {{\n    label=\"{}\";\n", quoted(self.item.name));
        for (number, block) in self.graph.blocks.iter().enumerate() {
            let places = self.places(block);
            let mut label = format!("B{number}: {}\\l", count(self.instructions(block).count(), "instruction"));
            for &place in places.iter().take(NODE_LINES) {
                let source: String = self.view.sources.line(place).trim().chars().take(NODE_WIDTH).collect();
                _ = write!(label, "{}  {}\\l", quoted(&self.view.sources.label(place)), quoted(&source));
            }
            if places.len() > NODE_LINES {
                _ = write!(label, "and {} more\\l", places.len() - NODE_LINES);
            }
            let depth = block.inside.map(|inside| self.graph.loops[inside].depth.min(9));
            let fill =
                depth.map(|depth| format!(", style=filled, fillcolor=\"/oranges9/{depth}\"")).unwrap_or_default();
            _ = writeln!(text, "    f{function}b{number} [label=\"{label}\"{fill}];");
            for edge in &block.edges {
                let (by, style) =
                    (quoted(self.branch(edge).unwrap_or_default()), if edge.is_back { "dashed" } else { "solid" });
                _ = writeln!(
                    text,
                    "    f{function}b{number} -> f{function}b{} [label=\"{by}\", style={style}];",
                    edge.to
                );
            }
        }
        text + "  }\n"
    }

    fn json(&self) -> Value {
        let sources = &self.view.sources;
        let edge = |edge: &Edge| {
            let source = sources.json(self.branch_place(edge));
            json!({ "to": edge.to, "branch": self.branch(edge), "source": source, "back": edge.is_back })
        };
        let block = |block: &Block| {
            json!({
                "label": block.label,
                "instructions": self.instructions(block).count(),
                "sources": Vec::from_iter(self.places(block).into_iter().map(|place| sources.json(Some(place)))),
                "edges": Vec::from_iter(block.edges.iter().map(edge)),
                "exit": block.exit.map(|exit| if exit == Exit::Return { "return" } else { "indirect" }),
                "loop": block.inside,
            })
        };
        let loops = self.graph.loops.iter().map(|found| {
            let source = sources.json(self.graph.place_of(found, &self.item));
            json!({ "header": found.header, "depth": found.depth, "blocks": found.blocks, "source": source })
        });
        json!({ "name": self.item.name, "blocks": Vec::from_iter(self.graph.blocks.iter().map(block)), "loops": Vec::from_iter(loops) })
    }
}
