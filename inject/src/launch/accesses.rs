//! What a launch does with the program's memory.

use super::call::Launch;
use crate::abi::objects::{Answer, Id};
use crate::protocol::{Description, Takes, Touched};
use crate::state::allocations::allocations;
use crate::state::commands::{Access, Certainty};
use crate::state::programs::{Argument, programs};

/// The object that an argument may be, and how far into it the argument points.
fn object(argument: &Argument) -> Option<(Id, usize)> {
    match *argument {
        Argument::Bytes(ref bytes) if bytes.len() == size_of::<usize>() => {
            Some((Id(Answer(bytes.to_vec()).number()), 0))
        }
        Argument::Pointer(address) => {
            allocations().at(address).map(|it| it.addresses().start).map(|start| (Id(start), address - start))
        }
        _ => None,
    }
}

/// The parameters that may be given memory, each with that. Where their kinds are not known, it is any that has a handle's size.
pub fn objects(launch: &Launch<'_>, description: Option<&Description>) -> Vec<(u32, Id, usize)> {
    let given = programs().kernel(launch.kernel.id()).map(|kernel| kernel.arguments.clone()).unwrap_or_default();
    let takes = |index: u32| description?.parameters.get(index as usize);
    let memories = given.iter().filter(|&(&index, _)| matches!(takes(index), None | Some(Takes::Memory { .. })));
    memories.filter_map(|(&index, argument)| object(argument).map(|(id, offset)| (index, id, offset))).collect()
}

pub fn of(launch: &Launch<'_>, description: Option<&Description>) -> Vec<Access> {
    let (touched, mut all) = (launch.touched.borrow(), Vec::new());
    for (index, object, offset) in objects(launch, description) {
        let access = |rows, writes, certainty| Access { object, parameter: Some(index), rows, writes, certainty };
        let Some(Touched { read, written, margin, .. }) = touched.iter().flatten().find(|it| it.parameter == index)
        else {
            let takes = description.and_then(|known| known.parameters.get(index as usize));
            let certainty = if touched.is_some() { Certainty::Possible } else { Certainty::LeftOut };
            all.push(access(None, !matches!(takes, Some(Takes::Memory { is_const: true })), certainty));
            continue;
        };
        for (ranges, writes) in [(read, false), (written, true)] {
            let rows = |margin| {
                let row = |&[start, end]: &[usize; 2]| {
                    (offset + start).saturating_add(margin)..(offset + end).saturating_sub(margin)
                };
                Some(ranges.iter().map(row).collect())
            };
            all.extend((*margin > 0).then(|| access(rows(0), writes, Certainty::Possible)));
            all.push(access(rows(*margin), writes, Certainty::Sure));
        }
    }
    all
}
