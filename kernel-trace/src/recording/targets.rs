//! The bytes that an event writes or reads.

use crate::probe::{Access, Mode, Root, Words};
use crate::regions::number_in;
use crate::trace::Bytes;

pub(super) struct Target {
    /// A variable's region. `None` if it is reached through a pointer, whose region starts the words of the name.
    region: Option<u64>,
    /// Whether a word after the name's gives its offset in the variable, or from the pointer.
    has_offset: bool,
    /// For a selection from a vector: the lanes, and the bytes of each.
    lanes: Option<(Vec<usize>, usize)>,
    may_be_private: bool,
}

impl Target {
    pub fn variable(region: u64) -> Self {
        Self { region: Some(region), has_offset: false, lanes: None, may_be_private: true }
    }

    /// Appends the expression for its word, if it has one.
    pub fn of(access: &Access, words: &mut Vec<String>) -> Option<Self> {
        let region = match access.root {
            _ if access.mode == Mode::Load && access.is_atomic() => return None,
            Root::Variable { region, .. } => Some(region),
            Root::Pointer(_) => None,
            Root::Pixel(_) | Root::Value(_) => return None,
        };
        let (has_offset, lanes) = (!access.part.offset.is_empty(), access.part.lanes.clone());
        words.extend(has_offset.then(|| access.part.offset.join(" + ")));
        Some(Self { region, has_offset, lanes, may_be_private: matches!(access.space, "__private" | "__generic") })
    }

    /// `name` is where the words of the event's name start, and `words` where they end.
    pub fn read(&self, size: u64, mut name: Words<'_>, words: &mut Words<'_>) -> Option<Bytes> {
        let [tag, start] = self.region.map_or_else(|| name.array(), |region| Some([region, 0]))?;
        let start = start.wrapping_add(if self.has_offset { words.next()? } else { 0 });
        let piece = |skipped: u64, size: u64| start.saturating_add(skipped)..start.saturating_add(skipped + size);
        let ranges = match &self.lanes {
            Some((lanes, size)) => lanes.iter().map(|lane| piece((lane * size) as u64, *size as u64)).collect(),
            None => vec![piece(0, size)],
        };
        Some(Bytes { region: number_in(tag), ranges, may_be_any_variable: tag == 0 && self.may_be_private })
    }
}
