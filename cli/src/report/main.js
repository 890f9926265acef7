// Fills the three panes for a kernel, keeps them on the same source line, and keeps the page's address on what is shown.

/** Neighbouring lines get hues that lie far apart. None is the blue of the chosen line. */
const HUES = [150, 25, 100, 320, 190, 65];
const IR_STAGES = { ir: "linked", "ir-frontend": "front end" };

const panes = {
  source: new Pane("source", "c", onChoose),
  ir: new Pane("ir", "ir", onChoose),
  asm: new Pane("asm", "asm", onChoose),
};

/** What the middle pane can show. */
const VIEWS = {
  preprocessed: { title: "Preprocessed", show: () => showText("preprocessed", "c") },
  ir: { title: "LLVM IR", show: showIr },
  registers: { title: "Registers", show: showRegisters },
  cfg: { title: "Control flow", show: showFlow },
  passes: { title: "Passes", show: showPasses },
  object: { title: "Object", show: () => showText("object", "asm"), hasNoTab: true },
};

const unavailable = (stage, otherwise) => {
  const { lack } = shown.code.stages[stage];
  return lack ? `Unavailable: ${lack}.` : otherwise;
};

/** The stage of IR that is chosen, if the build has it, and those that it has. */
function irStages() {
  const stages = Object.keys(IR_STAGES).filter((stage) => !shown.code.stages[stage].lack);
  return [stages.includes(shown.irStage) ? shown.irStage : (stages[0] ?? "ir-frontend"), stages];
}

function showIr() {
  const [stage, stages] = irStages();
  const open = (irStage) => () => {
    Object.assign(shown, { irStage });
    showIr();
    select(shown.places, panes.asm);
  };
  panes.ir.showTabs(stages.map((other) => ({ name: IR_STAGES[other], current: other === stage, open: open(other) })));
  panes.ir.show(listingRows(stage), shown.hues, unavailable(stage, "There is no code to show."), "ir");
}

const textsOfBuild = () => (shown.code.wholeTexts ??= data(`texts-${builds.indexOf(shown.build)}`));

function showText(stage, language) {
  const { lines = [], lack } = textsOfBuild()[stage] ?? { lack: `ocldbg show ${stage} prints it` };
  const rows = lines.map(([text, place]) => ({ text, kind: "", places: place ? [place] : [] }));
  panes.ir.showTabs([]);
  panes.ir.show(rows, shown.hues, lack ? `Unavailable: ${lack}.` : "There is no text to show.", language);
}

/** Shows a stage of the pipeline, in the pane that has it. */
function showStage(stage) {
  const isIr = Object.hasOwn(IR_STAGES, stage);
  const pane = stage === "source" ? panes.source : isIr || textsOfBuild()[stage] ? panes.ir : panes.asm;
  if (pane === panes.ir) {
    shown.irStage = isIr ? stage : shown.irStage;
    showView(isIr ? "ir" : stage, shown.pass);
    onChoose(null, { places: shown.places }, false);
  } else if (pane === panes.asm && stage !== "asm" && shown.code.stages.asm.remark !== "disassembled") {
    byId("status").replaceChildren(`This is the assembly. For addresses and encodings, run: ocldbg show ${stage}`);
  }
  pane.list.focus();
}

function showRegisters() {
  panes.ir.showTabs([]);
  panes.ir.show(registerRows(), shown.hues, unavailable("asm", "Live registers are worked out only for AMD GPUs."), "c");
}

function showFlow() {
  const { rows, edges } = flowRows();
  panes.ir.showTabs([]);
  panes.ir.show(rows, shown.hues, unavailable("asm", "There is no code to show."), "c");
  if (rows.length) panes.ir.showMargin(drawEdges(edges, rows.length));
}

function showPasses() {
  const steps = passesOfKernel();
  const tab = ({ name, of, removed, added }, at) => ({
    name: `${at + 1} ${name} · ${of}${removed + added ? ` · -${removed} +${added}` : ""}`,
    current: at + 1 === shown.pass,
    open: () => go({ pass: at + 1 }),
  });
  panes.ir.showTabs(steps.map(tab), "Pass");
  const step = steps[shown.pass - 1];
  const lack = steps.length ? `This kernel has no pass ${shown.pass}.` : `Unavailable: ${shown.build.noPasses ?? "prepare --passes did not name this kernel"}.`;
  panes.ir.show(step ? passRows(step) : [], shown.hues, lack, "ir");
}

function showView(view, pass) {
  Object.assign(shown, { view, pass });
  for (const link of byId("views").children) link.ariaCurrent = link.dataset.view === view ? "true" : null;
  byId("ir").querySelector("h2").textContent = panes.ir.list.ariaLabel = VIEWS[view].title;
  VIEWS[view].show();
}

