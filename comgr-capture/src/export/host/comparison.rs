//! The host's lines that hold each output to its expected values.

use super::launch;
use super::text::{Host, literal};
use crate::export::fault::Expected;
use crate::launch::file::Launch;
use crate::replay::compare::Tolerance;
use crate::types::datatype::Field;
use crate::types::element::{Class, Scalar};

pub fn write(host: &mut Host, launch: &Launch, outputs: &[Expected]) {
    host.uses(include_str!("compare.c"));
    host.line("size_t wrong = 0;\n    char *actual, *expected;");
    for Expected { name, datatype, bytes, tolerance } in outputs {
        let value = launch.description.arguments.iter().find(|it| it.name == *name).map(|it| &it.value);
        let Some((value, memory)) = value.and_then(|value| Some((value, value.memory_name()?))) else { continue };
        host.line(&format!("actual = malloc({});", launch.description.memory[memory].size));
        host.line(&launch::read(launch, memory));
        value.region().iter().for_each(|region| host.line(&format!("actual += {};", region.offset)));
        let expected = host.data(name, ".expected.bin", bytes.clone());
        host.line(&format!("expected = {expected};"));
        for field in datatype.fields() {
            for (lane, (offset, scalar)) in field.lanes().enumerate() {
                let lane = if field.element.lanes > 1 { format!(".s{lane:x}") } else { String::new() };
                let (name, member) = (literal(name), literal(&(Field::accessor(&field.name) + &lane)));
                let [actual, expected] =
                    ["actual", "expected"].map(|it| if offset == 0 { it.into() } else { format!("{it} + {offset}") });
                let (stride, [relative, absolute]) = (datatype.size(), bounds(*tolerance, scalar));
                let (count, reader) = ((bytes.len() + stride - offset - scalar.size) / stride, reader(host, scalar));
                host.line(&format!(
                    "wrong += compare({name}, {member}, {actual}, {expected}, {count}, {stride}, {reader}, {relative:.3e}, {absolute:.3e});"
                ));
            }
        }
    }
    host.line("printf(\"Wrong numbers: %zu\\n\", wrong);\n    return wrong > 0;");
}

/// The relative and the absolute error that pass.
fn bounds(Tolerance { ulps, relative, absolute, is_for_floats }: Tolerance, scalar: Scalar) -> [f64; 2] {
    let unit = match (scalar.class, scalar.size) {
        (Class::Float, 2) => 1.0 / 1024.0,
        (Class::Float, 4) => f32::EPSILON.into(),
        (Class::Float, _) => f64::EPSILON,
        _ if is_for_floats => return [0.0; 2],
        _ => 0.0,
    };
    [relative.max(ulps as f64 * unit), absolute]
}

/// Adds the function that reads a number of this type, and gives its name.
fn reader(host: &mut Host, Scalar { name, .. }: Scalar) -> String {
    host.uses(&match name {
        "half" => include_str!("half.c").to_owned(),
        _ => include_str!("number.c").replace("TYPE", name),
    });
    format!("read_{name}")
}
