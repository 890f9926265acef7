//! The files and lines that a CI system attaches findings to. It takes their paths from the repository's root.

use std::path::{Component, Path, PathBuf};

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

    /// The path from the root if it is below that, else the whole path. It is never empty.
    pub fn name(&self, path: &Path) -> PathBuf {
        let whole = self.here.join(path);
        self.inside(path).unwrap_or_else(|| if whole == self.root { ".".into() } else { whole })
    }
}