function showFile(file) {
  shown.file = file;
  const { name, lines, stops, skips } = shown.code.files[file] ?? {};
  const [binds, cannot, pressure] = [new Set(stops), new Set(skips), pressureByPlace(panes.asm.rows)];
  const rows = (lines ?? []).map((text, index) => {
    const [place, kind] = [`${file}:${index + 1}`, binds.has(index + 1) ? "stop" : cannot.has(index + 1) ? "skip" : ""];
    const title = kind === "skip" ? `No breakpoint can bind at ${name}:${index + 1}` : "";
    return { text, kind, title, places: [place], live: pressure.get(place) };
  });
  panes.source.show(rows, shown.hues, name ? `The text of ${name} is not at hand.` : "The capture has no source for this program.");
  const open = (other) => () => {
    showFile(other);
    highlightSource();
    panes.source.reveal(Math.max(0, panes.source.rows.findIndex((row) => shown.hues.has(row.places[0]))), 6);
  };
  panes.source.showTabs(shown.code.files.map(({ name }, at) => ({ name, current: at === file, open: open(at) })), "File");
}

/** The places that a kernel's code comes from, those of its own function first. */
function placesOf(kernel) {
  const places = new Set();
  for (const stage of Object.keys(shown.code.stages)) {
    for (const { lines } of functionsOf(stage, kernel)) {
      for (const [, , trace] of lines) placesAt(trace).toReversed().forEach((place) => places.add(place));
    }
  }
  return places;
}

function showKernel(build, kernel) {
  if (build !== shown.build) shown.code = data(`code-${builds.indexOf(build)}`);
  Object.assign(shown, { build, kernel, places: [] });
  const places = [...placesOf(kernel)].map(parsePlace);
  const sorted = places.toSorted((a, b) => a[0] - b[0] || a[1] - b[1]);
  shown.hues = new Map(sorted.map((place, rank) => [place.join(":"), HUES[rank % HUES.length]]));
  panes.asm.show(listingRows("asm"), shown.hues, unavailable("asm", "There is no code to show."));
  panes.asm.tabs.textContent = shown.code.stages.asm.remark ?? build.device;
  byId("pressure").hidden = !panes.asm.rows.some((row) => row.live);
  const [file, line] = places[0] ?? [0, 1];
  showFile(file);
  panes.source.reveal(line - 1, 20);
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
  for (const link of byId("views").children) link.href = address({ view: link.dataset.view, pass: fateOf(place).pass ?? shown.pass });
}

/** The link to what is shown, with some of it changed. */
const address = (changes) => linkTo({ ...shown, line: shown.places[0] && placeName(shown.places[0]), ...changes });

function go(changes) {
  location.hash = address(changes);
}

/** A walk through the lines with the keys is one step of the browser's history. */
let isWalking = false;

function onChoose(pane, row, byKey) {
  const { pass } = fateOf(row.places[0]);
  if (pass && shown.view === "passes" && pane !== panes.ir) showView("passes", pass);
  select(row.places, pane);
  if (row.instruction && pane !== panes.asm) panes.asm.revealInstruction(row.instruction);
  keepClearOfStatus(pane?.nodes[pane.cursor]);
  byId("notice").hidden = true;
  if (address() !== location.hash) history[byKey && isWalking ? "replaceState" : "pushState"](null, "", address());
  isWalking = byKey;
}

/** The place that a link calls "blur.cl:14", if there is one. */
function findLine(line) {
  const [, name, number] = line.match(/^(.*):([1-9]\d*)$/s) ?? [];
  const file = shown.code.files.findIndex((file) => file.name === name && Number(number) <= (file.lines?.length ?? Infinity));
  return file < 0 ? null : `${file}:${number}`;
}

function followLink() {
  const { build, kernel, line, view, pass, missing } = linked();
  const lacking = missing ? [missing] : [];
  isWalking = false;
  byId("kernel").hidden = !(byId("table").hidden = build && view !== "kernels");
  if (byId("kernel").hidden) {
    showTable();
  } else {
    const isOther = build !== shown.build || kernel !== shown.kernel;
    if (isOther) showKernel(build, kernel);
    showOverview(build, kernel);
    if (!Object.hasOwn(VIEWS, view)) lacking.push(`view ${view}`);
    if (isOther || view !== shown.view || pass !== shown.pass) showView(Object.hasOwn(VIEWS, view) ? view : "ir", pass);
    const place = line && findLine(line);
    if (line && !place) lacking.push(`line ${line}`);
    select(place ? [place] : []);
    if (place) keepClearOfStatus(panes.source.nodes[panes.source.cursor]);
  }
  byId("notice").hidden = !lacking.length;
  byId("notice").textContent = `This report has no ${lacking.join(" and no ")}.`;
}

onKeys((event) => {
  const step = (direction) => () => [panes.ir, panes.asm].forEach((pane) => pane.stepMatch(direction));
  const inPanes = {
    1: () => panes.source.list.focus(),
    2: () => panes.ir.list.focus(),
    3: () => panes.asm.list.focus(),
    f: () => (panes[event.target.closest("section")?.id] ?? panes.source).finder.select(),
    n: step(1),
    p: step(-1),
    Escape: () => onChoose(null, { places: [] }, false),
  };
  return { "/": () => byId("search").select(), ...(byId("kernel").hidden ? {} : inPanes) }[event.key];
});

const withTabs = Object.entries(VIEWS).filter(([, { hasNoTab }]) => !hasNoTab);
byId("views").append(...withTabs.map(([view, { title }]) => element("a", { "data-view": view }, title)));
addEventListener("hashchange", followLink);
followLink();
