//! `--listen` and `--connect`, on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::batch;
use crate::support::{Finish, On, Sandbox};

#[test]
fn a_remote_session_listens_on_loopback_alone_and_has_its_sources() {
    need!(On::Intel, "gdb", "gdbserver");
    let (there, here) = (Sandbox::with(&["barrier.cl"]), Sandbox::with(&[]));
    let mut listen = there.ocldbg(On::Intel, "debug barrier.cl --global 8192 --local 8 --arg in=iota --listen 0");
    let mut server = listen.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address =
        lines.find_map(|line| Some(line.strip_prefix("Listening on ")?.split_once(". ")?.0.to_owned())).unwrap();

    // Each line of the kernel's table has a socket's own address in hexadecimal, the peer's, and the state.
    let port = format!(":{:04X}", address.strip_prefix("127.0.0.1:").unwrap().parse::<u16>().unwrap());
    let tables =
        ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default()).concat();
    let sockets = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let bound: Vec<_> = sockets.filter(|row| row[1].ends_with(&port) && row[3] == "0A").map(|row| row[1]).collect();

    // The client has a copy of the capture, and the original's text is not where the debug information says.
    Command::new("cp").arg("-r").args([there.path("ocldbg-out"), here.path("copy")]).status().unwrap();
    let copy = here.path("copy/barrier/sources").join(there.path("barrier.cl").strip_prefix("/").unwrap());
    fs::write(&copy, here.read(&copy).replace("= mirrored;", "= mirrored; // the copy")).unwrap();
    let flags = format!("-b barrier.cl:9 --work-item 8005 {}", batch("print mirrored; ocl where; continue"));
    let client = here.run(On::Nothing, &format!("debug copy --connect {address} {flags}"));
    if client.code != 0 {
        _ = server.kill();
    }
    let status = server.wait().unwrap();
    assert_eq!(bound, [format!("0100007F{port}")]);
    client
        .success()
        .prints("// the copy\n$1 = 8002\n")
        .prints("global id 8005\nlocal id 5\n")
        .prints("exited normally");
    assert!(status.success(), "{:?}", lines.collect::<Vec<_>>());
    there.assert_no_trace(&["barrier.cl", "ocldbg-out"]);
}

/// Asks for the state of the process in gdb's protocol, as the user `nobody`, and prints the answer.
fn ask_as_another_user(port: &str, waits: bool) -> String {
    let script = "
import os, socket, sys
os.setgid(65534), os.setuid(65534)
with socket.create_connection(('127.0.0.1', int(sys.argv[1]))) as server:
    try:
        server.sendall(b'+$?#3f')
        print(server.recv(99).decode() if sys.argv[2] == 'true' else '', end='')
    except ConnectionError:
        pass";
    let sudo = if rustix::process::geteuid().is_root() { &[][..] } else { &["sudo", "-n"] };
    let mut client = Command::new("env");
    client.args(sudo).args(["/usr/bin/python3", "-c", script, port, &waits.to_string()]).finish().success().stdout
}

#[test]
fn another_user_is_refused_and_the_session_waits_for_its_own() {
    need!(On::Intel, "gdb", "gdbserver");
    let sandbox = Sandbox::with(&["vecadd.cl"]);
    let mut server = sandbox.ocldbg(On::Intel, "debug vecadd.cl --listen 0").stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let port = |line: String| Some(line.strip_prefix("Listening on 127.0.0.1:")?.split_once(". ")?.0.to_owned());
    let port = lines.find_map(port).unwrap();

    let answer = ask_as_another_user(&port, true);
    // This one has gone by the time that it is looked up.
    ask_as_another_user(&port, false);
    let client = sandbox.run(On::Nothing, &format!("debug --connect {port} {}", batch("print gid; delete; continue")));
    if client.code != 0 {
        _ = server.kill();
    }
    server.wait().unwrap();
    assert_eq!(answer, "");
    client.success().prints("exited normally");
    assert!(lines.any(|line| line.contains("refused a connection of user 65534")));
}

#[test]
fn an_address_is_never_a_command() {
    Sandbox::with(&[]).run(On::Nothing, "debug --connect '|touch x:1'").exits(2).says("expected PORT or HOST:PORT");
}
