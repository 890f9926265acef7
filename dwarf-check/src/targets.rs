//! The names of AMD's processors, and which code runs on which ("User Guide for AMDGPU Backend", "Processors").

/// By `EF_AMDGPU_MACH`, from 0x20 on, without `gfx`.
#[rustfmt::skip]
const PROCESSORS: &[&str] = &[
    /* 0x20 */ "600", "601", "700", "701", "702", "703", "704", "",
    /* 0x28 */ "801", "802", "803", "810", "900", "902", "904", "906",
    /* 0x30 */ "908", "909", "90c", "1010", "1011", "1012", "1030", "1031",
    /* 0x38 */ "1032", "1033", "602", "705", "805", "1035", "1034", "90a",
    /* 0x40 */ "940", "1100", "1013", "1150", "1103", "1036", "1101", "1102",
    /* 0x48 */ "1200", "1250", "1151", "941", "942", "", "1201", "950",
    /* 0x50 */ "1310", "9-generic", "10-1-generic", "10-3-generic", "11-generic", "1152", "", "1154",
    /* 0x58 */ "1153", "12-generic", "1251", "12-5-generic", "1172", "1170", "1171", "9-4-generic",
];

/// The processors that load the code of each generic target.
const FAMILIES: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
];

/// Processors, each with the products that have it.
pub const PRODUCTS: &[(&str, &[&str])] = &[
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

pub(crate) fn processor(machine: u32) -> Option<String> {
    let name = PROCESSORS.get((machine as usize).checked_sub(0x20)?).filter(|name| !name.is_empty())?;
    Some(format!("gfx{name}"))
}

/// Whether a target, with any features, has instructions that read and write images.
pub(crate) fn has_images(target: &str) -> bool {
    !["gfx94", "gfx95", "gfx9-4-", "gfx125", "gfx12-5-"].iter().any(|start| target.starts_with(start))
}

/// The lanes of a wave, unless a build asks for others, on a processor or a product with any features.
///
/// ```
/// use dwarf_check::targets::wave_size;
///
/// assert_eq!(["gfx90a:xnack-", "rx7900xtx", "gfx9"].map(wave_size), [Some(64), Some(32), None]);
/// ```
pub fn wave_size(device: &str) -> Option<u64> {
    let name = device.split(':').next()?;
    let name = of_product(name).unwrap_or(name).strip_prefix("gfx").filter(|name| !name.is_empty())?;
    PROCESSORS.contains(&name).then_some(if name.starts_with('1') { 32 } else { 64 })
}

/// The processor in a product, for people who know the card and not the chip. Case, spaces and dashes do not count.
///
/// ```
/// assert_eq!(dwarf_check::targets::of_product("MI300X"), Some("gfx942"));
/// ```
pub fn of_product(product: &str) -> Option<&'static str> {
    let product = product.to_lowercase().replace([' ', '-'], "");
    PRODUCTS.iter().find(|(_, names)| names.contains(&product.as_str())).map(|(processor, _)| *processor)
}

/// Whether code for `target` would be loaded on `device`, which is a processor or a product, with any features.
///
/// A feature that either side leaves open does not stand in the way.
///
/// ```
/// use dwarf_check::targets::serves;
///
/// assert!(serves("gfx9-4-generic", "mi300x"));
/// assert!(serves("gfx90a", "gfx90a:xnack+"));
/// assert!(serves("gfx90a:xnack-", "gfx90a"));
/// assert!(!serves("gfx90a:xnack-", "gfx90a:sramecc+:xnack+"));
/// assert!(!serves("gfx942", "gfx9-4-generic"));
/// ```
pub fn serves(target: &str, device: &str) -> bool {
    let (mut built, mut wanted) = (target.split(':'), device.split(':'));
    let (Some(built_for), Some(processor)) = (built.next(), wanted.next()) else { return false };
    let processor = of_product(processor).unwrap_or(processor);
    let is_member = FAMILIES.iter().any(|(generic, members)| *generic == built_for && members.contains(&processor));
    let allows = |setting: &str| match setting.strip_suffix(['+', '-']) {
        Some(feature @ ("xnack" | "sramecc")) => built.clone().all(|has| has == setting || !has.starts_with(feature)),
        _ => built.clone().any(|has| has == setting),
    };
    (built_for == processor || is_member) && wanted.all(allows)
}
