//! The searches, as they run in the program. Each has a file of the same name in ocldbg, which gives it its orders and
//! turns its evidence into a finding.

pub(crate) mod search;

/// Calls `$then` with the name of each search. This is the one list of them.
#[macro_export]
macro_rules! with_searches {
    ($then:ident) => {
        $then!(checks, nan, bounds, order, error, crash, hang, differs);
    };
}

macro_rules! declare {
    ($($name:ident),*) => {
        $(pub mod $name;)*

        pub(crate) const ALL: &[(&str, &dyn search::Search)] = &[$((stringify!($name), $name::SEARCH)),*];
    };
}
with_searches!(declare);
