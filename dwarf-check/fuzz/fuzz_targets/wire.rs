//! The messages of the library that `run` injects.
#![no_main]

use ocldbg_inject::protocol::Request;
use ocldbg_inject::wire::{decode, frame, read};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = read::<Request>(data);
    if let Some(request) = decode::<Request>(data) {
        let sent = frame(&request);
        assert_eq!(frame(&read::<Request>(&sent[..]).unwrap()), sent);
    }
});
