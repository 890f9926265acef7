//! Debugging from another machine. gdbserver listens on every interface whatever it is told, so the socket is ours.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, bail};
use comgr_capture::WaitLimit;

use super::process::shell_words;
use super::{Process, Profile, peer, session, which};
use crate::output;

/// `HOST:PORT`, where the host is by default this machine's loopback interface.
#[derive(Clone, Debug)]
pub struct Address(pub String);

impl std::str::FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        // gdb would take `|command` or a device's path for an address.
        let plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        let port: u16 = port.parse().ok().filter(|_| plain).ok_or("expected PORT or HOST:PORT")?;
        Ok(Self(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host })))
    }
}

/// Refuses a debugger that has no server, and gives the command that does without one.
pub fn require_server(profile: &Profile) -> anyhow::Result<()> {
    if !profile.gpu {
        return Ok(());
    }
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut command = vec!["ocldbg".to_owned()];
    while let Some(word) = words.next() {
        match word.as_str() {
            "--listen" | "--connect" => _ = words.next(),
            "--" => command.extend(std::iter::once(word).chain(&mut words)),
            _ if word.starts_with("--listen=") || word.starts_with("--connect=") => {}
            _ => command.push(word),
        }
    }
    let line = [b"cd ", &shell_words([std::env::current_dir()?])[..], b" && ", &shell_words(command)].concat();
    bail!(
        "{} has no gdbserver for GPUs. Run the whole session on the GPU's machine instead:\n  ssh -t HOST {}",
        profile.name,
        output::shell_word(&String::from_utf8_lossy(&line))
    )
}

/// Runs the process under gdbserver for the first debugger that is admitted. `flags` are those that it should give.
pub fn serve(process: &Process, address: &Address, flags: &str, wait_limit: &WaitLimit) -> anyhow::Result<()> {
    let server =
        which("gdbserver").context("gdbserver is not installed; install it with: sudo apt install gdbserver")?;
    let listener = TcpListener::bind(&address.0).with_context(|| format!("cannot listen on {}", address.0))?;
    let bound = listener.local_addr()?;
    let is_loopback = bound.ip().to_canonical().is_loopback();
    if is_loopback {
        note!("From another machine, first make a tunnel: ssh -N -L {}:{bound} HOST", bound.port());
    } else {
        output::warning("there is no authentication: whoever can reach this port can run commands as you");
    }
    note!("Listening on {bound}. Attach with: ocldbg debug --connect {bound}{flags}");
    let socket = accept(listener, is_loopback, wait_limit)?;
    socket.set_nodelay(true)?;

    // gdbserver hands its arguments to a shell, quoted in a way that differs between releases. So they go in a script.
    let mut process = process.clone();
    process.variables.extend(std::env::var("SHELL").map(|shell| ("SHELL".into(), shell)));
    let mut script = process.exports();
    script.extend([b"unset OCLDBG_START\nexec ", &process.command_line()[..]].concat());
    let mut command = Command::new(server);
    command.env("SHELL", "/bin/sh").env("OCLDBG_START", std::ffi::OsString::from_vec(script));
    command.args(["--once", "--wrapper", "/bin/sh", "-c", "\"$OCLDBG_START\"", "--", "-", "/bin/true"]);
    command.stdin(OwnedFd::from(socket.try_clone()?)).stdout(OwnedFd::from(socket));
    let child = command.spawn().context("cannot start gdbserver")?;
    drop(command);
    match session::wait(child, wait_limit)? {
        status if status.success() => Ok(()),
        status => bail!("gdbserver ended with {status}"),
    }
}

/// On loopback, only a connection of our own user's is taken. The ssh server makes a tunnel's as the user who logged in.
/// Root is no exception, as a proxy of root's may carry anybody's.
fn accept(listener: TcpListener, is_loopback: bool, wait_limit: &WaitLimit) -> anyhow::Result<TcpStream> {
    let (ours, mut refused) = (Some(rustix::process::geteuid().as_raw()), HashSet::new());
    listener.set_nonblocking(true)?;
    while !wait_limit.stop.load(Ordering::Relaxed) {
        match listener.accept() {
            Ok((socket, _)) if !is_loopback => return Ok(socket),
            Ok((socket, _)) => match peer::user(&socket) {
                user if user == ours => return Ok(socket),
                user if refused.insert(user) => output::warning(format_args!(
                    "refused a connection {}; only your own is admitted, so log in as the user who runs this",
                    user.map_or("whose user /proc/net/tcp does not show".into(), |id| format!("of user {id}"))
                )),
                _ => {}
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(20)),
            Err(error) => return Err(error).context("cannot accept a connection"),
        }
    }
    Err(comgr_capture::Error::Interrupted.into())
}
