//! The searches, as ocldbg sees them. Each has a file of the same name in the injected library, where the list of them is.

mod method;

use std::fmt;
use std::sync::LazyLock;

use kernel_trace::finding::{Code, Finding};
use method::Choice;
pub(super) use method::{Ending, Examined, Method, Seen, in_launch};

macro_rules! declare {
    ($($name:ident),*) => {
        $(mod $name;)*

        /// Each with the name that the injected library has for it.
        pub(super) const METHODS: &[(&str, &dyn Method)] = &[$((stringify!($name), $name::METHOD)),*];
    };
}
ocldbg_inject::with_searches!(declare);

/// What a run can be asked to look for.
#[derive(Clone, Copy)]
pub struct Search {
    /// As users name it.
    pub name: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
    /// Those of its findings.
    pub codes: &'static [&'static Code],
    /// Several searches may share these two.
    pub(super) module: &'static str,
    pub(super) method: &'static dyn Method,
}

impl Search {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        static ALL: LazyLock<Vec<Search>> = LazyLock::new(|| {
            let searches = |&(module, method): &(_, &'static dyn Method)| {
                let search = move |Choice { name, summary, codes }| Search {
                    name,
                    summary,
                    codes: codes.leak(),
                    module,
                    method,
                };
                method.choices().into_iter().map(search)
            };
            METHODS.iter().flat_map(searches).collect()
        });
        ALL.iter().copied()
    }

    /// The fewest that together find all that any does, but for one that [compares](Self::compares).
    pub fn together() -> impl Iterator<Item = Self> {
        let is_in =
            |part: &Self, whole: Self| whole.name != part.name && part.codes.iter().all(|it| whole.codes.contains(it));
        let is_own = |it: &Self| it.method.stands_for().is_none() && !it.compares();
        Self::all().filter(is_own).filter(move |it| !Self::all().any(|other| is_in(it, other)))
    }

    /// The codes that only searches give.
    pub fn own_codes() -> impl Iterator<Item = &'static Code> {
        METHODS.iter().flat_map(|(_, method)| method.codes())
    }

    /// The one of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|search| search.name == name)
    }

    /// The one whose code a finding has.
    pub fn of(finding: &Finding) -> Option<Self> {
        Self::all().find(|search| search.codes.contains(&finding.code))
    }

    /// Whether the program runs kernels with checks, which leave bad accesses out, in place of its own.
    pub fn needs_checks(self) -> bool {
        self.method.needs_checks()
    }

    /// Whether it runs each launch in a second way.
    pub fn compares(self) -> bool {
        self.method.compares()
    }

    /// Whether its launches have a time limit.
    pub fn limits_time(self) -> bool {
        self.method.limits_time()
    }

    /// Whether it looks at the program's other calls too, so that it has searched something if there is no launch.
    pub fn watches_calls(self) -> bool {
        self.method.watches_calls()
    }

    /// The flags, each after a space, with which a trace of a finding's recording leads to its cause.
    pub fn trace_flags(self) -> &'static str {
        self.method.trace_flags()
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The finding of a launch that has failed on the device, which every search gives.
pub(super) fn failed_launch(status: i32) -> Finding {
    crash::failed(status)
}
