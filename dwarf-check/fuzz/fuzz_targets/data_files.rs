//! The readers of tables and of NumPy's headers, which are private to comgr-capture.
#![no_main]
#![allow(dead_code)]

#[path = "../../../comgr-capture/src/data"]
mod data {
    pub mod datatype;
    pub mod element;

    pub mod launch {
        pub mod npy;
        mod table;

        pub fn table(bytes: &[u8]) -> Option<Vec<super::element::Number>> {
            table::numbers(bytes).ok()
        }
    }

    /// Stands in for the one function that a table needs of it.
    pub mod source {
        pub fn without_bom(text: &[u8]) -> &[u8] {
            text
        }
    }
}

use data::datatype::{DataType, Member};
use data::element::Element;
use data::launch::npy::Header;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let of = |name| DataType::Element(Element::parse(name).unwrap());
    let member = |name: &str, offset, datatype| Member { name: name.into(), offset, lengths: vec![2], datatype };
    let members = vec![member("a", 0, of("char")), member("b", 16, of("float3"))];
    for datatype in [of("half"), of("long3"), DataType::Struct { name: "S".into(), size: 48, members }] {
        let from_table = data::launch::table(bytes).map(|numbers| datatype.encode(numbers));
        let mut rest = bytes;
        let header = Header::read(&mut rest).ok().filter(|header| header.size <= rest.len());
        let from_array = header.map(|header| header.convert(&rest[..header.size], &datatype));
        for values in from_table.into_iter().chain(from_array).flatten() {
            assert!(values.len().is_multiple_of(datatype.size()));
        }
    }
});
