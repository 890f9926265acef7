// The page of a trace: its messages, its controls, and one side or two.

const trace = JSON.parse(byId("trace").textContent);
byId("trace-title").textContent = trace.title;
document.title = `${trace.title}: ocldbg trace`;

const message = (tone) => (text) => element("li", { class: tone }, text);
byId("messages").append(
  ...(trace.divergence ? [message("error")(trace.divergence.text)] : []),
  ...trace.findings.map(message("error")),
  ...trace.gaps.map((text) => message("warning")(`not checked: ${text}`)));

const wrongSteps = trace.divergence?.events ?? [];
const sides = trace.sides.map((side, index) => new Side(side, wrongSteps[index], lead));
byId("sides").append(...sides.map((side) => side.node));
let leader = sides[0];

/** Makes a side the one that the keys move. The other keeps the same distance from the divergence. */
function lead(side) {
  leader = side;
  const anchor = (one) => one.wrongStep ?? 0;
  for (const other of sides) {
    other.node.classList.toggle("leading", other === side);
    if (other !== side) other.show(side.step - anchor(side) + anchor(other));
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

for (const [key, name, label, act] of COMMANDS) {
  const button = element("button", { type: "button", "data-key": key }, label, element("kbd", {}, name));
  button.addEventListener("click", act);
  byId("controls").append(button);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { target, key } = event;
  const inList = target.closest?.(".state") && {
    ArrowDown: () => target.nextSibling?.focus(),
    ArrowUp: () => target.previousSibling?.focus(),
    Enter: () => target.click(),
  }[key];
  const act = inList || COMMANDS.find((command) => command[0] === key)?.[3];
  if (!act) return;
  event.preventDefault();
  act();
});

const firstFault = sides[0].events.findIndex(isFault);
sides[0].jump(wrongSteps[0] ?? Math.max(firstFault, 0));
