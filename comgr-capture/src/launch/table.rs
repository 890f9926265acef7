//! Tables of numbers as text, as spreadsheets, NumPy and people write them.
//!
//! The `csv` crate splits the cells. It has to be told the separator and whether there is a header, and its comments
//! would swallow a row that starts with `#N/A`, so those three are settled here.

use crate::types::element::Number;

/// What spreadsheets, databases, languages and people put in a cell that has no number, by its letters alone.
const NO_NUMBER: &str = "na nan nat nd nr nv ka nil null none nothing undef undefined missing miss unknown unk blank \
    empty void nodata novalue notavailable notapplicable notanumber invalid error err fail failed tbd xx xxx true false";

/// The numbers, row by row. A first row of names is a header, and `# ` starts a line of comment.
pub(super) fn numbers(text: &str) -> Result<Vec<Number>, String> {
    if text.contains('\0') {
        return Err("is not text: it holds NUL bytes; save it as UTF-8".into());
    }
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = text.split(['\n', '\r']).collect();
    // Without the space, it may be a spreadsheet's `#DIV/0!`.
    let is_row = |line: &str| {
        !line.chars().all(|c| c.is_whitespace() || ",;#".contains(c)) && !line.trim_start().starts_with("# ")
    };
    // The last row is surely no header, whose words may hold any of these.
    let last = lines.iter().rfind(|line| is_row(line));
    let separator = last.and_then(|line| [b';', b'\t', b','].into_iter().find(|one| line.as_bytes().contains(one)));
    let rows: String = lines.iter().flat_map(|line| [if is_row(line) { line } else { "" }, "\n"]).collect();
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator.unwrap_or(b' '));
    let (mut reader, mut row) = (builder.from_reader(rows.as_bytes()), csv::StringRecord::new());

    let (mut numbers, mut width, mut row_lines, mut is_first) = (Vec::new(), None, Vec::new(), true);
    while reader.read_record(&mut row).map_err(|error| error.to_string())? {
        let line = reader.position().line() as usize - 1;
        // To the reader, a quote after a space is text.
        let mut cells: Vec<_> = row.iter().map(|cell| cell.trim().trim_matches('"')).collect();
        if separator.is_none() && cells.len() > 1 {
            cells = row.iter().filter(|cell| !cell.trim().is_empty()).map(str::trim).collect();
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1));
        if std::mem::take(&mut is_first) && is_header(&cells) {
            if cells.first() == Some(&"") {
                let cause = "the first column has no name, and may be an index; save it with index=False";
                return Err(format!("line {line}: {cause}"));
            }
            // A name may hold a space, or a separator between quotes that the reader did not see.
            width = Some(cells.len()).filter(|_| separator.is_some() && !row.as_slice().contains('"'));
            continue;
        }
        for (column, cell) in (1..).zip(&cells) {
            let fault = |cause: String| format!("line {line}, column {column}: {cause}{}", advice(cell));
            numbers.push(Number::parse(cell).map_err(fault)?);
        }
        if *width.get_or_insert(cells.len()) != cells.len() {
            let (now, before) = (cells.len(), width.unwrap_or(0));
            return Err(format!("line {line}: has {now} values, and the rows before it {before}"));
        }
        row_lines.extend((cells.len() == 1).then_some(line));
    }
    match empty_cell(&lines, &row_lines) {
        Some(line) => {
            Err(format!("line {line} is empty, and may be a missing value; delete it, or write a number or nan"))
        }
        None => Ok(numbers),
    }
}

/// Whether it starts as a number, a sum of money, a limit or a spreadsheet's error or formula does.
fn is_like_a_value(cell: &str) -> bool {
    let starts_with_digit = cell.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_numeric);
    Number::parse(cell).is_ok() || starts_with_digit || cell.len() > 1 && cell.starts_with(['+', '-', '.', '#', '='])
}

fn is_missing(cell: &str) -> bool {
    let letters = cell.chars().filter(|c| c.is_alphabetic()).collect::<String>().to_lowercase();
    // LibreOffice's errors are such as `Err:502`. Other words with a digit are names.
    let has_digit = cell.contains(char::is_numeric) && !cell.starts_with("Err:");
    cell == "\\N" || !has_digit && (letters.is_empty() || NO_NUMBER.split(' ').any(|word| word == letters))
}

