//! The readers of tables and of NumPy's headers, which are private to comgr-capture.
#![no_main]
#![allow(dead_code)]

#[path = "../../../comgr-capture/src/types"]
mod types {
    pub mod datatype;
    pub mod element;
}

#[path = "../../../comgr-capture/src/launch"]
mod launch {
    pub mod npy;
    mod table;

    pub fn table(bytes: &[u8]) -> Option<Vec<crate::types::element::Number>> {
        table::numbers(&String::from_utf8_lossy(bytes)).ok()
    }
}

use launch::npy::Header;
use types::datatype::{DataType, Member};
use types::element::Element;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let of = |name| DataType::Element(Element::parse(name).unwrap());
    let member = |name: &str, offset, datatype| Member { name: name.into(), offset, lengths: vec![2], datatype };
    let members = vec![member("a", 0, of("char")), member("b", 16, of("float3"))];
    for datatype in [of("half"), of("long3"), DataType::Struct { name: "S".into(), size: 48, members }] {
        let from_table = launch::table(bytes).map(|numbers| datatype.encode(numbers));
        let mut rest = bytes;
        let header = Header::read(&mut rest).ok().filter(|header| header.size <= rest.len());
        let from_array = header.map(|header| header.convert(&rest[..header.size], &datatype));
        for values in from_table.into_iter().chain(from_array).flatten() {
            assert!(values.len().is_multiple_of(datatype.size()));
        }
    }
});
