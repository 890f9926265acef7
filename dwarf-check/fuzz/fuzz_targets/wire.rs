//! The messages of the library that `run` injects.
#![no_main]
#![allow(dead_code)]

#[path = "../../../comgr-capture/inject/protocol.rs"]
mod protocol;
#[path = "../../../comgr-capture/inject/wire.rs"]
mod wire;

use protocol::Request;
use wire::{Wire, frame, read_frame};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = read_frame(data);
    if let Some(request) = Request::take(&mut &data[..]) {
        let sent = frame(&request);
        let received = Request::take(&mut &read_frame(&sent[..]).unwrap()[..]).unwrap();
        assert_eq!(frame(&received), sent);
    }
});
