//! What only the sanitiser finds. It also finds some of what the tracer does.

use crate::finding::Code;

pub(super) static CODES: &[&Code] = &[&OTHER];

pub static OTHER: Code = Code::error(
    "other",
    "The sanitiser reports a fault that has no code of its own",
    "The message is Oclgrind's own. An access that is not aligned is one such fault, and an asynchronous copy that \
     nothing waits for is another.",
    "stop at the finding's line and work-item with `ocldbg debug`",
);