/// One name is enough: `Na` beside `K` is sodium.
fn is_header(cells: &[&str]) -> bool {
    !cells.iter().any(|cell| is_like_a_value(cell)) && !cells.iter().all(|cell| is_missing(cell))
}

fn advice(cell: &str) -> &'static str {
    if is_missing(cell) || cell.starts_with('#') {
        "; write a number or nan there"
    } else if cell.contains(',') {
        "; write decimals with a point, and nothing between thousands"
    } else {
        ""
    }
}

/// In a table of one column, a spreadsheet saves an empty cell as an empty line. Gives the first between the `rows`,
/// unless the whole file has double spacing.
fn empty_cell(lines: &[&str], rows: &[usize]) -> Option<usize> {
    let gap = |pair: &[usize]| (pair[0] + 1..pair[1]).find(|number| lines[number - 1].trim().is_empty());
    let is_spaced = rows.len() > 2 && rows.windows(2).all(|pair| pair[1] - pair[0] == 2);
    rows.windows(2).find_map(gap).filter(|_| !is_spaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<f64>, String> {
        numbers(text).map(|all| all.into_iter().map(Number::as_f64).collect())
    }

    #[test]
    fn every_way_to_save_a_table_gives_its_numbers() {
        for separator in [",", ", ", ";", "\t", " ", "   "] {
            for start in
                ["", "# saved by NumPy\n", "x_y\n", "\"time, s\"_b\n", "a_\"b, c\"\n", "\"two\nlines\"_b\n", "Na_K\n"]
            {
                for end in ["\n", "\r\n", "\r", "\n\n", "\n,;\n"] {
                    let text = format!("{start}1_-2.5\n3e2_\"4\"\n").replace('_', separator).replace('\n', end);
                    assert_eq!(read(&text), Ok(vec![1.0, -2.5, 300.0, 4.0]), "{text:?}");
                }
            }
        }
        for text in ["x\n1\n2\n3", "n\n\n1\n# half\n2\n3\n\n", "1\n\n2\n\n3\n", "time (s)\n1\n2\n3", "err1\n 1\n2 \n3"]
        {
            assert_eq!(read(text), Ok(vec![1.0, 2.0, 3.0]), "{text:?}");
        }
    }

    #[test]
    fn a_first_cell_with_no_number_is_no_header() {
        let cells = "N/A|n/a|NA|n.a.|<NA>|NULL|null|(null)|\\N|None|nil|missing|No data|#N/A|#DIV/0!|#WERT!|Err:502|-|--|—|?|.|\
            *|TRUE|<0.5|$5|(3)|−1|5%|=A1|1.#INF";
        for cell in cells.split('|') {
            for rest in ["\n1\n2\n", &format!(";{cell}\n1;2\n"), ";3\n1;2\n"] {
                let error = read(&format!("\"{cell}\"{rest}")).unwrap_err();
                assert!(error.starts_with(&format!("line 1, column 1: {cell:?} is not a number")), "{error}");
            }
        }
        assert!(read("NaN\n1\n").unwrap()[0].is_nan());
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (text, cause) in [
            ("1,5;2,5\n", "line 1, column 1: \"1,5\" is not a number; write decimals with a point"),
            ("\"1,5\"\n\"2,5\"\n", "line 1, column 1: \"1,5\""),
            ("1,2\n3\n4,5", "line 2: has 1 values"),
            (",x\n0,7\n", "may be an index"),
            ("# note\n\n1,2\n\n4,#DIV/0!\n", "line 5, column 2: \"#DIV/0!\" is not a number"),
            ("x,y\n1,\n2,\n", "line 2: has 1 values"),
            ("1,,2\n", "column 2: \"\" is not a number"),
            ("\"\"\n1\n", "line 1, column 1"),
            ("1\n2\n\n4\n", "line 3 is empty"),
            ("1\x002", "UTF-8"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(cause), "{text:?}: {error}");
        }
    }
}
