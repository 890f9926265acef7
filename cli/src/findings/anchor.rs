//! The files and lines that a CI system attaches findings to. It takes their paths from the repository's root.

use std::path::{Component, Path, PathBuf};

use dwarf_check::{Finding, SourceState};

use super::Checked;

pub struct Checkout {
    root: PathBuf,
    here: PathBuf,
}

impl Checkout {
    /// The repository around the working directory. Without one, GitHub's workspace or the working directory itself.
    pub fn find() -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let is_root = |folder: &&Path| {
            let git = folder.join(".git");
            // A worktree has a file there too, but a submodule is part of the repository above it.
            git.is_dir() || git.is_file() && std::fs::read_to_string(git).is_ok_and(|link| !link.contains("/modules/"))
        };
        let workspace = || Path::new(&std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok();
        let root = here.ancestors().find(is_root).map(PathBuf::from);
        let root = root.or_else(|| workspace().filter(|root| here.starts_with(root))).unwrap_or_else(|| here.clone());
        Self { root, here }
    }

    /// The path from the root, if it is below that.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        let mut whole = self.here.clone();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = whole.pop(),
                Component::CurDir => {}
                _ => whole.push(part),
            }
        }
        // The compiler may have known the checkout by a link to it.
        let whole = if whole.starts_with(&self.root) { whole } else { whole.canonicalize().ok()? };
        Some(whole.strip_prefix(&self.root).ok().filter(|rest| *rest != Path::new(""))?.to_owned())
    }

    /// The finding's source if that is in the checkout, else the binary. The path is never empty.
    pub fn anchor(&self, checked: &Checked, finding: &Finding) -> (PathBuf, Option<u64>) {
        let mut errors = checked.compiler_errors.iter();
        let error = errors.find_map(|error| Some((self.inside(&error.file)?, Some(error.line))));
        let first = || checked.object.kernels.iter().find(|kernel| finding.kernels.first() == Some(&kernel.name));
        let location =
            finding.location.as_ref().filter(|_| first().is_some_and(|it| it.source != SourceState::Missing));
        let source = || location.and_then(|location| Some((self.inside(&location.file)?, Some(location.line))));
        let binary = Path::new(&checked.file);
        let outside = || if self.here.join(binary) == self.root { ".".into() } else { self.here.join(binary) };
        error.or_else(source).unwrap_or_else(|| (self.inside(binary).unwrap_or_else(outside), None))
    }
}
