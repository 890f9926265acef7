//! Which probes a program is to get.

use std::collections::BTreeMap;

use crate::buffer::Argument;
use crate::finding::Code;
use crate::stop::Stop;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The one kernel to keep. By default all are.
    pub kernel: Option<String>,
    /// The faults to report. [`checks::by_default`](crate::checks::by_default) gives the usual ones.
    pub codes: Vec<&'static Code>,
    /// Makes [`Orders::work_item`](crate::Orders::work_item) work.
    pub records_events: bool,
    /// Spares the runs that give a finding the [histories](crate::probe::History) of its work-items.
    pub omits_histories: bool,
    /// Records only the events of these files' lines, and of what they call. A file is known by the end of its path.
    pub lines: Vec<(String, usize)>,
    /// Makes [`Orders::watch`](crate::Orders::watch) work.
    pub finds_writers: bool,
    /// Leaves the work-item and the values out of each report, so that a compiler can still vectorise the kernel.
    pub omits_details: bool,
    /// Makes [`Trace::buffers`](crate::Trace::buffers) work.
    pub sums_up_buffers: bool,
    /// Makes each run give a [`Profile`](crate::profile::Profile) among its evidence.
    pub profiles: bool,
    pub inlining: Inlining,
    /// Makes [`Orders::unset`](crate::Orders::unset) work, if buffers are summed up too.
    pub has_unset_buffers: bool,
    /// Those of the program's launches, if they are known. A check that they cannot fail is left out.
    pub arguments: Option<Vec<Argument>>,
    /// The size of each kernel's sub-groups without probes. It is required of the kernel where a device allows that.
    pub sub_group_sizes: BTreeMap<String, usize>,
    /// Makes a compiler's errors name the parts that [`leave_out_refused`](crate::leave_out_refused) can act on.
    pub marks_parts: bool,
    pub stop: Stop,
}

/// Whether probes are inlined. They then run fastest, and leave the compiler its optimisations, but it takes time that grows
/// faster than the kernel. If not, they are calls, and the kernel's own functions and loops are left as they are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    #[default]
    Always,
    WhereItPays,
    Never,
}
