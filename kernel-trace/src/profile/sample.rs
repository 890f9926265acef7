//! Which work-groups are followed step by step.

use crate::buffer::NdRange;

/// The most work-items that are followed.
const MAX_WORK_ITEMS: u64 = 16_384;
/// Further groups are taken while the log has no more steps than this. One group alone may have four times as many.
const STEPS: u64 = 1 << 20;

/// A [question](crate::Orders::questions) for a run. Of each `stride` groups in a row, one is taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub(super) groups: u64,
    pub(super) stride: u64,
    pub(super) group_size: u64,
    /// The steps of each work-item that there is room for.
    pub(super) room: u64,
    /// The lanes of a wave.
    pub(super) wave: u64,
}

impl Sample {
    /// For a launch with a size of groups, in which no work-item takes more than so many `steps`.
    pub fn new(range: &NdRange, steps: u64, wave: u64) -> Self {
        let (all, group_size) = (range.most_groups(), range.local.unwrap_or([1; 3]).iter().product::<u64>().max(1));
        let room = steps.min(4 * STEPS / group_size).max(1);
        let stride = all.div_ceil((MAX_WORK_ITEMS.min(STEPS / room) / group_size).max(1)).max(1);
        Self { groups: (all / stride).max(1), stride, group_size, room, wave }
    }

    pub(super) fn to_words(self) -> [u64; 5] {
        [self.groups, self.stride.max(1), self.group_size, self.room, self.wave]
    }

    pub(super) fn from_words([groups, stride, group_size, room, wave]: [u64; 5]) -> Self {
        Self { groups, stride, group_size, room, wave }
    }

    /// The words that one work-item has: the number of its steps, and two for each.
    pub(super) fn log_words(&self) -> usize {
        (self.room as usize).saturating_mul(2).saturating_add(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_launch_is_taken_whole_and_no_launch_outgrows_the_log() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (size, groups, steps) = (
                random.u64(1..=1024),
                1 + (random.u64(..) >> random.u32(34..64)),
                random.u64(..) >> random.u32(32..64),
            );
            let range = NdRange { global: [size * groups, 1, 1], local: Some([size, 1, 1]), offset: [0; 3] };
            let sample = Sample::new(&range, steps, 64);
            assert!(
                sample.groups * sample.stride <= groups && sample.groups * size * sample.room <= 4 * STEPS,
                "{sample:?}"
            );
            let fits = size * groups <= MAX_WORK_ITEMS && size * groups * steps <= STEPS;
            assert!(!fits || sample.groups == groups && sample.room >= steps, "{sample:?}");
        }
    }
}
