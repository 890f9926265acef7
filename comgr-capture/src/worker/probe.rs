//! Asks the compiler what a typedef stands for and where a struct's members lie, which the runtime does not tell.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use opencl3::command_queue::CommandQueue;
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use super::compile;
use super::opencl::Machine;
use crate::data::datatype::{DataType, Member};
use crate::data::element::{Class, Element, Scalar};
use crate::data::protocol::{Compile, ResolveTypes};
use crate::data::signature::{ParameterKind, Signature};
use crate::data::source::structs::Declared;

/// The kinds of type that are none of [`Element::all`].
const SAMPLER: usize = 0xfffe;
const OTHER: usize = 0xffff;
/// A larger struct is left as bytes.
const MAX_STRUCT: usize = 1 << 18;

type Types = BTreeMap<String, Vec<Declared>>;

/// Fills in the types that the runtime gives only by name.
pub(super) fn resolve_types(machine: &Machine, request: ResolveTypes, scratch: &Path) -> Vec<Signature> {
    let ResolveTypes { program, mut signatures, mut types } = request;
    let mut answers = ask(machine, program.clone(), scratch, &types);
    // The members were read from text whose macros may say otherwise.
    if answers.is_none() && types.values().any(|members| !members.is_empty()) {
        types.values_mut().for_each(Vec::clear);
        answers = ask(machine, program, scratch, &types);
    }
    // An incomplete type fails the probe. The parameters then stay untyped bytes.
    let Some(answers) = answers else { return signatures };
    let mut answers = answers.into_iter().map(|answer| answer as usize);
    let found: BTreeMap<_, _> = types.iter().map(|(name, members)| (name, read(name, members, &mut answers))).collect();
    for parameter in signatures.iter_mut().flat_map(|signature| &mut signature.parameters) {
        let name = parameter.pointee().to_owned();
        let Some(found) = found.get(&name).filter(|_| parameter.has_unknown_type()) else { continue };
        parameter.size = Some(found.datatype.size());
        match &found.datatype {
            _ if found.kind == SAMPLER => parameter.kind = ParameterKind::Sampler,
            DataType::Element(element) => parameter.element = Some(*element),
            DataType::Struct { members, .. } => parameter.members.clone_from(members),
            DataType::Opaque(_) => {}
        }
    }
    signatures
}

/// The body of the probe. It has a place for every answer, and one that a condition leaves out stays 0.
#[derive(Default)]
struct Questions {
    text: String,
    count: usize,
}

impl Questions {
    fn ask(&mut self, expression: &str) {
        _ = writeln!(self.text, "__ocldbg_out[{}] = {expression};", self.count);
        self.count += 1;
    }

    /// Asks about `of`, a type or an expression, which is at `path` in the type `root`. [`read`] takes the answers.
    fn about(&mut self, root: &str, path: &str, of: &str, members: &[Declared]) {
        for question in ["sizeof(%)", "__alignof__(%)", "__OCLDBG_KIND(__typeof__(%))"] {
            self.ask(&question.replace('%', of));
        }
        let reach = |path: &str| format!("((({root} *)0)->{path})");
        for member in members {
            match member {
                Declared::Condition(line) => _ = writeln!(self.text, "{line}"),
                Declared::Member { name, rank, members } => {
                    let mut path = format!("{path}{}{name}", if path.is_empty() { "" } else { "." });
                    self.ask(&format!("__builtin_offsetof({root}, {path})"));
                    for _ in 0..*rank {
                        self.ask(&format!("sizeof{0} / sizeof({0}[0])", reach(&path)));
                        path += "[0]";
                    }
                    self.about(root, &path, &reach(&path), members);
                }
            }
        }
    }
}

struct Found {
    datatype: DataType,
    alignment: usize,
    kind: usize,
}

