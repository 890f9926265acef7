//! Our figures for real libraries, against the same figures worked out from what LLVM's tools print.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use rayon::prelude::*;

use super::*;
use crate::support::{asset, darktable_capture, darktable_kernels};

/// Line rows, bytes that they cover, variables with a location, and variables.
type Figures = [u64; 4];

fn llvm(tool: &str, arguments: &[&str], object: &Path) -> String {
    Command::new(format!("llvm-{tool}-16")).args(arguments).arg(object).finish().success().stdout
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

fn add(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

/// A debugging entry as `llvm-dwarfdump` prints it.
#[derive(Default)]
struct Entry<'a> {
    tag: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    children: Vec<u64>,
}

impl Entry<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    fn number(&self, name: &str) -> Option<u64> {
        Some(hex(self.get(name)?.split([' ', ')']).next()?))
    }
}

struct Tree<'a>(HashMap<u64, Entry<'a>>);

impl<'a> Tree<'a> {
    fn parse(dump: &'a str) -> Self {
        let mut entries: HashMap<u64, Entry<'_>> = HashMap::new();
        let mut path: Vec<u64> = Vec::new();
        for line in dump.lines() {
            let trimmed = line.trim_start();
            if let Some((name, value)) = trimmed.strip_prefix("DW_AT_").and_then(|rest| rest.split_once("\t(")) {
                entries.get_mut(path.last().unwrap()).unwrap().attributes.push((name, value));
            } else if let Some((head, tag)) = line.strip_prefix("0x").and_then(|rest| rest.split_once("DW_TAG_")) {
                let offset = hex(&head[..8]);
                path.truncate((head.len() - 10) / 2);
                if let Some(parent) = path.last() {
                    entries.get_mut(parent).unwrap().children.push(offset);
                }
                path.push(offset);
                entries.insert(offset, Entry { tag, ..Entry::default() });
            }
        }
        Self(entries)
    }

    fn origin(&self, entry: &Entry<'_>) -> Option<&Entry<'a>> {
        Some(&self.0[&entry.number("abstract_origin")?])
    }

    /// The children of a scope, and those of its blocks.
    fn members(&self, scope: &Entry<'_>) -> Vec<&Entry<'a>> {
        let children = scope.children.iter().map(|child| &self.0[child]);
        children
            .flat_map(|child| if child.tag == "lexical_block" { self.members(child) } else { vec![child] })
            .collect()
    }

    /// The variables with a location and all variables, of a function and of the user's code inlined into it.
    fn variables(&self, scope: &Entry<'_>) -> [u64; 2] {
        let origin = self.origin(scope);
        let members = [Some(scope), origin].into_iter().flatten().flat_map(|scope| self.members(scope));
        let mut sum = [0, 0];
        for member in members.filter(|member| matches!(member.tag, "variable" | "formal_parameter")) {
            if self.origin(member).unwrap_or(member).get("artificial").is_none() {
                sum[0] += u64::from(member.get("location").or(member.get("const_value")).is_some());
                sum[1] += u64::from(self.origin(member).is_none());
            }
        }
        let described = origin.unwrap_or(scope);
        let file = described.get("decl_file").or_else(|| self.0[&described.number("specification")?].get("decl_file"));
        if file.is_some_and(|file| file.starts_with("\"/usr/") && !file.starts_with("\"/usr/share/")) {
            sum = [0, 0];
        }
        add(sum, self.inlined_variables(scope))
    }

    fn inlined_variables(&self, scope: &Entry<'_>) -> [u64; 2] {
        let inlined = self.members(scope).into_iter().filter(|member| member.tag == "inlined_subroutine");
        inlined.map(|member| self.variables(member)).fold([0, 0], add)
    }
}

/// The functions that each function of an assembly listing refers to.
fn references(assembly: &str) -> HashMap<&str, Vec<&str>> {
    let mut references: HashMap<_, Vec<_>> = HashMap::new();
    let mut function = "";
    for line in assembly.lines() {
        if let Some(name) = line.strip_prefix("\t.type\t").and_then(|rest| rest.strip_suffix(",@function")) {
            function = name;
        } else if let Some(operands) = line.strip_suffix("@rel32@lo+4") {
            references.entry(function).or_default().extend(operands.rsplit(' ').next());
        }
    }
    references
}

fn expected(object: &Path, assembly: &str) -> BTreeMap<String, Figures> {
    let listing = llvm("nm", &["--format=posix", "--defined-only"], object);
    let symbol = |line| {
        let fields: Vec<&str> = str::split(line, ' ').collect();
        (fields[0], hex(fields[2])..hex(fields[2]) + hex(fields[3]))
    };
    let symbols: HashMap<&str, Range<u64>> = listing.lines().map(symbol).collect();

    let table = llvm("dwarfdump", &["--debug-line"], object);
    let row = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        (hex(fields.next().unwrap()), fields.next() != Some("0") && !line.contains("end_sequence"))
    };
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("0x")).map(row).collect();
    let mut spans: Vec<_> = rows.windows(2).filter(|pair| pair[0].1).map(|pair| pair[0].0..pair[1].0).collect();
    spans.sort_by_key(|span| span.start);

