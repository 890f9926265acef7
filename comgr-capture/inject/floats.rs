//! Finds the NaNs and infinities that a launch has written.

use crate::protocol::{Float, Image};

const CL_HALF_FLOAT: usize = 0x10DD;
const CL_FLOAT: usize = 0x10DE;

/// The size of an image's channel, if that is a float.
pub fn of_image(image: &Image) -> Option<usize> {
    [(CL_HALF_FLOAT, 2), (CL_FLOAT, 4)].into_iter().find(|(kind, _)| *kind == image.channel_type).map(|(_, size)| size)
}

/// Whether any float of a run that holds only floats of this size is not finite. It has no branch, and is vectorised.
fn any_not_finite(bytes: &[u8], size: usize) -> bool {
    macro_rules! any {
        ($type:ty, $exponent:literal) => {{
            // One more than the largest exponent carries into the sign.
            let next = |float| (<$type>::from_le_bytes(float) & $exponent) + (1 << <$type>::trailing_zeros($exponent));
            bytes.as_chunks().0.iter().fold(0, |all: $type, &float| all | next(float)).leading_zeros() == 0
        }};
    }
    match size {
        2 => any!(u16, 0x7c00),
        4 => any!(u32, 0x7f80_0000),
        _ => any!(u64, 0x7ff0_0000_0000_0000),
    }
}

/// The place of each float that is not finite, and that was something else before. Elements are `stride` bytes apart.
pub fn written<'a>(
    before: &'a [u8],
    after: &'a [u8],
    stride: usize,
    floats: &'a [Float],
) -> impl Iterator<Item = (usize, usize)> {
    let is_dense = floats.iter().all(|float| float.size == floats[0].size) && floats.len() * floats[0].size == stride;
    let block = 4096usize.next_multiple_of(stride);
    let suspect =
        after.chunks(block).enumerate().filter(move |(_, bytes)| !is_dense || any_not_finite(bytes, floats[0].size));
    let elements =
        suspect.flat_map(move |(index, bytes)| (0..bytes.len() / stride).map(move |at| index * block + at * stride));
    elements.flat_map(move |start| floats.iter().map(move |float| (start + float.offset, float.size))).filter(
        |&(at, size)| any_not_finite(&after[at..at + size], size) && after[at..at + size] != before[at..at + size],
    )
}