fn read(name: &str, declared: &[Declared], answers: &mut dyn Iterator<Item = usize>) -> Found {
    let [size, alignment, kind] = [(); 3].map(|()| answers.next().unwrap_or(0));
    let (mut members, mut start, mut end, mut has_hole) = (Vec::new(), None, 0usize, false);
    for member in declared {
        let Declared::Member { name, rank, members: inner } = member else { continue };
        let offset = answers.next().unwrap_or(0);
        let lengths: Vec<_> = answers.take(*rank).collect();
        let found = read(name, inner, answers);
        let datatype = match found.datatype {
            // An enum, a bool, a pointer or a small union.
            DataType::Opaque(size) => Scalar::find(Class::Unsigned, size)
                .map_or(found.datatype, |scalar| DataType::Element(Element { scalar, lanes: 1 })),
            known => known,
        };
        let extent = lengths.iter().fold(datatype.size(), |size, &length| size.saturating_mul(length));
        if extent > 0 {
            // Offsets count from the outermost struct, and no padding comes before a first member.
            let offset = offset.saturating_sub(*start.get_or_insert(offset));
            has_hole |= offset < end || offset - end >= found.alignment;
            end = offset.saturating_add(extent);
            members.push(Member { name: name.clone(), offset, lengths, datatype });
        }
    }
    // More room than alignment explains may hold a member that the text did not show.
    let is_whole = !members.is_empty() && !has_hole && size.checked_sub(end).is_some_and(|rest| rest < alignment);
    let datatype = match Element::all().nth(kind) {
        Some(element) if size > 0 => DataType::Element(element),
        _ if is_whole && size <= MAX_STRUCT => DataType::Struct { name: name.into(), size, members },
        _ => DataType::Opaque(size),
    };
    Found { datatype, alignment, kind }
}

/// Defines `__OCLDBG_KIND`, which gives a type's place in [`Element::all`].
fn kind_macro() -> String {
    let mut text = "\n#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n".to_owned();
    let mut chain = format!("__builtin_types_compatible_p(T, sampler_t) ? {SAMPLER} :");
    for (index, element) in Element::all().enumerate() {
        let guard = element.extension().map_or("1".into(), |extension| format!("defined({extension})"));
        let define = format!("#define __OCLDBG_IS_{index}(T)");
        _ = writeln!(
            text,
            "#if {guard}\n{define} __builtin_types_compatible_p(T, {element})\n#else\n{define} 0\n#endif"
        );
        _ = write!(chain, " __OCLDBG_IS_{index}(T) ? {index} :");
    }
    format!("{text}#define __OCLDBG_KIND(T) ({chain} {OTHER})\n")
}

fn ask(machine: &Machine, mut program: Compile, scratch: &Path, types: &Types) -> Option<Vec<u64>> {
    let mut questions = Questions::default();
    types.iter().for_each(|(name, members)| questions.about(name, "", name, members));
    let probe = format!(
        "{}__kernel void __ocldbg_probe(__global ulong *__ocldbg_out) {{\n{}}}\n",
        kind_macro(),
        questions.text
    );
    // The probe needs only the declarations, and can be defined only once: in the first unit that has them all.
    let compiled = (0..program.units.len()).find_map(|place| {
        let probed = [program.units[place].text.as_slice(), probe.as_bytes()].concat().into();
        let own = std::mem::replace(&mut program.units[place].text, probed);
        let compiled = compile::build(machine, &program, scratch);
        program.units[place].text = own;
        compiled.ok()?.ok()
    })?;

    let (kernel, context) = (compiled.kernel("__ocldbg_probe").ok()?, &compiled.device.context);
    let run = || {
        let queue = CommandQueue::create_default(context, 0)?;
        let mut answers = vec![0u64; questions.count];
        // SAFETY: the buffer is a copy of `answers`, it is the kernel's one argument, and the blocking read fills a
        // slice of its very size.
        unsafe {
            let buffer =
                Buffer::<u64>::create(context, CL_MEM_COPY_HOST_PTR, answers.len(), answers.as_mut_ptr().cast())?;
            ExecuteKernel::new(&kernel).set_arg(&buffer).set_global_work_size(1).enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut answers, &[])?;
        }
        opencl3::Result::Ok(answers)
    };
    run().ok()
}
