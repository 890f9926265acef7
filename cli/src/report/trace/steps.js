// What is true at one step of a trace. A step is the moment just after an event.

/* exported callStack, latestRuns, nextRun, stepOut, stepOver, unpack */

/** Gives the events their names. Each also gets `run`: the first step of that time for which its line runs. */
function unpack(rows, increments) {
  const isIncrement = (position) => increments.some(({ start, end }) => start <= position && position < end);
  const open = [];
  return rows.map(([file, line, kind, name, value, text, depth, position, isLoop, bytes], step) => {
    const [key, steps] = [`${position} ${kind}`, isIncrement(position)];
    // A call in the middle of a line does not end that line's run. A turn of a loop starts with its increment.
    open.length = depth + 1;
    const last = open[depth];
    const goesOn = last?.file === file && last.line === line && !last.seen.has(key) && (last.steps || !steps);
    const run = (open[depth] = goesOn ? Object.assign(last, { steps }) : { file, line, steps, seen: new Set(), start: step });
    if (kind !== "fault") run.seen.add(key);
    const [read, written] = kind === "load" ? [bytes, null] : [null, bytes];
    return { file, line, kind, name, value, text, depth, position, isLoop, read, written, run: run.start };
  });
}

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
  for (let at = step; at >= 0; at--) {
    const event = events[at];
    if (event.file !== file) continue;
    const steps = runs.get(event.line) ?? runs.set(event.line, []).get(event.line);
    if (!steps.length || events[steps[0]].run === event.run) steps.unshift(at);
  }
  return runs;
}

/** The last step of a line's next run after `step`, or else of its first. It is -1 if the line has none. */
function nextRun(events, step, file, line) {
  const isThere = (event) => event.file === file && event.line === line;
  const { run } = events.find((event) => isThere(event) && event.run > step) ?? events.find(isThere) ?? {};
  const steps = [...events.keys()].filter((at) => events[at].run === run);
  return steps.findLast((at) => events[at].text) ?? steps.at(-1) ?? -1;
}
