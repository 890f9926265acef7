//! The name of what an event reads or writes, such as `row[5].x`: its fixed pieces, and the words that complete it.

use crate::probe::{Access, Context, Pixel, Regions, Root, Step, Words};

/// What was read or written, or the text of a condition, or a function's name.
pub(super) struct Name {
    /// It takes three words: the tag of the pointer's region, the offset there, and the size of what it points to.
    through: Option<Through>,
    /// Each piece after the first follows an index, which takes a word.
    pieces: Vec<String>,
}

/// A pointer through which an element is reached.
struct Through {
    text: String,
    /// Whether the source has the form `NAME[INDEX]`. That index takes one more word.
    is_subscript: bool,
}

impl Name {
    pub fn fixed(text: impl Into<String>) -> Self {
        Self { through: None, pieces: vec![text.into()] }
    }

    /// Appends the expressions for its words.
    pub fn of(cx: &Context<'_>, access: &Access, words: &mut Vec<String>) -> Self {
        let mut name = match &access.root {
            Root::Variable { name, .. } => Self::fixed(name),
            Root::Value(span) => Self::fixed(cx.quote(span)),
            Root::Pointer(it) => {
                words.extend([format!("{}.tag", it.region), it.offset(), it.size.clone()]);
                words.extend(it.subscript.clone());
                let through = Through { text: cx.quote(&it.span), is_subscript: it.subscript.is_some() };
                Self { through: Some(through), ..Self::fixed("") }
            }
            Root::Pixel(pixel) if pixel.coordinates.is_empty() => Self::fixed(cx.quote(&access.span)),
            Root::Pixel(Pixel { span: image, coordinates, .. }) => {
                words.extend(coordinates.iter().map(|coordinate| coordinate.index.clone()));
                let commas = coordinates.iter().skip(1).map(|_| ", ".into());
                let pieces = [cx.quote(image) + "["].into_iter().chain(commas).chain(["]".into()]).collect();
                Self { through: None, pieces }
            }
        };
        for step in &access.steps {
            let last = name.pieces.last_mut().expect("a name has a piece");
            match step {
                Step::Member(member) => *last += &format!(".{member}"),
                Step::Subscript { index, .. } => {
                    last.push('[');
                    name.pieces.push("]".into());
                    words.push(index.clone());
                }
            }
        }
        name
    }

    /// The name, and the element that it stands for if that has another.
    pub fn read(&self, words: &mut Words<'_>, regions: &Regions) -> Option<(String, Option<String>)> {
        let (mut written, mut element) = (None, None);
        if let Some(through) = &self.through {
            let [tag, offset, size] = words.array()?;
            element = regions.spot(tag, offset).map(|spot| spot.element(size));
            written = match through.is_subscript {
                true => Some(format!("{}[{}]", through.text, words.next()? as i64)),
                false => element.is_none().then(|| format!("*({})", through.text)),
            };
        }
        let mut rest = self.pieces.first()?.clone();
        for piece in &self.pieces[1..] {
            rest += &format!("{}{piece}", words.next()? as i64);
        }
        let (written, element) = (written.map(|start| start + &rest), element.map(|start| start + &rest));
        let name = written.or(element.clone()).unwrap_or(rest);
        let element = element.filter(|element| *element != name);
        Some((name, element))
    }
}
