//! Who is at the other end of a TCP connection within this machine.

use std::net::{SocketAddr, TcpStream};

use procfs::net::{TcpNetEntry, TcpState};

/// The kernel's table is read in pieces, and may skip a row while other sockets come and go.
const TRIES: usize = 3;

/// The user who made the socket at the other end. `None` if that is on another machine, or has been closed.
pub fn user(socket: &TcpStream) -> Option<u32> {
    // A client may reach an IPv4 address through an IPv6 socket.
    let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let ends = (plain(socket.peer_addr().ok()?), plain(socket.local_addr().ok()?));
    // A socket that has been closed is listed as root's, and what it sent before is still there to be read.
    let is_peer = |row: &TcpNetEntry| {
        row.state == TcpState::Established && (plain(row.local_address), plain(row.remote_address)) == ends
    };
    let rows = || [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    (0..TRIES).find_map(|_| rows().find(is_peer)).map(|row| row.uid)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn an_open_socket_has_its_user_and_a_closed_one_has_none() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (socket, _) = listener.accept().unwrap();
        assert_eq!(user(&socket), Some(rustix::process::geteuid().as_raw()));
        client.shutdown(std::net::Shutdown::Both).unwrap();
        assert_eq!(user(&socket), None);
    }
}
