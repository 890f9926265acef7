// The status line: what became of the chosen line.

/* global address, byId, count, element, fateOf, functionsOf, irStages, parsePlace, placeName, placesAt, placesOf, shown */
/* exported describe, keepClearOfStatus */

function describe(place) {
  const link = (kernel, text) => element("a", { href: address({ kernel, pass: 1 }) }, text);
  const name = link(shown.kernel, placeName(place));
  const [file, line] = parsePlace(place);
  const skipped = shown.code.files[file].skips.includes(line) ? " No breakpoint can bind here." : "";
  // A stage says something of a line only if it is there, and has lines.
  const stages = [[irStages()[0], "IR"], ["asm", "machine"]].map(([stage, noun]) => {
    const code = functionsOf(stage, shown.kernel).flatMap(({ lines }) => lines).filter(([, isLabel]) => !isLabel);
    return { noun, isKnown: code.some(([, , trace]) => trace >= 0), made: code.filter(([, , trace]) => placesAt(trace).includes(place)).length };
  });
  const [known, unknown] = [true, false].map((wanted) => stages.filter(({ isKnown }) => isKnown === wanted));
  const gap = unknown.length ? ` There is no ${unknown.map(({ noun }) => noun).join(" or ")} code with lines to look it up in.` : "";
  if (!known.length) return [name, `.${gap}`];
  const { pass, words } = fateOf(place);
  const toPass = pass ? [" ", element("a", { href: address({ view: "passes", pass }) }, `Show pass ${pass}`)] : [];
  const fate = words ? [` ${words}`, ...toPass] : [];
  const others = shown.hues.has(place) || pass ? [] : shown.build.kernels.filter((kernel) => placesOf(kernel).has(place));
  if (others.length) return [name, " is not part of this kernel, but of", ...others.flatMap((kernel) => [" ", link(kernel, kernel.name)])];
  if (!shown.hues.has(place) && !gap) return [name, ` became no code.${skipped}`, ...fate];
  return [name, ` became ${known.map(({ made, noun }) => count(made, `${noun} instruction`)).join(" and ")}.${gap}${skipped}`, ...fate];
}

/** In a small window the page scrolls under the status line. This brings a row out from there. */
function keepClearOfStatus(row) {
  const frame = [document.querySelector("main"), document.scrollingElement].find((it) => it.scrollHeight > it.clientHeight);
  if (!row || !frame) return;
  const { top, bottom } = row.getBoundingClientRect();
  frame.scrollTop += top < 0 ? top : Math.max(0, bottom + 4 + byId("status").offsetHeight - innerHeight);
}
