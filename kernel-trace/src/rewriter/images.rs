//! Reads and writes of images.

use super::accesses::access_to;
use super::state::Rewriter;
use crate::front::ast::Node;
use crate::front::types::Form;
use crate::probe::{Coordinate, Mode, Pixel, Root, Transfer, lanes};

/// The ends of the names of the types of images, and what their coordinates count.
const SIDES: [(&str, &[&str]); 8] = [
    ("image1d_t", &["width"]),
    ("image1d_buffer_t", &["width"]),
    ("image1d_array_t", &["width", "array_size"]),
    ("image2d_t", &["width", "height"]),
    ("image2d_depth_t", &["width", "height"]),
    ("image2d_array_t", &["width", "height", "array_size"]),
    ("image2d_array_depth_t", &["width", "height", "array_size"]),
    ("image3d_t", &["width", "height", "depth"]),
];

impl Rewriter<'_> {
    pub fn pixel(&mut self, node: &Node, name: &str) -> String {
        let (image, mode) = (node.child(1), if name.starts_with("read") { Mode::Load } else { Mode::Store });
        // It is named more than once, and no variable of ours can hold it.
        if image.bare().variable().is_none() || self.type_of(image).form != Form::Image {
            self.cx.gap(node.range.start, "an image that is not simply named is not followed");
            return self.plain_call(node, name);
        }
        let mut call = self.evaluate(node, name);
        let spelling = image.spelling.resolved.as_ref().unwrap_or(&image.spelling.written);
        let sides = SIDES.into_iter().find(|(kind, _)| spelling.ends_with(kind)).map(|(_, sides)| sides);
        // Any further argument is a level of detail or a sample.
        let numbers: Vec<_> = node.children[1..]
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, self.number_of(it)?)))
            .collect();
        let mut coordinates = Vec::new();
        match (sides, &numbers[..], mode) {
            (Some(sides), &[(at, number)], Mode::Load) | (Some(sides), &[(at, number), _], Mode::Store)
                if !number.is_float() =>
            {
                let point = self.cx.hold(&mut call.code, number, &call.arguments[at]);
                let length = |side| format!("get_image_{side}({})", call.arguments[0]);
                let axes = lanes(&point, number).into_iter().zip(sides);
                coordinates.extend(axes.map(|(index, &side)| Coordinate { index, side, length: length(side) }));
            }
            (.., Mode::Load) => {}
            _ => self.cx.gap(node.range.start, "the bounds of a write to this kind of image are not checked"),
        }
        let (span, region) = (image.range.clone(), self.shadow(image));
        let pixel = Pixel { function: name.into(), span, region, coordinates };
        let access = access_to((mode, &node.range), Some("__global"), Root::Pixel(pixel), "1".into());
        let guard = self.guard(&mut call.code, &access);
        if mode == Mode::Load {
            return self
                .guarded(call, &guard, |this, loaded| this.accessed(&access, Transfer { loaded, stored: None }));
        }
        let colour = call.arguments.len() - 1;
        let then = self.stores_argument(&mut call, colour, &access);
        self.guarded(call, &guard, |_, _| then)
    }
}
