//! What a launch did with each of its buffers.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

/// The most ranges that JSON lists of one kind.
const MAX_RANGES: usize = 1000;

/// What all work-items together did with one buffer, counted in the elements of its parameter.
#[derive(Clone, Debug, Serialize)]
pub struct BufferUse {
    /// Counted from 0.
    #[serde(skip)]
    pub parameter: usize,
    /// It is for whoever made the launch to give.
    pub name: String,
    pub length: u64,
    /// So many elements in a row count as one, which is read or written if any of them is.
    pub step: u64,
    pub read: Elements,
    pub written: Elements,
    pub untouched: Elements,
}

/// Some elements of a buffer.
#[derive(Clone, Debug, Default)]
pub struct Elements {
    pub count: u64,
    /// In order, each with its start and the index after its end.
    pub ranges: Vec<[u64; 2]>,
}

impl Elements {
    fn of_ranges(ranges: impl Iterator<Item = [u64; 2]>) -> Self {
        let ranges: Vec<_> = ranges.filter(|[start, end]| start < end).collect();
        Self { count: ranges.iter().map(|[start, end]| end - start).sum(), ranges }
    }

    /// `marks` has a 1 for each `step` elements that are among them, up to `length` in all.
    pub(crate) fn of_marks(marks: &[u8], step: u64, length: u64) -> Self {
        let mut end = 0;
        Self::of_ranges(std::iter::from_fn(|| {
            let start = end + memchr::memchr(1, &marks[end..])?;
            end = memchr::memchr(0, &marks[start..]).map_or(marks.len(), |run| start + run);
            Some([start, end].map(|mark| (mark as u64).saturating_mul(step).min(length)))
        }))
    }

    /// Those of `length` that are in neither.
    pub(crate) fn outside(both: [&Self; 2], length: u64) -> Self {
        let (mut ranges, mut end) = ([&both[0].ranges[..], &both[1].ranges, &[[length; 2]]].concat(), 0);
        ranges.sort();
        Self::of_ranges(ranges.into_iter().map(|[start, next]| {
            let before = [end, start];
            end = end.max(next);
            before
        }))
    }

    /// Whether any of them is in this range.
    pub(crate) fn overlap(&self, [start, end]: [u64; 2]) -> bool {
        self.ranges.get(self.ranges.partition_point(|range| range[1] <= start)).is_some_and(|range| range[0] < end)
    }
}

impl Serialize for Elements {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let (listed, more) = self.ranges.split_at(self.ranges.len().min(MAX_RANGES));
        let mut keys = output.serialize_struct("Elements", 3)?;
        keys.serialize_field("count", &self.count)?;
        keys.serialize_field("ranges", listed)?;
        keys.serialize_field("more_ranges", &more.len())?;
        keys.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn runs_are_joined_and_end_with_the_buffer() {
        let some = Elements::of_marks(&[1, 1, 0, 1, 1, 0, 0, 0], 4, 14);
        assert_eq!(json!(some), json!({"count": 10, "ranges": [[0, 8], [12, 14]], "more_ranges": 0}));
        assert_eq!([[7, 9], [8, 12], [13, 20]].map(|range| some.overlap(range)), [true, false, true]);
        assert_eq!(Elements::outside([&some, &Elements::of_marks(&[0, 1, 1], 3, 20)], 20).ranges, [[9, 12], [14, 20]]);
        let many = json!(Elements::of_marks(&[1, 1, 0].repeat(2000), 1, 6000));
        assert_eq!(json!([many["count"], many["ranges"][999], many["more_ranges"]]), json!([4000, [2997, 2999], 1000]));
    }
}
