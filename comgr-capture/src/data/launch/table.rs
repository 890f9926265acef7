//! Tables of numbers as text, as spreadsheets, NumPy and people write them.

use crate::data::element::Number;
use crate::data::source::without_bom;

/// The numbers, row by row. A first row with no number in it is a header, and `# ` starts a line of comment.
pub(super) fn numbers(bytes: &[u8]) -> Result<Vec<Number>, String> {
    let text = str::from_utf8(without_bom(bytes)).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or("is not saved as UTF-8; save it so")?.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']));
    let is_empty = |line: &str| line.chars().all(|c| c.is_whitespace() || ",;#".contains(c));
    // Without the space, it may be a spreadsheet's `#DIV/0!`.
    let rows: Vec<_> = lines.filter(|(_, line)| !is_empty(line) && !line.trim_start().starts_with("# ")).collect();
    // The last row is surely no header, whose words may hold any of these.
    let separator = rows.last().and_then(|(_, line)| [';', '\t', ','].into_iter().find(|&one| line.contains(one)));
    let (mut numbers, mut width) = (Vec::new(), None);
    for (place, &(number, line)) in rows.iter().enumerate() {
        let fields: Vec<_> = match separator {
            Some(separator) => line.trim_end().trim_end_matches(separator).split(separator).collect(),
            None => line.split_whitespace().collect(),
        };
        let fields: Vec<_> = fields.into_iter().map(|field| field.trim().trim_matches('"')).collect();
        let fault = |cause: String| format!("line {number}: {cause}");
        if place == 0 && fields[0].is_empty() {
            return Err(fault("the first column has no name, and may be an index; save it with index=False".into()));
        }
        let is_word = |field: &&str| {
            Number::parse(field).is_err() && !field.starts_with(|c: char| c.is_ascii_digit() || "+-.#".contains(c))
        };
        if place == 0 && fields.iter().all(is_word) {
            // A name may hold a space, and between quotes any separator.
            width = Some(fields.len()).filter(|_| separator.is_some() && !line.contains('"'));
            continue;
        }
        if *width.get_or_insert(fields.len()) != fields.len() {
            return Err(fault(format!("has {} values, and the rows before it {}", fields.len(), width.unwrap_or(0))));
        }
        for field in fields {
            let advice = if field.contains(',') { "; write decimals with a point" } else { "" };
            numbers.push(Number::parse(field).map_err(|cause| fault(cause + advice))?);
        }
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_a_table_gives_its_numbers() {
        for separator in [",", ", ", ";", "\t", " ", "   "] {
            for start in ["", "\u{feff}", "# saved by NumPy\n", "x_y\n", "\"time, s\"_b\n"] {
                for end in ["\n", "\r\n", "\r", "\n\n", "\n,;\n"] {
                    let text = format!("{start}1_-2.5\n3e2_\"4\"\n").replace('_', separator).replace('\n', end);
                    let read: Vec<_> = numbers(text.as_bytes()).unwrap().into_iter().map(Number::as_f64).collect();
                    assert_eq!(read, [1.0, -2.5, 300.0, 4.0], "{text:?}");
                }
            }
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (text, cause) in [
            ("1,5;2,5\n", "line 1: \"1,5\" is not a number; write decimals with a point"),
            ("1,2\n3\n4,5", "line 2: has 1 values"),
            (",x\n0,7\n", "may be an index"),
            ("1,2\n#DIV/0!,4\n", "line 2: \"#DIV/0!\" is not a number"),
            ("#N/A\n4\n", "line 1"),
            ("x,y\n1,\n2,\n", "line 2: has 1 values"),
            ("1,,2\n", "\"\" is not a number"),
            ("1\x002", "UTF-8"),
        ] {
            assert!(numbers(text.as_bytes()).unwrap_err().contains(cause), "{text:?}");
        }
    }
}
