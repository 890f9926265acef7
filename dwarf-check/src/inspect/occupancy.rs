//! How many waves of a kernel fit on one SIMD of an AMD GPU, by the rules of LLVM's AMDGPU back end.

use serde::Serialize;

/// How many waves of a kernel a SIMD holds at once, in work-groups of the largest size that the kernel allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Waves for each SIMD.
    pub waves: u64,
    /// How many the processor has room for.
    pub most: u64,
    /// All that stands in the way of one more wave. Empty if there is no room for one.
    pub limits: Vec<Limit>,
}

/// One thing that keeps a kernel from a further wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limit {
    /// What it is.
    pub by: Limiter,
    /// How many registers or bytes must go.
    pub excess: Option<u64>,
}

/// What can limit occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limiter {
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// Local memory.
    Lds,
    /// Whole work-groups of this size leave room unused.
    WorkGroupSize,
    /// The kernel reserves registers that it does not use, as `amdgpu_waves_per_eu` makes it do.
    WavesPerEu,
}

/// For each number of waves from 10 down, the most scalar registers that allow it. From gfx10 on they never limit.
const SGPRS_GFX6: &[u64] = &[48, 56, 64, 72, 80];
const SGPRS_GFX8: &[u64] = &[80, 88, 100];

/// What a SIMD has, for one size of wave.
struct Simd {
    waves: u64,
    vgprs: u64,
    /// Vector registers are allotted in multiples of the first, and a descriptor counts them in the second.
    granule: u64,
    block: u64,
    sgpr_steps: &'static [u64],
    /// Of the compute unit.
    lds: u64,
    /// A work-group is given local memory in multiples of this (llvm-project 205637, 167614 and 219495).
    lds_granule: u64,
    /// Whether two compute units, of two SIMDs each, can share a work-group.
    is_paired: bool,
}

impl Simd {
    fn of(processor: &str, wave_size: u64) -> Option<Self> {
        let gcn = Self {
            waves: 10,
            vgprs: 256,
            granule: 4,
            block: 4,
            sgpr_steps: SGPRS_GFX8,
            lds: 64 << 10,
            lds_granule: 512,
            is_paired: false,
        };
        let cdna = Self { waves: 8, vgprs: 512, granule: 8, block: 8, ..gcn };
        let rdna = |waves, vgprs: u64, granule: u64| {
            let [vgprs, granule, block] =
                [vgprs, granule, 8].map(|count| if wave_size == 32 { count } else { count / 2 });
            Self { waves, vgprs, granule, block, sgpr_steps: &[], lds_granule: 1024, is_paired: true, ..gcn }
        };
        Some(match processor.strip_prefix("gfx")? {
            "600" | "601" | "602" => Self { sgpr_steps: SGPRS_GFX6, lds: 32 << 10, lds_granule: 256, ..gcn },
            "700" | "701" | "702" | "703" | "704" | "705" => Self { sgpr_steps: SGPRS_GFX6, ..gcn },
            "801" | "802" | "803" | "805" | "810" | "900" | "902" | "904" | "906" | "908" | "909" | "90c"
            | "9-generic" => gcn,
            "90a" | "940" | "941" | "942" | "9-4-generic" => cdna,
            "950" => Self { lds: 160 << 10, lds_granule: 1280, ..cdna },
            "1010" | "1011" | "1012" | "1013" | "10-1-generic" => Self { lds_granule: 512, ..rdna(20, 1024, 8) },
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" | "10-3-generic" | "1102" | "1103"
            | "1150" | "1152" | "1153" | "11-generic" => rdna(16, 1024, 16),
            "1100" | "1101" | "1151" | "1200" | "1201" | "12-generic" => rdna(16, 1536, 24),
            _ => return None,
        })
    }

    fn with_vgprs(&self, vgprs: u64) -> u64 {
        (self.vgprs / self.granule / vgprs.div_ceil(self.granule).max(1)).clamp(1, self.waves)
    }

    fn with_sgprs(&self, sgprs: u64) -> u64 {
        let over = self.sgpr_steps.iter().filter(|&&step| sgprs > step).count() as u64;
        if self.sgpr_steps.is_empty() { self.waves } else { self.waves.min(10 - over) }
    }

    /// A work-group lies whole in one compute unit, or in a pair of them, and takes a barrier there.
    fn with_groups(&self, waves_in_group: u64, lds: u64, uses_pair: bool) -> u64 {
        let (simds, barriers, room) = match (self.is_paired, uses_pair) {
            (true, true) => (4, 32, 2 * self.lds),
            (true, false) => (2, 16, self.lds),
            (false, _) => (4, 16, self.lds),
        };
        let slots = self.waves * simds;
        let groups = if waves_in_group == 1 { slots } else { (slots / waves_in_group).min(barriers) };
        (groups.min(room / lds.checked_next_multiple_of(self.lds_granule).unwrap_or(lds).max(1)) * waves_in_group)
            .div_ceil(simds)
            .clamp(1, self.waves)
    }
}

/// What a kernel takes of a compute unit.
pub(super) struct Demand {
    pub vgprs: u64,
    pub sgprs: u64,
    pub lds: u64,
    pub wave_size: u64,
    pub max_work_group_size: Option<u64>,
}

/// `None` for a processor whose rules are not known. `rsrc1` is `COMPUTE_PGM_RSRC1` of the kernel's descriptor.
pub(super) fn of(processor: &str, kernel: &Demand, rsrc1: u32) -> Option<Occupancy> {
    let simd = Simd::of(processor, kernel.wave_size)?;
    let waves_in_group = kernel.max_work_group_size?.div_ceil(kernel.wave_size.max(1)).max(1);
    let with_lds = |lds| simd.with_groups(waves_in_group, lds, rsrc1 >> 29 & 1 == 1);
    let reserved = simd.with_vgprs((u64::from(rsrc1 & 0x3f) + 1) * simd.block);
    let used = simd.with_vgprs(kernel.vgprs);
    let waves = used.min(reserved).min(simd.with_sgprs(kernel.sgprs)).min(with_lds(kernel.lds));

    let mut limits = Vec::new();
    let mut weigh = |by, amount: u64, waves_with: &dyn Fn(u64) -> u64| {
        // The largest amount that allows more waves lies in `low..high`.
        let (mut low, mut high) = (0, amount);
        if waves_with(low) > waves && waves_with(high) <= waves {
            while high - low > 1 {
                let middle = low.midpoint(high);
                *(if waves_with(middle) > waves { &mut low } else { &mut high }) = middle;
            }
            limits.push(Limit { by, excess: Some(amount - low) });
        }
    };
    weigh(Limiter::Vgprs, kernel.vgprs, &|vgprs| simd.with_vgprs(vgprs));
    weigh(Limiter::Sgprs, kernel.sgprs, &|sgprs| simd.with_sgprs(sgprs));
    weigh(Limiter::Lds, kernel.lds, &with_lds);
    if waves < simd.waves && with_lds(0) == waves {
        limits.push(Limit { by: Limiter::WorkGroupSize, excess: None });
    }
    // The compiler also pads the registers of a kernel that something else limits.
    if waves < simd.waves && limits.is_empty() {
        limits.push(Limit { by: Limiter::WavesPerEu, excess: None });
    }
    Some(Occupancy { waves, most: simd.waves, limits })
}
