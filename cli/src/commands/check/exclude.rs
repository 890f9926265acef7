//! The patterns of `--exclude`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

/// Matches a path if it matches any run of whole steps in it. A member of an archive is one more step down.
#[derive(Clone)]
pub struct Exclude(GlobSet);

impl Exclude {
    /// A pattern that starts with `/` or `./` must match from the start of the path.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let is_anchored = pattern.starts_with('/') || pattern.starts_with("./");
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        if pattern.is_empty() {
            return Err("give a pattern, such as '*.bc' or third_party".into());
        }
        let start = if is_anchored { "" } else { "**/" };
        let mut globs = GlobSet::builder();
        for pattern in [pattern.to_owned(), as_steps(pattern)] {
            for end in ["", "/**"] {
                let glob = GlobBuilder::new(&format!("{start}{pattern}{end}")).literal_separator(true).build();
                globs.add(glob.map_err(|error| error.kind().to_string())?);
            }
        }
        globs.build().map(Self).map_err(|error| error.kind().to_string())
    }

    /// A pattern that must match from `folder` on.
    pub fn below(folder: &Path, pattern: &str) -> Result<Self, String> {
        Self::new(&Path::new(".").join(globset::escape(&folder.to_string_lossy())).join(pattern).to_string_lossy())
    }

    pub fn matches(&self, path: &str) -> bool {
        let path = path.trim_start_matches("./");
        self.0.is_match(path) || self.0.is_match(as_steps(path))
    }
}

/// `pkg.whl(lib/x.so)` as `pkg.whl/lib/x.so`.
fn as_steps(path: &str) -> String {
    path.replace('(', "/").replace(')', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_steps_of_a_path() {
        let matches = |pattern: &str| Exclude::new(pattern).unwrap().matches("./dist/pkg.whl(lib/x.so)");
        for pattern in
            ["*.so", "x.so", "lib/", "lib/?.so", "*.whl", "pkg.whl(lib/x.so)", "dist/**/x.so", "./dist", "*.{a,so}"]
        {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["x", ".so", "ib/x.so", "dist/*.so", "./lib", "/dist", "other.whl(lib/x.so)"] {
            assert!(!matches(pattern), "{pattern}");
        }
        assert!(Exclude::new("a*.bc").unwrap().matches("a (1).bc"));
    }
}
