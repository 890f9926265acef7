//! What the tracer finds without a check, and the checks' codes that other crates have to name.

pub use crate::checks::barrier_divergence::CODE as BARRIER_DIVERGENCE;
pub use crate::checks::data_race::CODE as DATA_RACE;
pub use crate::checks::integer_overflow::CODE as INTEGER_OVERFLOW;
pub use crate::checks::not_finite::CODE as NOT_FINITE;
pub use crate::checks::out_of_bounds::CODE as OUT_OF_BOUNDS;
pub use crate::checks::read_from_write_only::CODE as READ_FROM_WRITE_ONLY;
pub use crate::checks::step_limit::CODE as STEP_LIMIT;
pub use crate::checks::uninitialised::CODE as UNINITIALISED;
pub use crate::checks::write_to_read_only::CODE as WRITE_TO_READ_ONLY;
use crate::finding::Code;

pub static RESULT_CHANGED: Code = Code::error(
    "result-changed",
    "The kernel gives other outputs with probes than without them",
    "Probes change the timing and the optimisation of a kernel, and neither should change its result. So this points \
     at a race, at undefined behaviour, or at a fault of the compiler. The trace shows the run with probes.",
    "read what the trace lists as not checked, and compare with `--against=-cl-opt-disable` or a second device",
);
