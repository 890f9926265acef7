//! Keeps the captures of a parallel job's processes apart.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::Context;

/// Where Open MPI, PMIx, MPICH and Intel MPI, MVAPICH, PALS and Flux put a process's rank.
const RANKS: [&str; 6] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID", "FLUX_TASK_RANK"];

/// This process's rank, if a launcher has started it.
pub fn rank() -> Option<u64> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<u64>().ok();
    // Slurm gives a batch script and an interactive shell a rank too.
    let slurm = || number("SLURM_PROCID").filter(|_| number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1));
    RANKS.into_iter().find_map(number).or_else(slurm)
}

/// Puts the process id for `%p` and a variable's value for `%q{NAME}`, as valgrind does. `%%` is a `%`.
pub fn expand(pattern: &Path) -> anyhow::Result<PathBuf> {
    let (mut rest, mut name) = (pattern.as_os_str().as_bytes(), Vec::new());
    loop {
        rest = match rest {
            [] => return Ok(OsString::from_vec(name).into()),
            [b'%', b'p', tail @ ..] => {
                name.extend(std::process::id().to_string().bytes());
                tail
            }
            [b'%', b'q', b'{', tail @ ..] => {
                let end = tail.iter().position(|&byte| byte == b'}');
                let end = end.with_context(|| format!("-o {}: %q{{ has no closing brace", pattern.display()))?;
                let variable = std::ffi::OsStr::from_bytes(&tail[..end]);
                let value = std::env::var_os(variable).filter(|value| !value.is_empty());
                let unset = || format!("-o {}: the variable {} is not set", pattern.display(), variable.display());
                name.extend(value.with_context(unset)?.as_bytes());
                &tail[end + 1..]
            }
            [b'%', b'%', tail @ ..] => {
                name.push(b'%');
                tail
            }
            [byte, tail @ ..] => {
                name.push(*byte);
                tail
            }
        };
    }
}
