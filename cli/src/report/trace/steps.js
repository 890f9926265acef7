// What is true at one step of a trace. A step is the moment just after an event.

const unpack = ([file, line, kind, name, value, text, depth, position, scope, isPointer]) =>
  ({ file, line, kind, name, value, text, depth, position, scope, isPointer });

/** The most elements of memory that are listed. */
const MAX_STORES = 50;

/** The first step after `from`, in a direction, that passes a test. With none, the last step in that direction. */
function seek(events, from, direction, test) {
  let step = from + direction;
  while (events[step + direction] && !test(events[step])) step += direction;
  return events[step] ? step : from;
}

/** The next step on another line, in this function or in its caller. */
function stepOver(events, from, direction) {
  const { depth, file, line } = events[from];
  const isNextTurn = (event) => event.kind === "branch" && event.scope !== null;
  const isElsewhere = (event) => event.line !== line || event.file !== file || isNextTurn(event);
  return seek(events, from, direction, (event) => event.depth < depth || (event.depth === depth && isElsewhere(event)));
}

const stepOut = (events, from) => seek(events, from, 1, (event) => event.depth < events[from].depth);

/** The steps of the calls that are under way, innermost first. */
function callStack(events, step) {
  const calls = [];
  for (let at = step - 1, depth = events[step].depth; at >= 0 && depth > 0; at--) {
    if (events[at].depth >= depth) continue;
    depth = events[at].depth;
    calls.push(at);
  }
  return calls;
}

const rootOf = (name) => /^\w*/.exec(name)[0];
const isPartOf = (part, whole) => part.startsWith(whole) && /^[.[ ]/.test(part.slice(whole.length));

/**
 * The last write to each variable that is in scope, and to the latest elements of memory. A value is stale if part of
 * it has been written since.
 */
function lastWrites(events, step) {
  const { depth, position } = events[step];
  const start = (callStack(events, step)[0] ?? -1) + 1;
  const isOwn = (at) => at >= start && events[at].depth === depth && events[at].scope !== null;
  const isWrite = (event) => ["parameter", "assign", "store"].includes(event.kind) && event.value !== null;
  const isInScope = ({ scope }) => scope[0] <= position && position <= scope[1];
  const visible = new Set();
  for (let at = start; at <= step; at++) {
    if (isOwn(at) && isWrite(events[at]) && isInScope(events[at])) visible.add(rootOf(events[at].name));
  }
  // The elements that a pointer leads to have its name, and are no part of it.
  const pointers = new Set(events.slice(start, step + 1).filter((event) => event.isPointer).map((event) => event.name));

  const [variables, memory, seen] = [[], [], new Set()];
  for (let at = step; at >= 0; at--) {
    const event = events[at];
    if (!isWrite(event) || (event.scope !== null && !(isOwn(at) && isInScope(event)))) continue;
    const root = rootOf(event.name);
    const isVariable = event.scope !== null || (at >= start && visible.has(root) && !pointers.has(root));
    const list = isVariable ? variables : memory;
    const key = `${isVariable} ${event.name}`;
    if (seen.has(key) || (!isVariable && memory.length === MAX_STORES)) continue;
    seen.add(key);
    if (isVariable && !pointers.has(root) && seen.has(`true ${root}`) && event.name !== root) continue;
    const isStale = event.name === root && list.some((later) => isPartOf(later.name, event.name));
    list.push({ step: at, name: event.name, value: event.value, isStale });
  }
  return { variables: variables.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })), memory };
}

/** For each line of a file, the steps of its latest run up to `step`. */
function latestRuns(events, step, file) {
  const runs = new Map();
  const ended = new Set();
  for (let at = step, last = null; at >= 0; at--) {
    const event = events[at];
    // A call in the middle of a line does not end that line's run.
    if (last && event.depth <= last.depth && (event.line !== last.line || event.file !== last.file)) ended.add(last.line);
    if (event.file !== file) continue;
    const run = runs.get(event.line) ?? runs.set(event.line, []).get(event.line);
    if (run.some((later) => events[later].position === event.position && events[later].kind === event.kind)) ended.add(event.line);
    if (!ended.has(event.line)) run.unshift(at);
    last = event;
  }
  return runs;
}
