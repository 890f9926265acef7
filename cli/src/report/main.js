// Fills the three panes for a kernel, and keeps them on the same source line.

/** Neighbouring lines get hues that lie far apart. None is the blue of the chosen line. */
const HUES = [150, 25, 100, 320, 190, 65];
const IR_STAGES = { ir: "linked", "ir-frontend": "front end" };

const panes = {
  source: new Pane("source", "c", onChoose),
  ir: new Pane("ir", "ir", onChoose),
  asm: new Pane("asm", "asm", onChoose),
};

/** What is on the page. `places` are those of the chosen row. */
const shown = { build: null, kernel: null, code: null, hues: new Map(), file: -1, irStage: "ir", places: [] };

const parsePlace = (place) => place.split(":").map(Number);

function placeName(place) {
  const [file, line] = parsePlace(place);
  return `${shown.code.files[file].name}:${line}`;
}

function loadCode(build) {
  const code = JSON.parse(byId(`code-${builds.indexOf(build)}`).textContent);
  for (const trace of code.traces) trace.places = trace.places.map((place) => place.join(":"));
  return code;
}

function functionsOf(stage, kernel) {
  const { kernels, functions } = shown.code.stages[stage];
  return (kernels[shown.build.kernels.indexOf(kernel)] ?? []).map((id) => functions[id]);
}

function listingRows(stage) {
  const { texts, traces } = shown.code;
  return functionsOf(stage, shown.kernel).flatMap(({ name, lines }) => {
    const rows = lines.map(([text, isLabel, index], at) => {
      const { places = [], inlined = "" } = traces[index] ?? {};
      const title = places.length ? [placeName(places[0]), inlined].filter(Boolean).join("\n") : "";
      const startsRun = index !== lines[at - 1]?.[2];
      return { text: texts[text], kind: isLabel ? "label" : "code", places, title, inlined: startsRun ? inlined : "" };
    });
    return [{ text: name, kind: "heading", places: [] }, ...rows];
  });
}

function showListing(pane, stage) {
  const { lack } = shown.code.stages[stage];
  pane.show(listingRows(stage), shown.hues, lack ? `Unavailable: ${lack}.` : "There is no code to show.");
}

function showIr(wanted) {
  const stages = Object.keys(IR_STAGES).filter((stage) => !shown.code.stages[stage].lack);
  const stage = stages.includes(wanted) ? wanted : (stages[0] ?? "ir-frontend");
  const open = (other) => () => {
    showIr((shown.irStage = other));
    select(shown.places, panes.asm);
  };
  panes.ir.showTabs(stages.map((other) => ({ name: IR_STAGES[other], current: other === stage, open: open(other) })));
  showListing(panes.ir, stage);
}

function showFile(file) {
  shown.file = file;
  const { name, lines = [], stops, skips } = shown.code.files[file] ?? {};
  const [binds, cannot] = [new Set(stops), new Set(skips)];
  const rows = lines.map((text, index) => {
    const kind = binds.has(index + 1) ? "stop" : cannot.has(index + 1) ? "skip" : "";
    const title = kind === "skip" ? `No breakpoint can bind at ${name}:${index + 1}` : "";
    return { text, kind, title, places: [`${file}:${index + 1}`] };
  });
  panes.source.show(rows, shown.hues, "The capture has no source for this program.");
  const open = (other) => () => {
    showFile(other);
    highlightSource();
    panes.source.reveal(Math.max(0, panes.source.rows.findIndex((row) => shown.hues.has(row.places[0]))), 6);
  };
  panes.source.showTabs(shown.code.files.map(({ name }, at) => ({ name, current: at === file, open: open(at) })));
}

/** The places that a kernel's code comes from, those of its own function first. */
function placesOf(kernel) {
  const places = new Set();
  for (const stage of Object.keys(shown.code.stages)) {
    for (const { lines } of functionsOf(stage, kernel)) {
      for (const [, , trace] of lines) shown.code.traces[trace]?.places.toReversed().forEach((place) => places.add(place));
    }
  }
  return places;
}

function showKernel(build, kernel) {
  if (build !== shown.build) shown.code = loadCode(build);
  Object.assign(shown, { build, kernel, places: [] });
  showOverview(build, kernel);

  const places = [...placesOf(kernel)].map(parsePlace);
  const sorted = places.toSorted((a, b) => a[0] - b[0] || a[1] - b[1]);
  shown.hues = new Map(sorted.map((place, rank) => [place.join(":"), HUES[rank % HUES.length]]));
  const [file, line] = places[0] ?? [0, 1];
  showFile(file);
  panes.source.reveal(line - 1, 20);
  showIr(shown.irStage);
  showListing(panes.asm, "asm");
  panes.asm.tabs.textContent = build.regenerated ? "derived: the real code may differ" : build.device;
}

function highlightSource() {
  panes.source.highlight(shown.places[0], (row) => shown.places.includes(row.places[0]));
}

/** Highlights a line in every pane, and scrolls to it in all but the pane where it was chosen. */
function select(places, from) {
  const [place] = places;
  shown.places = places;
  if (place && parsePlace(place)[0] !== shown.file) showFile(parsePlace(place)[0]);
  highlightSource();
  panes.ir.highlight(place);
  panes.asm.highlight(place);
  for (const pane of Object.values(panes)) if (pane !== from) pane.revealMatch();
  byId("status").replaceChildren(...(place ? describe(place) : ["Choose a line in any pane to see it in the others."]));
}

function describe(place) {
  const link = (kernel, text) => element("a", { href: linkTo(shown.build, kernel, placeName(place)) }, text);
  const name = link(shown.kernel, placeName(place));
  const [file, line] = parsePlace(place);
  const skipped = shown.code.files[file].skips.includes(line) ? " No breakpoint can bind here." : "";
  if (shown.hues.has(place)) {
    const made = (pane) => pane.matches.filter((index) => pane.rows[index].kind === "code").length;
    const sides = [[panes.ir, "IR instruction"], [panes.asm, "machine instruction"]].filter(([pane]) => pane.rows.length);
    return [name, ` became ${sides.map(([pane, noun]) => count(made(pane), noun)).join(" and ")}.${skipped}`];
  }
  const others = shown.build.kernels.filter((kernel) => placesOf(kernel).has(place));
  if (!others.length) return [name, ` became no code.${skipped}`];
  return [name, " is not part of this kernel, but of", ...others.flatMap((kernel) => [" ", link(kernel, kernel.name)])];
}

function onChoose(pane, row) {
  select(row.places, pane);
  history.replaceState(null, "", linkTo(shown.build, shown.kernel, row.places[0] && placeName(row.places[0])));
}

function followLink() {
  const { build, kernel, line } = linked();
  if (build !== shown.build || kernel !== shown.kernel) showKernel(build, kernel);
  const [, name, number] = line?.match(/^(.*):([1-9]\d*)$/s) ?? [];
  const file = shown.code.files.findIndex((file) => file.name === name && Number(number) <= file.lines.length);
  select(file < 0 ? [] : [`${file}:${number}`]);
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = (direction) => () => [panes.ir, panes.asm].forEach((pane) => pane.stepMatch(direction));
  const action = {
    "/": () => byId("search").focus(),
    1: () => panes.source.list.focus(),
    2: () => panes.ir.list.focus(),
    3: () => panes.asm.list.focus(),
    n: step(1),
    p: step(-1),
    Escape: () => onChoose(null, { places: [] }),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("hashchange", followLink);
followLink();
