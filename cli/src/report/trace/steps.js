// What is true at one step of a trace. A step is the moment just after an event.

const unpack = ([file, line, kind, name, value, text, depth, position, isLoop, written]) =>
  ({ file, line, kind, name, value, text, depth, position, isLoop, written });

/** The first step after `from`, in a direction, that passes a test. With none, the last step in that direction. */
function seek(events, from, direction, test) {
  let step = from + direction;
  while (events[step + direction] && !test(events[step])) step += direction;
  return events[step] ? step : from;
}

/** The next step on another line, in this function or in its caller. */
function stepOver(events, from, direction) {
  const { depth, file, line } = events[from];
  const isElsewhere = (event) => event.line !== line || event.file !== file || event.isLoop;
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
