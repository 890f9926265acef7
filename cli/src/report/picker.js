// The kernel picker, and the links that name a kernel.

/* global byId, data, element, followLink, panes, scrollWithin, themeSwitch */
/* exported linked, markCurrent */

const builds = data("builds");

const LEVELS = {
  variables: "Debuggable: lines and variables",
  lines: "Debuggable: lines only",
  none: "No debug information",
  unchecked: "Not checked",
};

/** The link to a kernel, and to a line such as "blur.cl:14", a view of the middle pane and a pass. */
function linkTo({ build, kernel, line, view, pass }) {
  const parts = builds.length > 1 ? { program: build.program, device: build.device } : {};
  if (kernel) parts.kernel = kernel.name;
  if (line) parts.line = line;
  if (view && view !== "ir") parts.view = view;
  if (view === "passes" && pass !== 1) parts.pass = pass;
  return `#${new URLSearchParams(parts).toString().replaceAll("%3A", ":")}`;
}

/** What the page's address names. What it leaves out is the first there is, and what is not there is `missing`. */
function linked() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const fits = (key, value) => !wanted.has(key) || wanted.get(key) === value;
  const kernelOf = (build) => build.kernels.find((kernel) => fits("kernel", kernel.name));
  const fitting = builds.filter((build) => fits("program", build.program) && fits("device", build.device));
  const build = fitting.find(kernelOf) ?? (wanted.has("kernel") ? undefined : fitting[0]);
  const named = ["kernel", "program", "device"].filter((key) => wanted.has(key)).map((key) => `${key} ${wanted.get(key)}`);
  if (!build) return { missing: named.join(" of ") };
  return { build, kernel: kernelOf(build), line: wanted.get("line"), view: wanted.get("view") ?? "ir", pass: Number(wanted.get("pass") ?? 1) };
}

/** For each build its group, and its links. A build without kernels has one link, to its log. Those that failed come first. */
const picker = builds.toSorted((a, b) => a.built - b.built).map((build) => {
  const group = element("div", {}, element("h3", {}, `${build.program} · ${build.device}`));
  const links = (build.kernels.length ? build.kernels : [undefined]).map((kernel) => {
    const level = kernel?.level ?? (build.built ? "unchecked" : "none");
    const name = kernel?.name ?? (build.built ? "no kernels" : build.status);
    const link = element("a", { href: linkTo({ build, kernel }), class: level, title: `${name}\n${LEVELS[level]}` }, name);
    group.append(link);
    return { link, kernel, words: `${name} ${build.program} ${build.device}`.toLowerCase() };
  });
  byId("kernels").append(group);
  return { build, group, links };
});
const noMatch = byId("kernels").appendChild(element("p", { hidden: "" }, "No kernel has that name."));
const visibleLinks = () => [...byId("kernels").querySelectorAll("a:not([hidden])")];

byId("search").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase().split(/\s+/);
  for (const { group, links } of picker) {
    for (const { link, words } of links) link.hidden = !wanted.every((word) => words.includes(word));
    group.hidden = links.every(({ link }) => link.hidden);
  }
  noMatch.hidden = visibleLinks().length > 0;
  document.querySelector("nav").scrollIntoView({ block: "nearest" });
});

document.querySelector("nav").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target === byId("search") && visibleLinks().length) {
    // A change of `location` would be followed a second time, later, and undo the keys that came meanwhile.
    const words = event.target.value.toLowerCase().split(/\s+/);
    const exact = visibleLinks().find((link) => words.includes(link.textContent.toLowerCase()));
    history.pushState(null, "", (exact ?? visibleLinks()[0]).hash);
    followLink();
    // The keys now go to the code.
    event.preventDefault();
    panes.source.list.focus();
  }
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [byId("search"), ...visibleLinks()];
  stops[stops.indexOf(event.target) + step]?.focus();
});

document.querySelector(".brand").append(themeSwitch());

function markCurrent(build, kernel) {
  byId("all").ariaCurrent = build ? null : "true";
  // Tab stops at the current kernel only. The arrow keys reach the others.
  for (const entry of picker) {
    for (const { link, kernel: its } of entry.links) {
      const isCurrent = entry.build === build && its === kernel;
      link.ariaCurrent = isCurrent ? "true" : null;
      link.tabIndex = isCurrent ? 0 : -1;
      if (isCurrent) scrollWithin(byId("kernels"), link);
    }
  }
}
