// The page of a trace: its messages, its controls, and one side or two.

const trace = data("trace");
byId("title").textContent = trace.title;
byId("title").after(themeSwitch());
document.title = `${trace.title}: ocldbg trace`;

const message = (tone) => (text) => element("li", { class: tone }, text);
byId("messages").append(
  ...(trace.divergence ? [message("error")(trace.divergence.text)] : []),
  ...trace.findings.map(message("error")),
  ...trace.gaps.map((text) => message("warning")(`not checked: ${text}`)));

const wrongSteps = trace.divergence?.events ?? [];
const sides = trace.sides.map((side, index) => new Side(side, trace.hasChosenLines, wrongSteps[index], lead));
byId("sides").append(...sides.map((side) => side.node));
let leader = sides[0];

/** Makes a side the one that the keys move. The other keeps the same distance from the divergence. */
function lead(side) {
  leader = side;
  const anchor = (one) => one.wrongStep ?? 0;
  for (const other of sides) other.node.classList.toggle("leading", other === side);
  for (const other of sides) {
    if (other === side) side.reveal();
    else other.show(side.step - anchor(side) + anchor(other));
  }
}

const move = (target) => () => leader.events.length && leader.jump(target(leader.events, leader.step));
const isFault = (event) => event.kind === "fault";
const nextFault = (events, step) => {
  const later = events.findIndex((event, at) => at > step && isFault(event));
  return later < 0 ? events.findIndex(isFault) : later;
};

/** Each with its key, the key's name on the page, its label, and whether this trace has a use for it. */
const COMMANDS = [
  ["Home", "Home", "Start", move(() => 0)],
  ["p", "p", "Back over", move((events, step) => stepOver(events, step, -1))],
  ["ArrowLeft", "←", "Back", move((_, step) => step - 1)],
  ["ArrowRight", "→", "Step", move((_, step) => step + 1)],
  ["n", "n", "Over", move((events, step) => stepOver(events, step, 1))],
  ["o", "o", "Out", move(stepOut)],
  ["End", "End", "End", move((events) => events.length - 1)],
  ["v", "v", "Variables", () => leader.variables.firstChild?.focus()],
  ["f", "f", "Fault", move(nextFault), sides[0].events.some(isFault)],
  ["d", "d", "Divergence", move((_, step) => leader.wrongStep ?? step), Number.isInteger(wrongSteps[0])],
  ["s", "s", "Other side", () => lead(sides[1 - sides.indexOf(leader)]), sides.length > 1],
].filter(([, , , , isUseful = true]) => isUseful);

byId("controls").append(...COMMANDS.map(([key, name, label, act]) => button({ "data-key": key }, act, label, element("kbd", {}, name))));

onKeys(({ target, key }) => {
  const inList = target.closest(".state") && {
    ArrowDown: () => target.nextSibling?.focus(),
    ArrowUp: () => target.previousSibling?.focus(),
    Enter: () => target.click(),
  }[key];
  return inList || COMMANDS.find((command) => command[0] === key)?.[3];
});

const firstFault = sides[0].events.findIndex(isFault);
sides[0].jump(wrongSteps[0] ?? Math.max(firstFault, 0));
