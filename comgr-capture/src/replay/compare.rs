//! Compares numbers with their reference, and keeps the differences that are worth showing.

use serde::Serialize;

use crate::types::datatype::{DataType, Field};
use crate::types::element::{Class, Number, Scalar};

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
    /// Whether integers must be equal all the same.
    pub is_for_floats: bool,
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
    /// In a struct, the field that is furthest out. The two values are then those of this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Its value in the reference.
    pub recorded: String,
    /// Its value now.
    pub replayed: String,
    /// The work-item that wrote it, if work-items write consecutive elements in order, as most do.
    pub work_item: Option<Vec<usize>>,
}

impl Difference {
    /// The way to it from its argument's name, as in C: `[3].velocity`.
    pub fn path(&self) -> String {
        format!("[{}]{}", self.index, self.field.as_deref().map(Field::accessor).unwrap_or_default())
    }
}

impl Tolerance {
    /// Whether two floats of `size` bytes pass, given by their bits. The second is the reference.
    pub(crate) fn lets_floats(self, now: u64, reference: u64, size: usize) -> bool {
        let error = |scalar| self.error(scalar, &reference.to_le_bytes(), &now.to_le_bytes());
        Scalar::find(Class::Float, size).is_some_and(|scalar| error(scalar).is_none())
    }

    /// The absolute error and the size of the reference, unless the number passes.
    #[inline(always)]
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
        let is_near = error <= self.absolute + self.relative * x.abs();
        let passes = match scalar.class {
            Class::Float => is_near || ulps() <= self.ulps.into(),
            _ => error == 0.0 || is_near && !self.is_for_floats,
        };
        (!passes).then_some((error, x.abs()))
    }
}

#[derive(Clone)]
struct Kept {
    index: usize,
    error: f64,
    /// Where in the element that error is.
    offset: usize,
    reference: Vec<u8>,
    now: Vec<u8>,
}

/// A comparison that is under way.
pub(super) struct Tally {
    /// The size of an element, and the numbers in it.
    size: usize,
    scalars: Vec<(usize, Scalar)>,
    tolerance: Tolerance,
    differing: usize,
    /// The largest absolute and relative errors. Each is below 0 until there is one.
    largest: [f64; 2],
    first: Vec<Kept>,
    worst: Vec<Kept>,
}

impl Tally {
    pub fn new(datatype: &DataType, tolerance: Tolerance) -> Self {
        let (size, scalars) = (datatype.size(), datatype.scalars());
        Self { size, scalars, tolerance, differing: 0, largest: [-1.0; 2], first: Vec::new(), worst: Vec::new() }
    }

    /// Takes in a run of elements that starts `offset` bytes into the output. Only the last run may end in part of one.
    pub fn add(&mut self, offset: usize, reference: &[u8], now: &[u8]) {
        let whole = now.len() - now.len() % self.size;
        self.add_whole(offset, &reference[..whole], &now[..whole]);
        if reference[whole..] != now[whole..] {
            self.differing += 1;
            let (reference, now) = (reference[whole..].into(), now[whole..].into());
            self.keep(Kept { index: (offset + whole) / self.size, error: 0.0, offset: 0, reference, now });
        }
    }

    fn add_whole(&mut self, offset: usize, reference: &[u8], now: &[u8]) {
        let is_all = |wanted: Scalar| self.scalars.iter().all(|(_, scalar)| *scalar == wanted);
        // With the type as a constant, the loop is a few instructions.
        match () {
            () if reference == now => {}
            () if is_all(Scalar::FLOAT) && self.is_near(reference, now, |bytes| f32::from_le_bytes(bytes).into()) => {}
            () if is_all(Scalar::DOUBLE) && self.is_near(reference, now, f64::from_le_bytes) => {}
            () if is_all(Scalar::FLOAT) => self.scan(offset, reference, now, |_| Scalar::FLOAT),
            () if is_all(Scalar::DOUBLE) => self.scan(offset, reference, now, |_| Scalar::DOUBLE),
            () => self.scan(offset, reference, now, |scalar| scalar),
        }
    }

