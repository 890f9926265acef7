//! Commands that nothing orders, and memory that the host and the device have at once.

use kernel_trace::finding::{Code, Facts, Finding, LaunchId, Site};
use ocldbg_inject::searches::order::{Fault, Kind, Side};
use ocldbg_inject::wire::decode;
use serde::Serialize;

use super::method::{Choice, Examined, Method, Seen};
use crate::watch::callers;
use crate::watch::kernels::Kernels;

pub(super) const METHOD: &dyn Method = &Order;

static UNORDERED: Code = Code::error(
    "unordered",
    "Two commands touch the same memory, one of them writes, and nothing orders them",
    "Commands in different queues, or in one that is out of order, may run in any order and at the same time. clFlush \
     starts them, and orders nothing. The result may be right on one device and in most runs.",
    "put the first command's event in the second's wait list, or wait for it with clFinish or clWaitForEvents",
);

static IN_USE: Code = Code::error(
    "host-memory-in-use",
    "The host changes memory that a transfer has yet to read, or a kernel uses memory that is mapped",
    "A transfer that does not block reads the host's memory at some time after its call has returned. Mapped memory is \
     the host's until it is unmapped. What the device then gets depends on timing, and on the runtime.",
    "wait for the transfer before you change or free its source, or unmap the buffer before the launch",
);

struct Order;

impl Method for Order {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&UNORDERED, &IN_USE]
    }

    fn choices(&self) -> Vec<Choice> {
        let summary = "Nothing orders two commands, or the host changes memory that is in use";
        vec![Choice { name: "order", summary, codes: self.codes() }]
    }

    fn needs_clang(&self) -> bool {
        true
    }

    fn examine(&self, &Seen { evidence, kernels, .. }: &Seen<'_>) -> Option<Examined> {
        let Fault { kind, first, second, doubt } = decode(evidence)?;
        let sides: Vec<_> = [Some(first), second].into_iter().flatten().collect();
        let site = |side: &Side| Site { location: callers::place(&side.command.callers), ..Site::default() };
        let launch = sides.iter().find_map(|side| {
            let (name, kernel) = side.command.launch.and_then(|it| Some((it, kernels.get(it.kernel)?)))?;
            let (number, device) = (Some(name.number as u64), Some(kernel.device.id.clone()));
            Some(LaunchId { kernel: kernel.name.clone(), number, dimensions: name.dimensions, device })
        });
        let (code, bytes) = match kind {
            Kind::Unordered(bytes) => (&UNORDERED, Some(bytes)),
            Kind::Mapped(bytes) => (&IN_USE, Some(bytes)),
            Kind::Changed | Kind::Freed => (&IN_USE, None),
        };
        let facts = Conflict { kind, bytes, commands: sides.iter().map(|side| Command::of(side, kernels)).collect() };
        let finding =
            Finding { launch, site: site(&sides[0]), other: sides.get(1).map(site), ..Finding::new(code, facts) };
        Some(match doubt {
            Some(why) => Examined { doubts: vec![(finding, why)], ..Examined::default() },
            None => finding.into(),
        })
    }
}

#[derive(Debug, Serialize)]
struct Command {
    /// A launch, or a function's name.
    command: String,
    kernel: Option<String>,
    argument: Option<String>,
    writes: bool,
}

impl Command {
    fn of(Side { command, parameter, writes }: &Side, kernels: &Kernels) -> Self {
        let kernel = command.launch.and_then(|launch| kernels.get(launch.kernel));
        let argument = kernel
            .as_ref()
            .zip(*parameter)
            .and_then(|(it, index)| Some(it.parameters().get(index as usize)?.name.clone()));
        Self {
            command: callers::words(command, kernels),
            kernel: kernel.map(|it| it.name.clone()),
            argument,
            writes: *writes,
        }
    }

    fn verb(&self) -> &'static str {
        if self.writes { "writes" } else { "reads" }
    }
}

#[derive(Debug, Serialize)]
struct Conflict {
    #[serde(skip)]
    kind: Kind,
    /// The first that both touch, in the whole buffer.
    bytes: Option<[usize; 2]>,
    /// The one at fault comes first.
    commands: Vec<Command>,
}

impl Facts for Conflict {
    fn message(&self) -> String {
        let first = &self.commands[0];
        let (ours, Some(second)) = (&first.command, self.commands.get(1)) else {
            return format!("{} may conflict with another command or with the host", first.command);
        };
        let memory = first.argument.as_ref().or(second.argument.as_ref()).map_or("memory", String::as_str);
        let (theirs, verb) = (&second.command, first.verb());
        match self.kind {
            Kind::Unordered(_) => {
                let too = if first.writes == second.writes { " too" } else { "" };
                format!(
                    "{ours} {verb} {memory}, which {theirs} {}{too}, and no queue, event or wait orders them",
                    second.verb()
                )
            }
            Kind::Mapped(_) => {
                let purpose = if second.writes { "writing" } else { "reading" };
                format!("{ours} {verb} {memory}, which {theirs} has mapped for {purpose} and nothing has unmapped")
            }
            Kind::Changed | Kind::Freed => {
                let done = if matches!(self.kind, Kind::Freed) { "freed" } else { "changed or freed" };
                format!(
                    "the host has {done} memory that {ours} had yet to read, and had not waited for it; that showed at a later {theirs}"
                )
            }
        }
    }

    fn message_in(&self, _: &LaunchId) -> String {
        self.message()
    }

    fn subject(&self) -> String {
        let names = self.commands.iter().map(|it| it.kernel.as_ref().unwrap_or(&it.command).as_str());
        let mut names: Vec<_> = names.take(if self.bytes.is_some() { 2 } else { 1 }).collect();
        names.sort_unstable();
        names.join(" and ")
    }
}
