//! The test that C-Vise runs on each text. It only asks the ocldbg that started C-Vise.

use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use ocldbg_inject::protocol::socket_path;

use crate::error::refusal::{Refusal, system};

/// Sends its standard input to the socket in `dir`, and fails unless the answer is yes.
pub(super) fn ask(dir: &Path) -> Result<(), Refusal> {
    let shows = || {
        let (mut stream, mut answer) = (UnixStream::connect(socket_path(&File::open(dir)?))?, [0]);
        io::copy(&mut io::stdin(), &mut stream)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_exact(&mut answer).map(|()| answer == [1])
    };
    shows().map_err(system)?.then_some(()).ok_or(Refusal::System("this text does not show the fault".into()))
}
