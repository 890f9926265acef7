//! The reader of a trace's buffer, which a faulty kernel may have overwritten. It needs clang.
#![no_main]

use std::sync::LazyLock;

use kernel_trace::{
    Argument, Clang, Error, NdRange, Options, Orders, Sharing, Table, Unit, codes, diverge, fold, instrument,
};

const BUFFER: Argument = Argument {
    size: Some(99),
    element_size: Some(4),
    channel_type: None,
    is_read_only: true,
    is_write_only: true,
    is_const: false,
    sharing: Some(Sharing::Global { memory: 0, offset: 0, size: 99 }),
};

/// With details and without.
static TABLES: LazyLock<[Table; 2]> = LazyLock::new(|| {
    let unit = Unit { text: include_bytes!("../../../fixtures/checks/out-of-bounds.cl").into(), ..Unit::default() };
    let macros =
        "ocldbg-macros:__OPENCL_C_VERSION__=(120) @@ INT_MAX=(2147483647) @@ INT_MIN=(-2147483647) @@ ocldbg-end";
    let parsed = [Clang::find(&[]).unwrap().parse(&unit, |_| Ok::<_, Error>(macros.into())).unwrap()];
    [false, true].map(|omits_details| {
        let codes = codes::of_tracer().collect();
        let options = Options {
            codes,
            records_events: true,
            finds_writers: true,
            sums_up_buffers: true,
            omits_details,
            ..Options::default()
        };
        instrument(&parsed, &options).unwrap().table
    })
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The input stands in every part of the buffer. Each pair of bytes is one word, so that sites are often hit.
    let words = data.as_chunks().0.iter().map(|&[low, shift]| u64::from(low).rotate_left(shift.into()));
    let words: Vec<_> = words.flat_map(|word| if word % 251 == 250 { !word } else { word }.to_le_bytes()).collect();
    for table in TABLES.iter() {
        let run = |orders: &Orders| {
            let (mut buffer, size) = table.buffer(orders);
            buffer.extend(words.repeat(size.div_ceil(words.len().max(8))));
            buffer.resize(size, 0);
            buffer.extend(&words);
            table.read(&buffer)
        };
        table.read(&words);
        let range = NdRange { global: [8, 1, 1], ..NdRange::default() };
        let orders = Orders { arguments: vec![BUFFER; 2], range, ..Orders::default() };
        let (mut trace, mut runs) = (run(&orders), 0..3);
        let conclusions = table.follow_up(&orders, &mut trace, &mut |orders| runs.next().map(|_| run(orders)));
        trace.findings.extend(conclusions.findings);
        trace.findings.iter().for_each(|finding| _ = finding.message());
        trace.events.iter().filter_map(|event| event.value.as_ref()).for_each(|value| _ = value.to_string());
        fold(&trace.events, |index| index % 9 == 0);
        let (first, second) = trace.events.split_at(trace.events.len() / 2);
        diverge([first, second], &|a, b, _| a == b);
    }
});
