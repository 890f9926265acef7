// The table of all kernels and their figures.

const everyKernel = builds.flatMap((build) => build.kernels.map((kernel) => ({ build, kernel })));

/** `cell` gives a kernel's text, and `weight` what it is sorted by, the greatest first. */
const columns = [
  { title: "Kernel", cell: ({ kernel }) => kernel.name },
  { title: "Program", cell: ({ build }) => build.program },
  { title: "Device", cell: ({ build }) => build.device },
  ...[...new Map(everyKernel.flatMap(({ kernel }) => kernel.figures).map((it) => [it.title, it])).values()]
    .toSorted((a, b) => a.order - b.order)
    .map(({ title, meaning }) => {
      const cell = ({ kernel }) => kernel.figures.find((figure) => figure.title === title)?.value ?? "";
      const sign = title === "Occupancy" ? -1 : 1;
      return { title, meaning, cell, weight: (row) => (cell(row) ? sign * parseInt(cell(row)) : null) };
    }),
  ...(everyKernel.some(({ kernel }) => kernel.limits) ? [{ title: "Limited by", cell: ({ kernel }) => kernel.limits ?? "" }] : []),
];

/** A library has thousands, and a browser is slow to lay out a table of them. */
const MAX_TABLE_ROWS = 2000;

/** The order is in the page's address, and the place in the browser's history, so Back and a reload keep both. */
function sortingOfAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const named = (name) => columns.find(({ title }) => title === name);
  return { column: named(wanted.get("sort")) ?? named("Occupancy") ?? columns[0], direction: wanted.has("reversed") ? -1 : 1 };
}

function compareRows({ column, direction }, a, b) {
  if (!column.weight) return direction * column.cell(a).localeCompare(column.cell(b));
  const [left, right] = [column.weight(a), column.weight(b)];
  // A kernel that lacks the figure comes last either way.
  return left === null || right === null ? (left === null) - (right === null) : direction * (right - left);
}

function showTable() {
  const sorting = sortingOfAddress();
  if (location.hash.includes("sort=")) byId("all").href = location.hash;
  const head = columns.map((column) => {
    const sort = () => {
      const reversed = sorting.column === column && sorting.direction > 0 ? { reversed: 1 } : {};
      const place = { left: frame.scrollLeft, top: 0 };
      history.replaceState(place, "", `#${new URLSearchParams({ view: "kernels", sort: column.title, ...reversed })}`);
      showTable();
      byId("table").querySelector("[aria-sort] button").focus();
    };
    const cell = element("th", { scope: "col", class: column.weight ? "figure" : "" }, button({ title: column.meaning ?? "" }, sort, column.title));
    const rises = (!column.weight || column.title === "Occupancy") === sorting.direction > 0;
    if (sorting.column === column) cell.ariaSort = rises ? "ascending" : "descending";
    return cell;
  });
  const rows = everyKernel.toSorted((a, b) => compareRows(sorting, a, b)).slice(0, MAX_TABLE_ROWS).map((row) => {
    const link = element("a", { href: linkTo(row), title: row.kernel.name }, row.kernel.name);
    const cell = (column, at) => element("td", { class: column.weight ? "figure" : "" }, at ? column.cell(row) : link);
    return element("tr", {}, ...columns.map(cell));
  });
  const first = rows.length < everyKernel.length ? `The first ${rows.length} of ` : "";
  const caveats = new Set(builds.filter((build) => build.kernels.length).map((build) => build.caveat));
  const frame = element("div", {}, element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...rows)));
  const keepPlace = () => frame.checkVisibility() && history.replaceState({ left: frame.scrollLeft, top: frame.scrollTop }, "");
  for (const kind of ["scrollend", "click"]) frame.addEventListener(kind, keepPlace, true);
  byId("table").replaceChildren(
    element("h1", {}, first + count(everyKernel.length, "kernel")),
    ...[...caveats].filter(Boolean).map((caveat) => element("p", {}, caveat)),
    frame,
  );
  frame.scrollTo(history.state ?? {});
  markCurrent(null, null);
  document.title = "All kernels · ocldbg report";
}
