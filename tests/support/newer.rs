//! The releases that `scripts/test-newer-runtimes` puts in the place of Debian's, for the tests that they change.

use super::{Finished, On};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Newer {
    /// PoCL 7.1. It optimises and inlines a kernel whatever the options say, and variables vanish from its DWARF.
    Pocl7,
    /// COMGR 6.3.3, with LLVM 19, under the ROCm 5.7.1 runtime.
    Comgr6,
    /// ROCm 7.2.4 and COMGR 3, with LLVM 22. A kernel is a stub around `__clang_ocl_kern_imp_NAME`.
    Rocm7,
}

impl Newer {
    fn name(self) -> &'static str {
        match self {
            Self::Pocl7 => "pocl-7.1",
            Self::Comgr6 => "comgr-6.3",
            Self::Rocm7 => "rocm-7.2",
        }
    }

    pub fn is_in_use(self) -> bool {
        std::env::var("OCLDBG_TEST_NEWER").is_ok_and(|name| name == self.name())
    }

    /// What a test expects: `newer` on this release, and `usual` otherwise.
    pub fn gives<T>(self, newer: T, usual: T) -> T {
        if self.is_in_use() { newer } else { usual }
    }

    /// The release that is in the place of AMD's, if one is.
    pub fn amd() -> Option<Self> {
        [Self::Comgr6, Self::Rocm7].into_iter().find(|newer| newer.is_in_use())
    }
}

impl On {
    pub fn is_pocl_7(self) -> bool {
        self == Self::Pocl && Newer::Pocl7.is_in_use()
    }
}

impl Finished {
    /// Neither stream has a warning, but for the one that each kernel gets from PoCL 7.1.
    #[track_caller]
    pub fn never_warns(self) -> Self {
        let dropped = Newer::Pocl7.gives(self.all().matches("warning[variables-dropped]").count(), 0);
        assert_eq!(self.all().matches("warning").count(), dropped, "\n{}", self.all());
        self
    }
}

/// Runs assertions on snapshots that hold what AMD's compiler made. A newer release has its own: `NAME@RELEASE.snap`.
pub fn with_amd_snapshots(assertions: impl FnOnce()) {
    let mut settings = insta::Settings::clone_current();
    if let Some(newer) = Newer::amd() {
        settings.set_snapshot_suffix(newer.name());
    }
    settings.bind(assertions);
}
