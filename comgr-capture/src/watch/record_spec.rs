//! The user's wish to record launches.

use std::str::FromStr;

/// The most launches in one range.
const MAX_RANGE: usize = 10_000;

/// `KERNEL[:N[-M]]`: the Nth launch of a kernel, counted from 1, or the Nth to the Mth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordSpec {
    pub(super) kernel: String,
    pub(super) first: usize,
    pub(super) last: usize,
}

impl FromStr for RecordSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kernel, numbers) = text.split_once(':').unwrap_or((text, "1"));
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        match (first.parse(), last.parse::<usize>()) {
            (Ok(first @ 1..), Ok(last)) if last >= first && last - first < MAX_RANGE => {
                Ok(Self { kernel: kernel.into(), first, last })
            }
            (Ok(first @ 1..), Ok(last)) if last >= first => Err(format!("a range has at most {MAX_RANGE} launches")),
            _ => Err("expected KERNEL, KERNEL:N or KERNEL:N-M, where launches count from 1".into()),
        }
    }
}
