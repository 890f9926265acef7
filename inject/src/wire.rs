//! Messages as bytes. Both ends come from one build, so there is no version.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;
pub use serde_bytes::ByteBuf as Bytes;

/// While it works on an answer, ocldbg sends this now and then, to show that it has not stalled.
pub const HEARTBEAT: [u8; 8] = [0xff; 8];

pub fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("every message has a known length").into()
}

/// `None` if the bytes are no such message.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// A message with its length before it.
pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let bytes = encode(message);
    [&(bytes.len() as u64).to_ne_bytes()[..], &bytes].concat()
}

/// The message of the next frame. Heartbeats are passed over.
pub fn read<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = (HEARTBEAT, Vec::new());
    while length == HEARTBEAT {
        from.read_exact(&mut length)?;
    }
    let length = u64::from_ne_bytes(length);
    if (from.take(length).read_to_end(&mut bytes)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    decode(&bytes).ok_or(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_follow_each_other_between_heartbeats_and_a_cut_one_is_an_error() {
        let stream = [&HEARTBEAT[..], &frame(&()), &HEARTBEAT, &HEARTBEAT, &frame(&("k", 7usize))].concat();
        let mut rest = &stream[..];
        read::<()>(&mut rest).unwrap();
        for length in 0..rest.len() {
            assert_eq!(read::<(String, usize)>(&rest[..length]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        }
        assert_eq!(read::<(String, usize)>(rest).unwrap(), ("k".into(), 7));
    }
}
