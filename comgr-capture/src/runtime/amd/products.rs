//! The gfx targets of AMD's products, for people who know the card and not the chip.

pub(super) const PRODUCTS: &[(&str, &[&str])] = &[
    ("gfx900", &["mi25", "vega56", "vega64"]),
    ("gfx906", &["mi50", "mi60", "radeonvii"]),
    ("gfx908", &["mi100"]),
    ("gfx90a", &["mi210", "mi250", "mi250x"]),
    ("gfx942", &["mi300a", "mi300x", "mi325x"]),
    ("gfx950", &["mi350x", "mi355x"]),
    ("gfx1010", &["rx5700", "rx5700xt"]),
    ("gfx1030", &["rx6800", "rx6800xt", "rx6900xt", "w6800"]),
    ("gfx1031", &["rx6700xt"]),
    ("gfx1032", &["rx6600", "rx6600xt"]),
    ("gfx1100", &["rx7900xt", "rx7900xtx", "w7800", "w7900"]),
    ("gfx1101", &["rx7700xt", "rx7800xt"]),
    ("gfx1102", &["rx7600"]),
    ("gfx1200", &["rx9060xt"]),
    ("gfx1201", &["rx9070", "rx9070xt"]),
];
