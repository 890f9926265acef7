// The values of variables and memory at one step. An object is known by its region, which is one declaration or one
// argument of the kernel, and a part of it by its bytes. Names are only for show.

/* global callStack */
/* exported lastWrites, writeBefore */

const isInBlock = ({ block }, position) => block.start <= position && position < block.end;

/** The last step before `end` that wrote any of the bytes which an event reads or writes, or -1. */
function writeBefore(events, end, { name, read, written }) {
  const [region, ranges] = read ?? written ?? [];
  const overlaps = ([from, to]) => ranges.some(([start, end]) => start < to && from < end);
  const writes = (event) => (ranges ? event.written?.[0] === region && event.written[1].some(overlaps) : event.kind === "store" && event.name === name);
  return events.findLastIndex((event, at) => at < end && writes(event));
}

/** What has been written after some moment. It is told of each write in turn, from the latest back. */
class LaterWrites {
  known = new Set();
  /** For each region, the bytes whose value is on show, and those that an atomic function has changed. */
  shown = new Map();
  changed = new Map();
  mayBeAnyVariable = false;

  /** Takes in a write. Gives null if nothing is left of its value, and else what has become of that. */
  add({ name, written }, isShown) {
    // A pixel has no bytes, and its name is its place.
    const key = `${isShown} ${written ?? name}`;
    if (this.known.has(key)) return null;
    this.known.add(key);
    const [region, ranges] = written ?? [null, []];
    const of = (regions) => regions.get(region) ?? regions.set(region, new Set()).get(region);
    const [shown, changed] = [of(this.shown), of(this.changed)];
    const bytes = ranges.flatMap(([start, end]) => Array.from({ length: end - start }, (_, index) => start + index));
    const isReplaced = bytes.length > 0 && bytes.every((byte) => shown.has(byte));
    const lost = bytes.filter((byte) => shown.has(byte) || changed.has(byte)).length;
    for (const byte of bytes) (isShown ? shown : changed).add(byte);
    if (isReplaced) return null;
    return lost === 0 ? [] : [lost === bytes.length ? "changed since" : "changed in part since"];
  }
}

/**
 * The writes whose values still stand: to the variables of this call that are in scope, and to the latest elements of
 * memory, which include the callers' variables that this call has written. Each has remarks, if it is not simply what its
 * name now holds. `hasMore` says that memory has more than the `most` elements that are wanted.
 */
function lastWrites(events, declarations, step, most) {
  const { depth, position } = events[step];
  const calls = callStack(events, step);
  const start = (calls[0] ?? -1) + 1;
  const inScope = Object.values(declarations).filter((it) => isInBlock(it, position) && it.position <= position);
  const [variables, memory, later] = [[], [], new LaterWrites()];
  // The text that this call has gone through since a write. A variable ends when the call leaves its block.
  let [lowest, highest] = [position, position];
  for (let at = step; at >= 0; at--) {
    const event = events[at];
    if (at >= start && event.depth === depth) [lowest, highest] = [Math.min(lowest, event.position), Math.max(highest, event.position)];
    if (!event.written && event.kind !== "store") continue;
    const [region, , mayBeAnyVariable] = event.written ?? [];
    later.mayBeAnyVariable ||= mayBeAnyVariable;
    const variable = declarations[region];
    const isOwn = variable && isInBlock(variable, lowest) && isInBlock(variable, highest);
    const isCallers = variable && calls.some((call) => isInBlock(variable, events[call].position));
    if (variable && (at < start || !(isOwn || isCallers))) continue;
    if (!isOwn && memory.length > most) continue;

    const isShown = event.kind !== "atomic" && event.value !== null;
    const remarks = later.add(event, isShown);
    if (!remarks || !isShown) continue;
    if (variable?.may_change_unseen || (variable?.is_addressed && later.mayBeAnyVariable)) remarks.push("may have changed since");
    const inner = isOwn && inScope.findLast((other) => other.name === variable.name && other.position > variable.position);
    if (inner) remarks.push(`hidden by the ${inner.name} of line ${inner.line}`);
    (isOwn ? variables : memory).push({ step: at, name: event.name, value: event.value, remarks });
  }
  variables.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return { variables, memory: memory.slice(0, most), hasMore: memory.length > most };
}
