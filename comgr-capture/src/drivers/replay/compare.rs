//! Compares numbers with their reference, and keeps the differences that are worth showing.

use serde::Serialize;

use crate::data::element::{Class, Element, Number, Scalar};

/// How many differences each list keeps.
const KEPT: usize = 5;

/// How far a number may be from its reference. It passes if either test lets it, and any NaN equals any other.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tolerance {
    /// Units in the last place, for floats.
    pub ulps: u64,
    /// As in NumPy, the error may be `absolute + relative * |reference|`.
    pub relative: f64,
    /// See `relative`.
    pub absolute: f64,
}

/// How an output compares with its reference.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// How many elements differ.
    pub differing: usize,
    /// The first few.
    pub first: Vec<Difference>,
    /// The few with the largest absolute error, worst first. A NaN or an infinity on one side is worst of all.
    pub worst: Vec<Difference>,
    /// The largest absolute error among the finite numbers that differ.
    pub largest_absolute: Option<f64>,
    /// The largest relative error among them, where the reference is not zero.
    pub largest_relative: Option<f64>,
}

/// One element that differs.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its index in the argument.
    pub index: usize,
    /// Its value in the reference.
    pub recorded: String,
    /// Its value now.
    pub replayed: String,
    /// The work-item that wrote it, if work-items write consecutive elements in order, as most do.
    pub work_item: Option<Vec<usize>>,
}

impl Tolerance {
    /// The absolute error and the size of the reference, unless the number passes.
    fn error(self, scalar: Scalar, reference: &[u8], now: &[u8]) -> Option<(f64, f64)> {
        let (a, b) = (scalar.decode(reference), scalar.decode(now));
        let (x, y) = (a.as_f64(), b.as_f64());
        if !x.is_finite() || !y.is_finite() {
            return (x != y && !(x.is_nan() && y.is_nan())).then_some((f64::INFINITY, 0.0));
        }
        // A double cannot tell the largest integers apart.
        let error =
            if let (Number::Integer(a), Number::Integer(b)) = (a, b) { a.abs_diff(b) as f64 } else { (x - y).abs() };
        // Floats of one sign are ordered as their bits are.
        let sign = 1u64 << (8 * scalar.size - 1);
        let ordinal = |bits: u64| if bits & sign == 0 { i128::from(bits) } else { -i128::from(bits ^ sign) };
        let ulps = || ordinal(scalar.bits(reference)).abs_diff(ordinal(scalar.bits(now)));
        let passes = error <= self.absolute + self.relative * x.abs()
            || scalar.class == Class::Float && ulps() <= self.ulps.into();
        (!passes).then_some((error, x.abs()))
    }
}

#[derive(Clone)]
struct Kept {
    index: usize,
    error: f64,
    reference: Vec<u8>,
    now: Vec<u8>,
}

/// A comparison that is under way.
pub(super) struct Tally {
    element: Element,
    tolerance: Tolerance,
    so_far: Comparison,
    first: Vec<Kept>,
    worst: Vec<Kept>,
}

impl Tally {
    pub fn new(element: Element, tolerance: Tolerance) -> Self {
        Self { element, tolerance, so_far: Comparison::default(), first: Vec::new(), worst: Vec::new() }
    }

    /// Takes in a run of whole elements that starts `offset` bytes into the output.
    pub fn add(&mut self, offset: usize, reference: &[u8], now: &[u8]) {
        if reference == now {
            return;
        }
        let size = self.element.size();
        for (index, (reference, now)) in (offset / size..).zip(reference.chunks(size).zip(now.chunks(size))) {
            let Some(error) = self.largest_error(reference, now) else { continue };
            let kept = || Kept { index, error, reference: reference.into(), now: now.into() };
            self.so_far.differing += 1;
            self.first.extend((self.first.len() < KEPT).then(kept));
            let place = self.worst.partition_point(|other| other.error >= error);
            if place < KEPT {
                self.worst.insert(place, kept());
                self.worst.truncate(KEPT);
            }
        }
    }

    /// Of the lanes of one element that do not pass.
    fn largest_error(&mut self, reference: &[u8], now: &[u8]) -> Option<f64> {
        let Element { scalar, lanes } = self.element;
        let raise =
            |largest: &mut Option<f64>, value: f64| *largest = Some(largest.map_or(value, |old| old.max(value)));
        let mut largest = None;
        for (a, b) in reference.chunks(scalar.size).zip(now.chunks(scalar.size)).take(lanes) {
            let Some((error, size)) = self.tolerance.error(scalar, a, b) else { continue };
            raise(&mut largest, error);
            for (figure, value) in
                [(&mut self.so_far.largest_absolute, error), (&mut self.so_far.largest_relative, error / size)]
            {
                if value.is_finite() {
                    raise(figure, value);
                }
            }
        }
        largest
    }

    /// `describe` is given an element's index, its reference and its value.
    pub fn finish(self, describe: impl Fn(usize, &[u8], &[u8]) -> Difference) -> Comparison {
        let list = |kept: &[Kept]| kept.iter().map(|one| describe(one.index, &one.reference, &one.now)).collect();
        Comparison { first: list(&self.first), worst: list(&self.worst), ..self.so_far }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(name: &str, tolerance: Tolerance, a: &[u8], b: &[u8]) -> bool {
        tolerance.error(Element::parse(name).unwrap().scalar, a, b).is_none()
    }

    #[test]
    fn floats_are_compared_in_units_of_the_last_place() {
        let ulps = |ulps| Tolerance { ulps, ..Tolerance::default() };
        let within = |a: f32, b: f32, units| passes("float", ulps(units), &a.to_le_bytes(), &b.to_le_bytes());
        assert!(within(1.0, 1f32.next_up().next_up(), 2) && !within(1.0, 1f32.next_up().next_up(), 1));
        assert!(within(0f32.next_up(), 0f32.next_down(), 2) && within(0.0, -0.0, 0));
        assert!(within(f32::NAN, -f32::NAN, 0) && !within(f32::NAN, 1.0, u64::MAX));
        assert!(!within(f32::MAX, f32::INFINITY, 4) && within(f32::INFINITY, f32::INFINITY, 0));
        assert!(!passes("int", ulps(4), &[1, 0, 0, 0], &[2, 0, 0, 0]));
        assert!(!passes("ulong", ulps(4), &u64::MAX.to_le_bytes(), &(u64::MAX - 1).to_le_bytes()));
    }
}
