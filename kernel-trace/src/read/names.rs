//! The names of elements and pointers, from their regions and offsets.

use super::Words;
use crate::sites::{FIRST_REGION, NULL_REGION, Name, Region, Table};

/// A place in a region, counted in that region's own elements.
pub(super) struct Spot<'a> {
    pub region: &'a Region,
    /// The size of an element.
    pub stride: i64,
    pub index: i64,
    /// The bytes from that element's start.
    inside: i64,
}

impl Spot<'_> {
    /// `a[3]`, `tile[1][2]` or `x`.
    fn whole(&self) -> String {
        let name = &self.region.name;
        let Some(rows) = &self.region.rows else {
            return if self.index == 0 { name.clone() } else { format!("(&{name})[{}]", self.index) };
        };
        let (mut first, mut subscripts) = (self.index, String::new());
        for length in rows.iter().rev().map(|&length| length.max(1) as i64) {
            subscripts.insert_str(0, &format!("[{}]", first.rem_euclid(length)));
            first = first.div_euclid(length);
        }
        format!("{name}[{first}]{subscripts}")
    }

    /// What `size` bytes here are. A range leaves out its end, as in `a[4..8]`.
    pub fn element(&self, size: u64) -> String {
        let (size, is_flat) = (size as i64, self.region.rows.as_ref().is_some_and(Vec::is_empty));
        if self.inside == 0 && size == self.stride {
            self.whole()
        } else if self.inside == 0 && size % self.stride == 0 && is_flat {
            format!("{}[{}..{}]", self.region.name, self.index, self.index.saturating_add(size / self.stride))
        } else {
            format!("{} (bytes {}..{})", self.whole(), self.inside, self.inside.saturating_add(size))
        }
    }
}

impl Table {
    pub(super) fn spot(&self, tag: u64, offset: u64) -> Option<Spot<'_>> {
        let region = self.regions.get((tag & 0xffff_ffff).checked_sub(FIRST_REGION)? as usize)?;
        let (stride, offset) = (((tag >> 32) as i64).max(1), offset as i64);
        Some(Spot { region, stride, index: offset.div_euclid(stride), inside: offset.rem_euclid(stride) })
    }

    pub(super) fn pointer(&self, tag: u64, offset: u64) -> Option<String> {
        if tag <= NULL_REGION && offset == 0 {
            return Some("NULL".into());
        }
        let spot = self.spot(tag, offset)?;
        let start = match (&spot.region.rows, spot.index) {
            (Some(rows), 0) if rows.is_empty() => spot.region.name.clone(),
            (Some(rows), index) if rows.is_empty() => {
                format!("{} {} {}", spot.region.name, if index < 0 { '-' } else { '+' }, index.unsigned_abs())
            }
            _ => format!("&{}", spot.whole()),
        };
        Some(if spot.inside == 0 { start } else { format!("{start} + {} bytes", spot.inside) })
    }

    /// An event's name, and the element that it stands for if that has another.
    pub(super) fn name(&self, name: &Name, words: &mut Words<'_>) -> Option<(String, Option<String>)> {
        let (mut written, mut element) = (None, None);
        if let Some(through) = &name.through {
            let [tag, offset, size] = words.array()?;
            element = self.spot(tag, offset).map(|spot| spot.element(size));
            written = match through.is_subscript {
                true => Some(format!("{}[{}]", through.text, words.next()? as i64)),
                false => element.is_none().then(|| format!("*({})", through.text)),
            };
        }
        let mut rest = name.pieces.first()?.clone();
        for piece in &name.pieces[1..] {
            rest += &format!("{}{piece}", words.next()? as i64);
        }
        let (written, element) = (written.map(|start| start + &rest), element.map(|start| start + &rest));
        let name = written.or(element.clone()).unwrap_or(rest);
        let element = element.filter(|element| *element != name);
        Some((name, element))
    }
}
