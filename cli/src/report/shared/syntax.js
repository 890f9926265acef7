// Colours a line of C, IR or assembly.

const C_KEYWORDS =
  "(?:__)?(?:kernel|global|local|constant|private|read_only|write_only|read_write)|const|static|inline|volatile|" +
  "restrict|struct|union|enum|typedef|unsigned|signed|void|bool|size_t|sampler_t|image[123]d\\w*_t|" +
  "(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?|" +
  "if|else|for|while|do|switch|case|default|break|continue|return|goto|sizeof";
const NUMBER = String.raw`(?<number>(?<![\w%.])(?:0x[\da-fA-F]+|\d+\.?\d*(?:e[+-]?\d+)?)\w*)`;

/** For each language, a pattern whose group names are the classes of what they match. */
const SYNTAX = {
  c: String.raw`(?<comment>//.*|/\*.*?(?:\*/|$))|(?<string>"(?:\\.|[^"\\])*"?)|(?<keyword>^\s*#\s*\w+|\b(?:${C_KEYWORDS})\b)|${NUMBER}`,
  ir: String.raw`(?<keyword>(?<=^|^%\S{1,80} = )(?:tail )?[a-z]+(?= |$))|(?<symbol>@[\w.$]+)|${NUMBER}`,
  asm: String.raw`(?<comment>[;#] .*)|(?<symbol>\.L[\w.]+|\b[\w.]+(?=@))|(?<keyword>^[\w.]+)|${NUMBER}`,
};
const PATTERNS = Object.fromEntries(Object.entries(SYNTAX).map(([name, source]) => [name, new RegExp(source, "g")]));

/** Longer lines are generated tables, and colouring them would only take time. */
const MAX_COLOURED = 1000;

/** Appends `text` to `row` in colour. `state` carries an open C comment from one line to the next. */
function appendCode(row, text, language, state) {
  if (state.inComment) {
    const end = text.indexOf("*/");
    state.inComment = end < 0;
    const comment = end < 0 ? text : text.slice(0, end + 2);
    row.append(element("span", { class: "comment" }, comment));
    text = text.slice(comment.length);
  }
  let done = 0;
  for (const match of text.length > MAX_COLOURED ? [] : text.matchAll(PATTERNS[language])) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    row.append(text.slice(done, match.index), element("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
    state.inComment = match[0].startsWith("/*") && !match[0].endsWith("*/");
  }
  row.append(text.slice(done));
}
