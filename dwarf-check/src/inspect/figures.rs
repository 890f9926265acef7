//! What each kernel costs, as numbers with names.

use std::collections::HashMap;
use std::ops::Range;

use super::{Resources, kernel_of};

/// The keys of a kernel's figures. All but `code_size` are fields of [`Resources`].
pub const FIGURES: [&str; 10] =
    ["vgprs", "sgprs", "agprs", "vgpr_spills", "sgpr_spills", "lds", "scratch", "wave_size", "code_size", "occupancy"];

/// The figures of one kernel.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Figures {
    /// By the keys in [`FIGURES`], in that order. Those that the target does not have are left out.
    pub values: Vec<(&'static str, u64)>,
    /// Whether the stack can outgrow the figure for `scratch`.
    pub dynamic_stack: bool,
}

/// The figures of each of `kernels`, from the metadata and from the name and the addresses of each function.
///
/// `code_size` is the bytes of all functions that a kernel was made into, without those that it calls.
pub fn figures<'a>(
    kernels: impl IntoIterator<Item = &'a str>,
    resources: impl IntoIterator<Item = &'a Resources>,
    functions: impl IntoIterator<Item = (&'a str, Range<u64>)>,
) -> Vec<Figures> {
    let kernels: Vec<_> = kernels.into_iter().collect();
    let indexes: HashMap<_, _> = kernels.iter().enumerate().map(|(index, &name)| (name, index)).collect();
    let mut found = vec![(None, None); kernels.len()];
    for resources in resources {
        indexes.get(resources.kernel.as_str()).into_iter().for_each(|&index| found[index].0 = Some(resources));
    }
    for (symbol, code) in functions {
        // Most functions are kernels, and their names are long: this spares them a second look-up.
        let index = indexes.get(symbol).or_else(|| indexes.get(kernel_of(symbol, |name| indexes.contains_key(name))?));
        if let Some(&index) = index {
            found[index].1 = Some(found[index].1.unwrap_or(0u64).saturating_add(code.end - code.start));
        }
    }
    let figures = |(own, code_size): (Option<&Resources>, Option<u64>)| {
        let values = own.map_or([None; 8], |r| {
            let mut values =
                [r.vgprs, r.sgprs, 0, r.vgpr_spills, r.sgpr_spills, r.lds, r.scratch, r.wave_size].map(Some);
            values[2] = r.agprs;
            values
        });
        let occupancy = own.and_then(|own| Some(own.occupancy.as_ref()?.waves));
        let values = FIGURES.into_iter().zip(values.into_iter().chain([code_size, occupancy]));
        Figures {
            values: values.filter_map(|(key, value)| Some((key, value?))).collect(),
            dynamic_stack: own.is_some_and(|own| own.dynamic_stack),
        }
    };
    found.into_iter().map(figures).collect()
}
