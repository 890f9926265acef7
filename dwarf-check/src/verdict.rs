//! Sums up the evidence for each kernel, and asks the rules what they make of it.

use std::collections::{BTreeMap, HashMap};

use crate::calls::CallGraph;
use crate::checker::{Checker, Part};
use crate::evidence::{BODY_PREFIX, Deletion, Evidence, FileId, FunctionEvidence, HELPER_PREFIX};
use crate::rules::{Context, Judged, Rule, VARIABLES_NEEDED};
use crate::toolchain::Toolchain;
use crate::{Kernel, Level, Location, Object, Options, Share, SourceState, Visit};

/// A kernel, as its format lists it.
pub struct KernelEntry {
    pub name: String,
    /// Any address in its code.
    pub address: u64,
    /// Whether the runtime has optimised it, whatever the compiler was told.
    pub optimised_by_runtime: bool,
    pub deletion: Option<Deletion>,
}

impl KernelEntry {
    pub fn new(name: &[u8], address: u64) -> Self {
        Self { name: String::from_utf8_lossy(name).into_owned(), address, optimised_by_runtime: false, deletion: None }
    }
}

/// Drops the kernels that the options leave out, and says whether the object is still to be checked.
pub fn select(target: &str, kernels: &mut Vec<KernelEntry>, options: &Options<'_>) -> bool {
    let had_none = kernels.is_empty();
    kernels.retain(|kernel| options.wants_kernel(&kernel.name));
    options.wants_target(target) && (had_none || !kernels.is_empty())
}

/// Whether a kernel is the compiler's own: one that runs an enqueued block, or constructors and destructors.
fn is_made_up(name: &str) -> bool {
    let block = name.strip_prefix("__").and_then(|name| name.strip_suffix("_kernel"));
    block.is_some_and(|block| {
        block.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').ends_with("_block_invoke")
    }) || matches!(name, "amdgcn.device.init" | "amdgcn.device.fini" | "nvptx$device$init" | "nvptx$device$fini")
}

/// Moves the entry of a made-up kernel to the block that it calls, and says whether it then has lines to judge.
///
/// No option gives such a kernel lines of its own. A block that lacks them fails through the kernel that it is in.
fn find_users_code(entry: &mut KernelEntry, evidence: &Evidence<'_>, calls: &CallGraph) -> bool {
    let functions = &evidence.functions;
    let Some(index) = functions.at(entry.address) else { return false };
    let mut callees = calls.get(index).into_iter().flatten().map(|&callee| &functions.0[callee]);
    let block = callees.find(|callee| Some(callee.name) == entry.name.as_bytes().strip_suffix(b"_kernel"));
    let code = block.unwrap_or(&functions.0[index]);
    entry.address = code.code.start;
    code.rows > 0
}

pub fn judge(
    input: &Part<'_>,
    target: String,
    toolchain: &'static Toolchain,
    mut entries: Vec<KernelEntry>,
    evidence: &Evidence<'_>,
    calls: &CallGraph,
    checker: &Checker<'_>,
) -> Object {
    entries.sort_by_key(|entry| entry.address);
    entries.retain_mut(|entry| !is_made_up(&entry.name) || find_users_code(entry, evidence, calls));
    let functions = evidence.functions.0.iter().enumerate();
    let mut judge = Judge {
        evidence,
        calls,
        checker,
        bodies: functions
            .filter_map(|(index, function)| Some((function.name.strip_prefix(BODY_PREFIX)?, index)))
            .collect(),
        seen_by: vec![usize::MAX; evidence.functions.0.len()],
        sources: BTreeMap::new(),
    };
    let kernels: Vec<_> = entries.into_iter().enumerate().map(|(number, entry)| judge.kernel(number, entry)).collect();

    let options = checker.options;
    let context = Context { evidence, toolchain, kernels: &kernels, sources: &judge.sources, options };
    let rules = Rule::all().iter().filter(|rule| !options.ignores(rule.code));
    let findings = rules.filter_map(|rule| (rule.check)(&context)).collect();

    let mut files = Vec::new();
    if options.list_files {
        files.extend(evidence.files.list.iter().map(|file| file.path.clone()));
        files.sort();
        files.dedup();
    }
    let kernels = kernels.into_iter().map(|judged| judged.kernel).collect();
    let object = Object { path: input.path.clone(), target, kernels, findings, files };
    if let Some(visitor) = options.visitor {
        let listed = evidence.files.list.iter().enumerate();
        let users = listed.filter(|(id, _)| !evidence.files.foreign[*id] || judge.sources.contains_key(id));
        let sources = users.map(|(_, file)| (file.path.clone(), checker.sources.state(file))).collect();
        visitor(Visit { object: &object, bytes: input.bytes, sources });
    }
    object
}

