//! `--listen` and `--connect`, on loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::batch;
use crate::support::{On, Sandbox};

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
    std::process::Command::new("cp").arg("-r").args([there.path("ocldbg-out"), here.path("copy")]).status().unwrap();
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

#[test]
fn an_address_is_never_a_command() {
    Sandbox::with(&[]).run(On::Nothing, "debug --connect '|touch x:1'").exits(2).says("expected PORT or HOST:PORT");
}
