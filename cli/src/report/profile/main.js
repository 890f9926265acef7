// The page of a profile: its hot spots, and each file as a heat map of the figure that is chosen.

/* global appendCode, button, byId, data, element, themeSwitch */

const profile = data("profile");
byId("title").textContent = profile.title;
byId("title").after(themeSwitch());
document.title = `${profile.title}: ocldbg profile`;

const everyLine = profile.files.flatMap((file) => file.lines);
const mostRuns = everyLine.reduce((most, { figures }) => Math.max(most, figures.executions), 1);
const excess = (taken, fewest) => (taken ? 1 - fewest / taken : 0);

/** For each column, how hot a line is, from 0 to 1. */
const HEATS = [
  (figures) => Math.sqrt(figures.executions / mostRuns),
  (figures) => 1 - (figures.active_lanes ?? 1),
  (figures) => excess(figures.segments, figures.fewest_segments),
  (figures) => excess(figures.bank_ways, figures.fewest_bank_ways),
];

/** Each line with figures, with the cell of its source. */
const sources = new Map();

function warm(cell, heat) {
  cell.classList.toggle("hot", heat > 0);
  cell.style.setProperty("--heat", heat.toFixed(2));
}

/** Colours the source by one column. With none, it is by the worst waste of each line. */
function colourBy(column) {
  for (const [{ figures }, cell] of sources) {
    warm(cell, column === null ? Math.max(...HEATS.slice(1).map((heat) => heat(figures))) : HEATS[column](figures));
  }
  for (const choice of document.querySelectorAll("th button")) choice.ariaPressed = choice.dataset.column === `${column}`;
}

function fileTable({ name, text, lines }, file) {
  const byNumber = new Map(lines.map((line) => [line.figures.line, line]));
  const [state, body] = [{}, element("tbody")];
  text.forEach((code, index) => {
    const [line, id, source] = [byNumber.get(index + 1), `line-${file}-${index + 1}`, element("td")];
    appendCode(source, code, "c", state);
    const cells = HEATS.map((heat, column) => {
      const cell = element("td", {}, line?.cells[column] ?? "");
      if (line) warm(cell, heat(line.figures));
      return cell;
    });
    if (line) sources.set(line, source);
    const number = element("td", {}, element("a", { href: `#${id}`, tabindex: -1 }, `${index + 1}`));
    body.append(element("tr", { id, class: line?.figures.executions === 0 ? "never" : "" }, ...cells, number, source));
  });
  const heading = (title, column) => {
    const choose = ({ target }) => colourBy(target.ariaPressed === "true" ? null : column);
    return element("th", {}, button({ "data-column": column, title: "Colour the source by this" }, choose, title));
  };
  const head = element("tr", {}, ...profile.columns.map(heading), element("th", {}, "Line"), element("th", {}, name));
  return element("section", {}, element("table", {}, element("thead", {}, head), body));
}

const link = ({ file, line, text }) =>
  element("a", { href: `#line-${profile.files.findIndex(({ name }) => name === file)}-${line}` }, text);
const message = (tone) => (content) => element("li", { class: tone }, content);
byId("messages").append(
  ...profile.findings.map(message("error")),
  ...profile.hotSpots.map(link).map(message("warning")),
  ...profile.notes.map(message("note")));
byId("sums").append(...profile.sums.flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]));
byId("files").append(...profile.files.map(fileTable));
byId("method").textContent = profile.method;
colourBy(profile.hotSpots.length ? null : 0);
