//! The reader of a trace's buffer, which a faulty kernel may have overwritten. It needs clang.
#![no_main]

use std::sync::LazyLock;

use kernel_trace::{Clang, Error, Options, Orders, Table, Unit, diverge, fold, instrument};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let unit = Unit { text: include_bytes!("../../../fixtures/trace/bounds.cl").into(), ..Unit::default() };
    let macros =
        "ocldbg-macros:__OPENCL_C_VERSION__=(120) @@ INT_MAX=(2147483647) @@ INT_MIN=(-2147483647) @@ ocldbg-end";
    let parsed = Clang::find(&[]).unwrap().parse(&unit, |_| Ok::<_, Error>(macros.into())).unwrap();
    let options = Options { finds_not_finite: true, finds_writers: true, limits_steps: true, ..Options::default() };
    instrument(&[parsed], &options).unwrap().table
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The input stands in every part of the buffer. Each pair of bytes is one word, so that sites are often hit.
    let words = data.as_chunks().0.iter().map(|&[low, shift]| u64::from(low).rotate_left(shift.into()));
    let words: Vec<_> = words.flat_map(|word| if word % 251 == 250 { !word } else { word }.to_le_bytes()).collect();
    let events = TABLE.buffer(&Orders::default()).1;
    let mut buffer = words.repeat(events.div_ceil(words.len().max(8)));
    buffer.resize(events, 0);
    buffer.extend(&words);

    TABLE.read_flags(data);
    let trace = TABLE.read(&buffer);
    trace.events.iter().filter_map(|event| event.value.as_ref()).for_each(|value| _ = value.to_string());
    fold(&trace.events, |index| index % 9 == 0);
    let (first, second) = trace.events.split_at(trace.events.len() / 2);
    diverge([first, second], &|a, b, _| a == b);
});
