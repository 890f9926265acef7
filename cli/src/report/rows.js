// The rows of each view of a kernel: its listings, its registers, its control flow and its passes.

/** What is on the page. `places` are those of the chosen row. */
const shown = { build: null, kernel: null, code: null, hues: new Map(), file: -1, irStage: "ir", view: "ir", pass: 1, places: [] };

const parsePlace = (place) => place.split(":").map(Number);

function placeName(place) {
  const [file, line] = parsePlace(place);
  return `${shown.code.files[file].name}:${line}`;
}

function sourceOf(place) {
  const [file, line] = parsePlace(place);
  return shown.code.files[file].lines?.[line - 1]?.trim() || placeName(place);
}

/** `roots`, and all that `next` leads to from them, nearest first. */
function closure(roots, next) {
  const all = new Set(roots);
  for (const one of all) next(one).forEach((other) => all.add(other));
  return [...all];
}

/** The user's functions that a kernel uses. A build that has no kernels has one list, of all that it left. */
function functionsOf(stage, kernel) {
  const { kernels, functions } = shown.code.stages[stage];
  const used = closure(kernels[Math.max(0, shown.build.kernels.indexOf(kernel))] ?? [], (id) => functions[id].calls);
  return used.map((id) => functions[id]).filter(({ lines }) => lines.length);
}

const heading = (text) => ({ text, kind: "heading", places: [] });
const remark = (text) => ({ text, kind: "remark", places: [] });
const placesAt = (trace) => shown.code.traces[trace]?.places ?? [];

function listingRows(stage) {
  const { texts, traces } = shown.code;
  const functions = functionsOf(stage, shown.kernel);
  const peak = functions.reduce((most, { registers }) => Math.max(most, registers?.peaks[0]?.live ?? 0), 1);
  return functions.flatMap(({ name, lines, registers }) => {
    const spilling = new Set(registers?.spilling);
    let instruction = -1;
    const rows = lines.map(([text, isLabel, index], at) => {
      const { places = [], inlined = "" } = traces[index] ?? {};
      const row = { text: texts[text], kind: isLabel ? "label" : "code", places };
      row.inlined = index === lines[at - 1]?.[2] ? "" : inlined;
      if (registers && !isLabel) {
        instruction += 1;
        const [vector, scalar] = [registers.vector[instruction], registers.scalar[instruction]];
        row.instruction = `${name} ${instruction}`;
        row.live = { vector, scalar, share: vector / peak, spills: spilling.has(instruction) };
      }
      row.title = places.length ? [placeName(places[0]), inlined].filter(Boolean).join("\n") : "";
      return row;
    });
    return [heading(name), ...rows];
  });
}

/** For each source line, the most that is live at any of its instructions, or of those inlined there. */
function pressureByPlace(rows) {
  const most = new Map();
  for (const { places, live } of rows.filter((row) => row.live)) {
    for (const place of places) {
      const known = most.get(place) ?? live;
      const [vector, scalar, share] = ["vector", "scalar", "share"].map((key) => Math.max(known[key], live[key]));
      most.set(place, { vector, scalar, share, spills: known.spills || live.spills });
    }
  }
  return most;
}

/** The figure of a kernel that says how many registers of each class it is given. */
const ALLOCATED = { vector: "VGPRs", accumulation: "AGPRs", scalar: "SGPRs" };

/** The function with the highest peak comes first. */
function registerRows() {
  const at = (before, place, otherwise = "(no line)") => {
    const text = `${before}  ${place ? `${placeName(place)}  ${sourceOf(place)}` : otherwise}`;
    return { text, kind: "code", places: place ? [place] : [] };
  };
  const highest = ({ registers }) => registers.peaks[0]?.live ?? 0;
  const functions = functionsOf("asm", shown.kernel).filter(({ registers }) => registers);
  return functions.toSorted((a, b) => highest(b) - highest(a)).flatMap(({ name, registers, scratch = [] }) => {
    const peaks = registers.peaks.flatMap(({ name: kind, live, place, instruction, definitions }) => {
      const allocated = shown.kernel?.figures.find(({ title }) => title === ALLOCATED[kind]);
      return [
        remark(`The peak of ${count(live, `${kind} register`)}${allocated ? `, of ${allocated.value} allocated,` : ""} is at`),
        { ...at("   ", place), kind: "code peak", instruction: `${name} ${instruction}` },
        remark("and they were defined at"),
        ...definitions.map(([live, place, onEntry]) => at(`${live}`.padStart(3), place, onEntry ? "(on entry)" : undefined)),
        remark(""),
      ];
    });
    const inScratch = scratch.flatMap(({ name, declared, causes }) => [
      remark(`In scratch: ${name}`),
      ...(declared ? [at("declared at", declared)] : []),
      ...causes.map(([place, cause]) => at(`${cause}, at`, place)),
      remark(""),
    ]);
    const spills = registers.spills.map(([stores, loads, place]) => at(`${stores}`.padStart(3) + ` / ${loads}`.padEnd(6), place));
    const unknown = registers.unknown.map((mnemonic) => remark(`Not known, so the counts may be wrong: ${mnemonic}`));
    return [heading(name), ...unknown, ...peaks, ...inScratch, ...(spills.length ? [remark("Spills / reloads"), ...spills] : [])];
  });
}