    /// Whether all floats, and any padding between them, are finite and within NumPy's tolerance. It is vectorised.
    fn is_near<const N: usize>(&self, reference: &[u8], now: &[u8], read: impl Fn([u8; N]) -> f64) -> bool {
        let Tolerance { absolute, relative, .. } = self.tolerance;
        let is_aligned = self.size.is_multiple_of(N) && self.scalars.iter().all(|(at, _)| at.is_multiple_of(N));
        let mut pairs = reference.as_chunks().0.iter().zip(now.as_chunks().0).map(|(&x, &y)| (read(x), read(y)));
        let passes = |(x, y): (f64, f64)| (x - y).abs() <= (absolute + relative * x.abs()).min(f64::MAX);
        is_aligned && pairs.next().is_some_and(passes) && pairs.fold(true, |all, pair| all & passes(pair))
    }

    fn scan(&mut self, offset: usize, reference: &[u8], now: &[u8], known: impl Fn(Scalar) -> Scalar) {
        let elements = reference.chunks_exact(self.size).zip(now.chunks_exact(self.size));
        for (index, (reference, now)) in (offset / self.size..).zip(elements) {
            let (mut error, mut offset) = (-1.0, 0);
            for &(at, scalar) in &self.scalars {
                let Some((own, size)) = self.tolerance.error(known(scalar), &reference[at..], &now[at..]) else {
                    continue;
                };
                if own > error {
                    (error, offset) = (own, at);
                }
                for (largest, value) in self.largest.iter_mut().zip([own, own / size]) {
                    if value > *largest && value.is_finite() {
                        *largest = value;
                    }
                }
            }
            if error >= 0.0 {
                self.differing += 1;
                if self.worst.get(KEPT - 1).is_none_or(|least| error > least.error) {
                    self.keep(Kept { index, error, offset, reference: reference.into(), now: now.into() });
                }
            }
        }
    }

    fn keep(&mut self, kept: Kept) {
        self.first.extend((self.first.len() < KEPT).then(|| kept.clone()));
        self.worst.insert(self.worst.partition_point(|other| other.error >= kept.error), kept);
        self.worst.truncate(KEPT);
    }

    /// `describe` is given an element's index, the place in it that is furthest out, its reference and its value.
    pub fn finish(self, describe: impl Fn(usize, usize, &[u8], &[u8]) -> Difference) -> Comparison {
        let list =
            |kept: &[Kept]| kept.iter().map(|one| describe(one.index, one.offset, &one.reference, &one.now)).collect();
        let [largest_absolute, largest_relative] = self.largest.map(|largest| (largest >= 0.0).then_some(largest));
        let (differing, first, worst) = (self.differing, list(&self.first), list(&self.worst));
        Comparison { differing, first, worst, largest_absolute, largest_relative }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::element::Element;

    fn passes(name: &str, tolerance: Tolerance, a: &[u8], b: &[u8]) -> bool {
        tolerance.error(Element::parse(name).unwrap().scalar, a, b).is_none()
    }

    #[test]
    fn a_run_differs_where_its_numbers_do() {
        let tolerance = Tolerance { relative: 1e-3, ..Tolerance::default() };
        let numbers = [1.0, 1.0005, 1.002, 0.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        for (x, y) in numbers.into_iter().flat_map(|x| numbers.map(|y| (x, y))) {
            let run = |last: f32| [2.0, 3.0, last].map(f32::to_le_bytes).concat();
            let mut tally = Tally::new(&DataType::Element(Element::parse("float").unwrap()), tolerance);
            tally.add(0, &run(x), &run(y));
            assert_eq!(tally.differing == 0, passes("float", tolerance, &x.to_le_bytes(), &y.to_le_bytes()), "{x} {y}");
        }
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
