//! Sets of AMD's general registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Vector,
    Accumulation,
    Scalar,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Vector, Self::Accumulation, Self::Scalar];

    pub(crate) fn letter(self) -> char {
        ['v', 'a', 's'][self as usize]
    }

    /// Its places in a set.
    fn span(self) -> Range<usize> {
        let start = 256 * self as usize;
        start..(start + 256).min(COUNT)
    }
}

/// How many registers there are, of all classes.
pub(crate) const COUNT: usize = 640;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Registers([u64; COUNT / 64]);

impl Registers {
    /// Those beyond the last of the class are left out.
    pub(crate) fn of(class: Class, numbers: Range<usize>) -> Self {
        let mut set = Self::default();
        for place in class.span().skip(numbers.start).take(numbers.len()) {
            set.0[place / 64] |= 1 << (place % 64);
        }
        set
    }

    pub(crate) fn all(class: Class) -> Self {
        let mut set = Self::default();
        set.0[class.span().start / 64..class.span().end / 64].fill(u64::MAX);
        set
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn count(&self, class: Class) -> u32 {
        self.0[class.span().start / 64..class.span().end / 64].iter().map(|word| word.count_ones()).sum()
    }

    /// The place of each, below [`COUNT`].
    pub(crate) fn places(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(index, word)| {
            let rests = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros() as usize)
        })
    }

    /// As assembly writes them: `v0`, `v[4:7]`.
    pub fn names(self) -> Vec<String> {
        let places: Vec<_> = self.places().collect();
        let name = |run: &[usize]| match (Class::ALL[run[0] / 256].letter(), run[0] % 256, run.len()) {
            (letter, first, 1) => format!("{letter}{first}"),
            (letter, first, count) => format!("{letter}[{first}:{}]", first + count - 1),
        };
        places.chunk_by(|a, b| a + 1 == *b && b % 256 > 0).map(name).collect()
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }
}

impl BitOr for Registers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for Registers {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}
