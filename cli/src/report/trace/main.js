// The page of a trace: its messages, its controls, the view on show, and an address that follows the user's place.

/* global Side, button, byId, data, element, onKeys, stepOut, stepOver, themeSwitch */

const trace = data("trace");
byId("title").textContent = trace.title;
document.querySelector("header").append(themeSwitch());
document.title = `${trace.title}: ocldbg trace`;
byId("summary").textContent = trace.summary;

const isFault = (event) => event.kind === "fault";
const differs = (side) => Number.isInteger(side.wrong);

/** The place of the view on show, its sides, and the one that the keys move. */
const shown = { view: -1, sides: [], leader: null };
/** A walk with the keys or the slider is one step of the browser's history. */
let isWalking = false;
/** The address that such a walk has come to, and that is yet to be written. A browser limits how often that may be done. */
let unwritten = null;

function sidesOf(view) {
  if (view.made) return view.made;
  view.made = view.sides.map((side) => new Side(side, trace, moved));
  if (view.isFinding) view.made.forEach((side, index) => (side.partner = view.made[1 - index]));
  return view.made;
}

/** A finding's sides open at their faults. Others open at the divergence, or else at the first fault of either. */
function opening(view) {
  const sides = sidesOf(view);
  if (view.isFinding) return { side: 0, steps: sides.map((side) => side.events.length - 1) };
  const marks = [sides.map((side) => side.wrong ?? -1), sides.map((side) => side.events.findIndex(isFault))];
  const steps = marks.find((steps) => steps.some((step) => step >= 0)) ?? [0];
  const side = steps.findIndex((step) => step >= 0);
  return { side, steps: Object.assign([], { [side]: steps[side] }) };
}

/** Makes a side the one that the keys move. Another run of the same work-item keeps its distance from the divergence. */
function lead(side) {
  shown.leader = side;
  const bothDiffer = shown.sides.every(differs);
  for (const other of shown.sides) other.node.classList.toggle("leading", other === side);
  for (const other of shown.sides) {
    if (other === side || other.partner) other.reveal();
    else other.show(side.step + (bothDiffer ? other.wrong - side.wrong : side.before - other.before));
  }
}

function show(index, { side, steps }) {
  if (index !== shown.view) {
    Object.assign(shown, { view: index, sides: sidesOf(trace.views[index]) });
    byId("sides").replaceChildren(...shown.sides.map((one) => one.node));
    [...byId("views").children].forEach((tab, at) => (tab.ariaPressed = at === index));
    const commands = COMMANDS.filter(({ isUseful }) => isUseful?.() ?? true);
    byId("controls").replaceChildren(...commands.map(({ key, name, label, act }) =>
      button({ "data-key": key, class: name ? "" : "keys-only" }, act, label, element("kbd", {}, name ?? key))));
  }
  steps.forEach((step, at) => shown.sides[at]?.show(step));
  lead(shown.sides[side] ?? shown.sides[0]);
}

/** Steps count from 1, and from the work-item's start. */
function address() {
  const steps = shown.sides.map((side) => side.before + side.step + 1);
  return `#view=${shown.view}&side=${shown.sides.indexOf(shown.leader)}&step=${steps.join(",")}`;
}

function writeAddress() {
  if (unwritten) history.replaceState(null, "", unwritten);
  unwritten = null;
}

function remember(isChoice) {
  if (isWalking && !isChoice) {
    if (!unwritten) setTimeout(writeAddress, 100);
    unwritten = address();
    return;
  }
  writeAddress();
  if (address() === location.hash) return;
  history.pushState(null, "", address());
  isWalking = !isChoice;
}

function moved(side, isChoice) {
  lead(side);
  remember(isChoice);
}

function openView(index, place = opening(trace.views[index])) {
  show(index, place);
  remember(true);
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const hasDivergence = trace.views[0].sides.some(differs);
  const first = hasDivergence || trace.views.length === 1 ? 0 : 1;
  const index = Object.hasOwn(trace.views, Number(wanted.get("view") ?? first)) ? Number(wanted.get("view") ?? first) : first;
  const steps = wanted.get("step")?.split(",");
  const sides = sidesOf(trace.views[index]);
  const linked = steps && sides.map((side, at) => (parseInt(steps[at] ?? steps[0]) || 1) - 1 - side.before);
  show(index, linked ? { side: Number(wanted.get("side")), steps: linked } : opening(trace.views[index]));
  [isWalking, unwritten] = [false, null];
}

