//! A disassembler, in a process of its own: LLVM aborts on a processor that it does not know, and on some bytes.
//!
//! The child says the library's name, then that it is ready, each in a line. After that it is sent an address, a length
//! and that many bytes. It answers with a line for each instruction, of its size and its text, and then an empty one.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use dwarf_check::inspect::{Architecture, CodeMap};
use kernel_listing::Instruction;

use super::role;
use crate::error::refusal::{Refusal, system};
use crate::runtime::decoder::Decoder;

/// How long it may stay silent.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Turns the machine code of one code object into text, through COMGR or libLLVM.
pub struct Disassembler {
    decoder: Decoder,
    library: String,
    process: Option<Process>,
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Process {
    /// Gives the library's name if there is one, and the process if that knows the processor.
    fn start(decoder: &Decoder) -> io::Result<(Option<String>, Option<Self>)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(TIMEOUT))?;
        let child = Command::new(role::executable().map_err(io::Error::other)?)
            .args([role::DISASSEMBLE, &serde_json::to_string(decoder)?])
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut process = Self { child, socket: BufReader::new(ours) };
        Ok((process.line(), process.line().map(|_| process)))
    }

    fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        self.socket.read_line(&mut line).ok()?;
        line.pop().filter(|&end| end == '\n').map(|_| line)
    }

    fn decode(&mut self, address: u64, bytes: &[u8]) -> Option<Vec<Instruction>> {
        let request = [&address.to_le_bytes(), &(bytes.len() as u64).to_le_bytes(), bytes].concat();
        self.socket.get_mut().write_all(&request).ok()?;
        let mut instructions = Vec::new();
        while let Some((size, text)) = self.line()?.split_once(' ') {
            instructions.push(Instruction { size: size.parse().ok()?, text: (!text.is_empty()).then(|| text.into()) });
        }
        Some(instructions)
    }
}

impl Disassembler {
    /// Finds a library that knows the object's processor. The error says why there is none, and what to install.
    pub fn start(code: &CodeMap) -> Result<Self, String> {
        let architecture = code.architecture();
        let decoders = Decoder::all(architecture, code.resources().first().map(|kernel| kernel.wave_size))?;
        let mut refusing = Vec::new();
        for decoder in &decoders {
            match Process::start(decoder).map_err(|error| format!("cannot start a disassembler: {error}"))? {
                (Some(library), process @ Some(_)) => {
                    return Ok(Self { decoder: decoder.clone(), library, process });
                }
                (library, _) => refusing.extend(library.filter(|name| !refusing.contains(name))),
            }
        }
        let processor = if let Architecture::Amd(processor) = architecture { processor } else { "this processor" };
        let cause = match refusing.is_empty() {
            true => "no disassembler is installed".into(),
            false => format!("{processor} is not known to {}", refusing.join(" or ")),
        };
        Err(format!("{cause}; {}", Decoder::cure(&decoders)))
    }

    /// The instructions in `bytes`, which lie at `address`. They take up all of it, decoded or not.
    pub fn decode(&mut self, address: u64, bytes: &[u8]) -> Result<Vec<Instruction>, String> {
        let process = self.process.take().or_else(|| Process::start(&self.decoder).ok()?.1);
        let (process, instructions) = process
            .and_then(|mut process| process.decode(address, bytes).map(|instructions| (process, instructions)))
            .ok_or_else(|| format!("{} crashed on the code at {address:#x}, which may be damaged", self.library))?;
        self.process = Some(process);
        Ok(instructions)
    }
}

pub(super) fn serve(json: &[u8]) -> Result<(), Refusal> {
    let decoder: Decoder = serde_json::from_slice(json).map_err(system)?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().map_err(system)?);
    // An abort is an answer here, and must leave no core file in the user's folder.
    _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    let mut decode = decoder.open(|name| _ = writeln!(&socket, "{name}")).map_err(Refusal::System)?;
    let step = decoder.smallest_instruction();
    let (mut output, mut header) = (BufWriter::new(&socket), [[0; 8]; 2]);
    while writeln!(output)
        .and_then(|()| output.flush())
        .and_then(|()| (&socket).read_exact(header.as_flattened_mut()))
        .is_ok()
    {
        let [address, length] = header.map(u64::from_le_bytes);
        let (mut bytes, mut done) = (vec![0; length as usize], 0);
        (&socket).read_exact(&mut bytes).map_err(system)?;
        while let rest @ [_, ..] = &bytes[done..] {
            let decoded =
                decode(address.wrapping_add(done as u64), rest).filter(|(size, _)| (1..=rest.len()).contains(size));
            let (size, text) = decoded.unwrap_or((step.min(rest.len()), String::new()));
            writeln!(output, "{size} {}", text.split_ascii_whitespace().collect::<Vec<_>>().join(" "))
                .map_err(system)?;
            done += size;
        }
    }
    Ok(())
}