    let dump = llvm("dwarfdump", &["--debug-info"], object);
    let tree = Tree::parse(&dump);
    let subprograms = tree.0.values().filter(|entry| entry.tag == "subprogram");
    let subprograms: HashMap<_, _> = subprograms.filter_map(|entry| Some((entry.number("low_pc")?, entry))).collect();
    let linkage_names = tree.0.values().filter_map(|entry| entry.get("linkage_name")?.split('"').nth(1));
    let linkage_names: BTreeSet<_> = linkage_names.collect();
    let references = references(assembly);

    let rows_and_bytes = |function: &str| {
        let code = &symbols[function];
        let from = spans.partition_point(|span| span.start < code.start);
        let inside = || spans[from..].iter().take_while(|span| span.start < code.end);
        [inside().count() as u64, inside().map(|span| span.end.min(code.end) - span.start).sum()]
    };
    let figures = |kernel: &str| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![kernel]);
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(references.get(function).into_iter().flatten());
            }
        }
        // Since LLVM 21 a kernel is a stub that calls or inlines its body, and whose parameters are only copies.
        let body = format!("__clang_ocl_kern_imp_{kernel}");
        let is_stub = linkage_names.contains(&*body);
        let [rows, bytes] =
            reached.get(&*body).into_iter().chain([&kernel]).map(|f| rows_and_bytes(f)).fold([0, 0], add);
        let variables = |function: &str| {
            let entry = subprograms.get(&symbols.get(function)?.start)?;
            Some(if is_stub && function == kernel { tree.inlined_variables(entry) } else { tree.variables(entry) })
        };
        let [located, all] = reached.into_iter().filter_map(variables).fold([0, 0], add);
        (kernel.to_owned(), [rows, bytes, located, all])
    };
    symbols.keys().filter_map(|name| name.strip_suffix(".kd")).map(figures).collect()
}

fn ours(object: &Value) -> BTreeMap<String, Figures> {
    let figures = |kernel: &Value| {
        let fields = ["/rows", "/code/covered", "/variables/covered", "/variables/total"];
        (text(&kernel["name"]).to_owned(), fields.map(|field| kernel.pointer(field).unwrap().as_u64().unwrap()))
    };
    list(&object["kernels"]).iter().map(figures).collect()
}

#[test]
fn librocrand() {
    let library = asset("packages/librocrand1/usr/lib/x86_64-linux-gnu/librocrand.so.1");
    need!(library, "llvm-dwarfdump-16", "clang-offload-bundler-16");
    let sandbox = Sandbox::with(&[]);
    let report = report(&sandbox, &format!("'{}'", library.display()), 0);
    assert_eq!((&report["totals"]["objects"], &report["totals"]["kernels"]), (&7.into(), &560.into()));

    shell(&sandbox, &format!("llvm-objcopy --dump-section .hip_fatbin=fat '{}' /dev/null", library.display()))
        .success();
    list(&report["objects"]).par_iter().for_each(|object| {
        let target = text(&object["target"]);
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        let unbundle =
            format!("clang-offload-bundler --unbundle --type=o --input=fat --targets={id} --output={target}");
        shell(&sandbox, &unbundle).success();
        assert_eq!(ours(object), expected(&sandbox.path(target), ""), "{target}");
    });
}

/// Compares every build of a capture. Its assembly listings say which function calls which.
fn assert_agreement(capture: &Path, programs: usize) {
    let sandbox = Sandbox::with(&[]);
    let report = report(&sandbox, &format!("'{}' --require source", capture.display()), 0);
    assert_eq!(list(&report["objects"]).len(), programs);
    let manifest = sandbox.json(capture.join("manifest.json"));
    list(&manifest["builds"]).par_iter().zip(list(&report["objects"])).for_each(|(build, object)| {
        let listing = list(&build["stages"]).iter().find(|file| file["stage"] == "asm").unwrap();
        let assembly = sandbox.read(capture.join(text(&listing["path"])));
        assert_eq!(ours(object), expected(text(&object["path"]).as_ref(), &assembly), "{}", build["program"]);
    });
}

#[test]
fn darktable() {
    need!(On::Amd, darktable_kernels(), "llvm-dwarfdump-16");
    assert_agreement(darktable_capture(), 36);
}

#[test]
fn darktable_optimised() {
    need!(On::Amd, darktable_kernels(), "llvm-dwarfdump-16");
    let (sandbox, kernels) = (Sandbox::with(&[]), darktable_kernels());
    let programs = ["bilateral.cl", "colorspaces.cl", "nlmeans.cl"].map(|name| kernels.join(name));
    sandbox
        .ocldbg(On::Amd, "prepare -d gfx1030 -D AMD=1 --keep-opt -I")
        .arg(&kernels)
        .args(programs)
        .finish()
        .success();
    assert_agreement(&sandbox.path("ocldbg-out"), 3);
}
