//! Which bytes of an object an lvalue is. The device's compiler works the numbers out, as only it knows the layout.

use crate::front::types::Number;

/// Part of a variable, or of what a pointer points to.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// The terms of its offset in the whole.
    pub offset: Vec<String>,
    pub size: String,
    /// For a selection from a vector: the lanes, and the bytes of each. Offset and size are then the vector's.
    pub lanes: Option<(Vec<usize>, usize)>,
}

impl Part {
    /// All of `size` bytes.
    pub(crate) fn whole(size: impl Into<String>) -> Self {
        Self { size: size.into(), ..Self::default() }
    }

    /// Goes on to a field of `record`, which is the lvalue so far.
    pub(crate) fn field(&mut self, record: &str, name: &str) {
        self.offset.push(format!("__builtin_offsetof(__typeof__({record}), {name})"));
        self.size = format!("sizeof({record}.{name})");
    }

    /// Goes on to an element of an array or a vector.
    pub(crate) fn element(&mut self, whole: &str, index: &str) {
        self.size = format!("sizeof({whole}[0])");
        // clang counts a subscript of a selection from its first lane.
        let first = self.lanes.take().and_then(|(lanes, _)| lanes.first().copied());
        self.offset.extend(first.map(|first| format!("{first} * {}", self.size)));
        self.offset.push(format!("{index} * {}", self.size));
    }

    /// Goes on to the lanes of a vector that a name such as `xy`, `s3` or `hi` selects.
    pub(crate) fn select(&mut self, vector: Number, name: &str) {
        let earlier = self.lanes.take().map_or_else(|| (0..vector.lanes).collect(), |(lanes, _)| lanes);
        let lanes = selected(name, vector.lanes).into_iter().filter_map(|lane| earlier.get(lane).copied());
        self.lanes = Some((lanes.collect(), vector.bits as usize / 8));
    }
}

/// The halves of a vector of 3 are those of a vector of 4 (OpenCL C 3.0, 6.3.7).
fn selected(name: &str, lanes: usize) -> Vec<usize> {
    let half = lanes.div_ceil(2);
    match (name, name.strip_prefix(['s', 'S'])) {
        ("lo", _) => (0..half).collect(),
        ("hi", _) => (half..2 * half).collect(),
        ("even", _) => (0..2 * half).step_by(2).collect(),
        ("odd", _) => (1..2 * half).step_by(2).collect(),
        (_, Some(digits)) => digits.chars().filter_map(|digit| Some(digit.to_digit(16)? as usize)).collect(),
        _ => name.chars().filter_map(|letter| "xyzw".find(letter).or("rgba".find(letter))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selections_of_selections_give_the_vectors_own_lanes() {
        for (lanes, names, expected) in [
            (4, "wx", &[3, 0][..]),
            (4, "ba", &[2, 3]),
            (16, "sAf0", &[10, 15, 0]),
            (8, "hi.odd", &[5, 7]),
            (8, "even.lo.y", &[2]),
            (3, "hi", &[2]),
        ] {
            let (mut part, mut count) = (Part::default(), lanes);
            for name in names.split('.') {
                part.select(Number { scalar: "short", bits: 16, lanes: count }, name);
                count = selected(name, count).len();
            }
            assert_eq!(part.lanes, Some((expected.to_vec(), 2)), "{names}");
        }
    }
}