const move = (target) => () => shown.leader.events.length && shown.leader.jump(target(shown.leader.events, shown.leader.step));
const has = (test) => () => shown.sides.some((side) => side.events.some(test));
const otherSide = () => shown.sides.find((side) => side !== shown.leader);
const focusIn = (list) => () => (list(shown.leader).firstChild ?? shown.leader.listing.node).focus();

/** Goes to the next fault of the side that leads, then to those of the other, and then round again. */
function nextFault() {
  const { leader } = shown;
  const places = [[leader, leader.step], [otherSide() ?? leader, -1], [leader, -1]];
  const found = places.map(([side, from]) => [side, side.events.findIndex((event, at) => at > from && isFault(event))]);
  const [side, step] = found.find(([, step]) => step >= 0);
  side.jump(step);
}

function toDivergence() {
  const side = [shown.leader, ...shown.sides].find(differs);
  side.jump(side.wrong);
}

/** A command without a `name` for its key has no use on a touch screen. */
const COMMANDS = [
  { key: "Home", name: "Home", label: "Start", act: move(() => 0) },
  { key: "p", name: "p", label: "Back over", act: move((events, step) => stepOver(events, step, -1)) },
  { key: "ArrowLeft", name: "←", label: "Back", act: move((_, step) => step - 1) },
  { key: "ArrowRight", name: "→", label: "Step", act: move((_, step) => step + 1) },
  { key: "n", name: "n", label: "Over", act: move((events, step) => stepOver(events, step, 1)) },
  { key: "o", name: "o", label: "Out", act: move(stepOut) },
  { key: "End", name: "End", label: "End", act: move((events) => events.length - 1) },
  {
    key: "b", name: "b", label: "Last barrier",
    act: move((events, step) => events.findLastIndex((event, at) => at < step && event.kind === "barrier")),
    isUseful: () => trace.views[shown.view].isFinding || has((event) => event.kind === "barrier")(),
  },
  { key: "f", name: "f", label: "Fault", act: nextFault, isUseful: has(isFault) },
  {
    key: "d", name: "d", label: "Divergence", act: toDivergence, isUseful: () => shown.sides.some(differs),
  },
  { key: "s", name: "s", label: "Other side", act: () => moved(otherSide(), false), isUseful: () => shown.sides.length > 1 },
  {
    key: "w", label: "Writer",
    act: () => {
      const { events, step } = shown.leader;
      const load = events.findLastIndex((event, at) => at <= step && event.kind === "load" && event.run === events[step].run);
      if (load >= 0) shown.leader.chooseValue(load);
    },
  },
  { key: "l", label: "Lines", act: () => shown.leader.listing.node.focus() },
  { key: "v", label: "Variables", act: focusIn((side) => side.state.variables) },
  { key: "m", label: "Memory", act: focusIn((side) => side.state.memory) },
];

function message({ text, view, side, event }) {
  if (view === undefined) return element("li", { class: "error" }, text);
  const place = () => ({ side, steps: Object.assign([], { [side]: event - sidesOf(trace.views[view])[side].before }) });
  return element("li", { class: "error" }, button({}, () => openView(view, Number.isInteger(event) ? place() : undefined), text));
}

byId("messages").append(...trace.messages.map(message), ...trace.notes.map((text) => element("li", { class: "warning" }, text)));
if (trace.views.length > 1) byId("views").append(...trace.views.map(({ title }, index) => button({}, () => openView(index), title)));

onKeys(({ target, key }) => {
  if (byId("summary").matches(":popover-open")) return null;
  if (target.matches("button") && key === "Enter") return () => target.click();
  if (target.closest(".state") && ["ArrowDown", "ArrowUp"].includes(key)) {
    return () => target[key === "ArrowDown" ? "nextSibling" : "previousSibling"]?.focus();
  }
  const { listing } = shown.sides.find((side) => side.listing.node === target) ?? shown.leader;
  const command = COMMANDS.find((command) => command.key === key && byId("controls").querySelector(`[data-key=${key}]`));
  const inListing = listing.actionOf(key);
  if (command || !inListing) return command?.act;
  return () => {
    listing.node.focus();
    inListing();
  };
});

addEventListener("hashchange", followAddress);
addEventListener("resize", () => shown.sides.forEach((side) => side.reveal()));
followAddress();