struct Judge<'j> {
    evidence: &'j Evidence<'j>,
    calls: &'j CallGraph,
    checker: &'j Checker<'j>,
    /// The functions that hold the bodies of kernels, by the kernel's name.
    bodies: HashMap<&'j [u8], usize>,
    /// For each function, the last kernel that reached it.
    seen_by: Vec<usize>,
    /// The user's files that have been looked up.
    sources: BTreeMap<FileId, SourceState>,
}

impl<'j> Judge<'j> {
    fn kernel(&mut self, number: usize, entry: KernelEntry) -> Judged {
        let (functions, KernelEntry { optimised_by_runtime, deletion, .. }) = (&self.evidence.functions, &entry);
        let (optimised_by_runtime, deletion) = (*optimised_by_runtime, *deletion);
        let mut kernel = Kernel {
            name: entry.name,
            level: Level::None,
            first_line: None,
            rows: 0,
            code: Share::default(),
            subprogram: false,
            variables: Share::default(),
            source: SourceState::Unchecked,
            resources: Vec::new(),
            dynamic_stack: false,
            unoptimized: false,
        };
        let Some(index) = functions.at(entry.address) else {
            return Judged {
                kernel,
                lists_variables: false,
                list_is_partial: false,
                on_one_line: false,
                optimised_by_runtime,
                deletion,
            };
        };
        // Only a compiler that means to optimise keeps entries for the variables that are then lost.
        let list_is_partial = optimised_by_runtime && !functions.0[index].expects_optimiser;
        let entry = &functions.0[index];
        let callees = self.callees(number, index);
        let body_index = self.bodies.get(kernel.name.as_bytes()).copied().filter(|&body| body != index);
        // A body that the kernel does not call is a leftover: what runs is the copy inlined into the kernel.
        let called_body = body_index.filter(|&body| self.seen_by[body] == number).map(|body| &functions.0[body]);
        let body = called_body.unwrap_or(entry);

        for function in [Some(entry), called_body].into_iter().flatten() {
            let total = function.code.end - function.code.start;
            kernel.rows += function.rows;
            kernel.code += Share { covered: function.covered.min(total), total };
        }
        kernel.subprogram = body.described;
        kernel.unoptimized = body.fully_described && !body.expects_optimiser && !optimised_by_runtime;

        // A stub's parameters are only copies of the body's.
        if called_body.is_none() && !entry.inlines_body {
            kernel.variables += entry.variables;
        }
        kernel.variables += entry.inlined_variables;
        let home = body.home().map(|place| place.file);
        let is_users = |file: FileId| Some(file) == home || !self.evidence.files.foreign[file];
        let users_callees = || {
            let named = callees.iter().filter(|callee| !callee.name.starts_with(HELPER_PREFIX));
            named.filter(|callee| callee.home().is_some_and(|place| is_users(place.file)))
        };
        for callee in users_callees() {
            kernel.variables += callee.variables;
            kernel.variables += callee.inlined_variables;
        }
        let lists_variables = body.described && (body.fully_described || kernel.variables.total > 0);

        if body.rows > 0 {
            let enough = lists_variables && !list_is_partial && kernel.variables.at_least(VARIABLES_NEEDED);
            kernel.level = if enough { Level::Variables } else { Level::Lines };

            let written = body_index.map(|body| &functions.0[body]).filter(|body| body.rows > 0).unwrap_or(body);
            let first = written.first_statement();
            kernel.first_line = first
                .map(|place| Location { file: self.evidence.files.list[place.file].path.clone(), line: place.line });

            let named = users_callees().chain([&entry]).flat_map(|function| &function.files);
            let states = named.filter(|&&file| is_users(file)).map(|&file| {
                *self.sources.entry(file).or_insert_with(|| self.checker.sources.state(&self.evidence.files.list[file]))
            });
            kernel.source = states.min().unwrap_or(SourceState::Unchecked);
        }
        Judged {
            kernel,
            lists_variables,
            list_is_partial,
            on_one_line: body.is_on_one_line(),
            optimised_by_runtime,
            deletion,
        }
    }

    /// Every function that kernel `number`, which is function `start`, can reach.
    fn callees(&mut self, number: usize, start: usize) -> Vec<&'j FunctionEvidence<'j>> {
        let mut found = Vec::new();
        let mut pending = vec![start];
        self.seen_by[start] = number;
        while let Some(caller) = pending.pop() {
            for &callee in self.calls.get(caller).into_iter().flatten() {
                if std::mem::replace(&mut self.seen_by[callee], number) != number {
                    found.push(&self.evidence.functions.0[callee]);
                    pending.push(callee);
                }
            }
        }
        found
    }
}
