//! The checks that are compiled into a kernel. Each is one module with its code, its OpenCL C and its words.

use crate::finding::Code;
use crate::options::Options;
use crate::probe::{Check, Probe, When};

macro_rules! register {
    ($($name:ident,)*) => {
        $(pub(crate) mod $name;)*
        const ALL: &[&Check] = &[$(&$name::CHECK),*];
    };
}

// An access has to pass them in this order, and they follow up in it.
register! {
    out_of_bounds,
    misaligned,
    integer_overflow,
    division_by_zero,
    conversion_out_of_range,
    image_format,
    write_to_read_only,
    read_from_write_only,
    not_finite,
    step_limit,
    barrier_divergence,
    data_race,
    uninitialised,
}

pub(crate) fn codes() -> impl Iterator<Item = &'static Code> {
    ALL.iter().map(|check| check.code)
}

/// What a trace looks for unless it is asked for more. A check that is always compiled in reports even if it is ignored, as
/// the kernel is then not safe to run without it.
pub fn by_default(ignored: &[&'static Code]) -> Vec<&'static Code> {
    let is_on = |check: &&&Check| match check.when {
        When::Always => true,
        When::UnlessIgnored => !ignored.contains(&check.code),
        When::OnRequest => false,
    };
    ALL.iter().filter(is_on).map(|check| check.code).collect()
}

pub(crate) fn probes(options: &Options) -> impl Iterator<Item = Box<dyn Probe>> {
    let is_wanted = |check: &&&Check| check.when == When::Always || options.codes.contains(&check.code);
    ALL.iter().filter(is_wanted).map(|check| (check.probe)())
}