/** The rows of the blocks, and the edges between them as {from, to, kind}, by the indexes of rows. */
function flowRows() {
  const [rows, edges] = [[], []];
  for (const { name, lines, blocks = [] } of functionsOf("asm", shown.kernel)) {
    if (blocks.length) rows.push(heading(name), remark(""));
    const headers = new Set(blocks.flatMap(([, , out]) => out.filter(([, kind]) => kind === 2).map(([to]) => to)));
    let done = 0;
    const spans = blocks.map(([size, depth, out, loopPlace], number) => {
      const code = lines.slice(done, (done += size)).filter(([, isLabel]) => !isLabel);
      const loop = headers.has(number) ? ` · loop, depth ${depth}` : "";
      const text = `B${number} · ${count(code.length, "instruction")}${loop}${out.length ? "" : " · exit"}`;
      const places = new Map(code.map(([, , trace]) => [placesAt(trace)[0], placesAt(trace)]).filter(([place]) => place));
      const sorted = [...places].toSorted(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
      const first = rows.length;
      rows.push({ text, kind: `heading block${depth ? " looped" : ""}`, places: loopPlace ? [loopPlace] : [] });
      for (const [place, places] of sorted) rows.push({ text: sourceOf(place), kind: "code block", places, title: placeName(place) });
      rows.at(-1).kind += " last";
      return { first, last: rows.push(remark("")) - 2 };
    });
    blocks.forEach(([, , out], number) => {
      for (const [to, kind] of out) edges.push({ from: spans[number].last, to: spans[to].first, kind: ["next", "branch", "back"][kind] });
    });
  }
  return { rows, edges };
}

const LANE = 7;
const MAX_LANES = 12;

/** Draws edges in a margin at the left of the rows, each in the first lane that is free. Gives it and its width. */
function drawEdges(edges, height) {
  const make = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return node;
  };
  const span = ({ from, to }) => [Math.min(from, to), Math.max(from, to)];
  const lanes = [];
  for (const edge of edges.filter(({ kind }) => kind !== "next").toSorted((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))) {
    const [top, bottom] = span(edge);
    const free = lanes.findIndex((lane) => lane.every(([above, below]) => below < top || above > bottom));
    edge.lane = free < 0 ? Math.min(lanes.length, MAX_LANES - 1) : free;
    (lanes[edge.lane] ??= []).push([top, bottom]);
  }
  const width = 16 + LANE * lanes.length;
  const drawing = make("svg", { width: width + 40, height: height * ROW, "aria-hidden": "true" });
  for (const { from, to, kind, lane } of edges) {
    const [start, end] = [(from + 0.7) * ROW, (to + 0.35) * ROW];
    const d =
      kind === "next"
        ? `M${width + 28} ${(from + 1) * ROW}V${to * ROW}m-3 -5l3 5l3 -5`
        : `M${width} ${start}H${width - 12 - LANE * lane}V${end}H${width}m-5 -3l5 3l-5 3`;
    drawing.append(make("path", { d, class: kind }));
  }
  return { drawing, width };
}

const passesOfBuild = () =>
  (shown.code.passes ??= data(`passes-${builds.indexOf(shown.build)}`) ?? { functions: [], kernels: [], fates: [] });

/** The number of the pass that removed a line from the kernel, if one did, and the words for that. */
function fateOf(place) {
  if (!place) return {};
  const { fates, never } = passesOfBuild();
  const ofKernel = fates[shown.build.kernels.indexOf(shown.kernel)] ?? {};
  const [pass, words] = ofKernel[place] ?? (Object.keys(ofKernel).length ? [null, never] : []);
  return { pass, words };
}

/** The passes that changed the kernel or what it calls, numbered as `ocldbg show passes` has them. */
function passesOfKernel() {
  const functions = new Map(passesOfBuild().functions);
  const roots = shown.code.passes.kernels[shown.build.kernels.indexOf(shown.kernel)] ?? functions.keys();
  const names = closure(roots, (name) => functions.get(name).calls.filter((callee) => functions.has(callee))).toSorted();
  return names.flatMap((name) => functions.get(name).steps.map((step) => ({ ...step, of: name }))).toSorted((a, b) => a.order - b.order);
}

function passRows(step) {
  const kinds = { "-": "code removed", "+": "code added", "@": "remark" };
  const rows = step.lines.map(([text, place]) => ({ text, kind: kinds[text[0]] ?? "code", places: place ? [place] : [] }));
  const more = step.more ? [remark(`${count(step.more, "more line")}: ocldbg show passes --pass ${shown.pass}`)] : [];
  return [heading(`${step.name} on ${step.of}`), ...(step.remark ? [remark(step.remark)] : []), ...rows, ...more];
}
