//! What the releases offered is still there. Additions pass these tests, and nothing may be taken out of their lists.

mod api;
mod flags;
mod outputs;
mod stored;
