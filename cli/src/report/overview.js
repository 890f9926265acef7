// The kernel picker, and the head of the page: verdict, pipeline, resources and findings.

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

/** For each build its group, and its links. A build without kernels has one link, to its log. */
const picker = builds.map((build) => {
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
});

document.querySelector("nav").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target === byId("search") && visibleLinks().length) {
    // A change of `location` would be followed a second time, later, and undo the keys that came meanwhile.
    history.pushState(null, "", visibleLinks()[0].hash);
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

function showOverview(build, kernel) {
  markCurrent(build, kernel);
  const name = kernel?.name ?? build.program;
  document.title = `${name} · ${build.device} · ocldbg report`;
  byId("title").textContent = name;
  const about = [`${build.program} for ${build.device}`, build.compiler, build.options];
  byId("subtitle").textContent = about.filter(Boolean).join(" · ");
  const level = kernel?.level ?? "unchecked";
  const verdict = build.built ? LEVELS[level] : build.status[0].toUpperCase() + build.status.slice(1);
  const failsElsewhere = !build.passed && ["variables", "lines"].includes(level);
  byId("verdict").textContent = failsElsewhere ? `${verdict}, but the program fails the check` : verdict;
  byId("verdict").className = build.built && !failsElsewhere ? level : "error";

  showPipeline(build, kernel);
  const figure = ({ title, meaning, value }) =>
    element("div", { title: meaning }, element("dt", {}, title), element("dd", {}, value));
  const limits = kernel?.limits ? [{ title: "Limited by", meaning: "What keeps it from one more wave", value: kernel.limits }] : [];
  byId("resources").replaceChildren(...[...(kernel?.figures ?? []), ...limits].map(figure));
  byId("caveat").textContent = kernel?.figures.length ? build.caveat : "";
  showFindings(build);
}

function showPipeline(build, kernel) {
  const steps = build.steps.filter((step) => !step.kernel || step.kernel === kernel?.name);
  const boxes = [...new Set(steps.map((step) => step.stage))].map((stage) => {
    const files = steps.filter((step) => step.stage === stage);
    const first = files.find((step) => step.size) ?? files[0];
    const title = files.map((step) => `${step.file ?? `.${step.extension}`}: ${step.origin}, ${step.detail}`).join("\n");
    const origin = first.size ? `${first.size} · ${first.origin}` : "unavailable";
    const lines = [element("b", {}, stage), element("span", {}, first.detail), element("span", {}, origin)];
    return element("li", { class: first.size ? first.origin : "unavailable", title }, ...lines);
  });
  byId("pipeline").replaceChildren(...boxes);
}

function showFindings(build) {
  const entry = (tone, name, summary, body) =>
    element("details", { class: tone }, element("summary", {}, element("b", {}, name), summary), body);
  const entries = build.findings.map(({ severity, code, message, help }) =>
    entry(severity, `${severity}: ${code}`, message, element("p", {}, help)),
  );
  if (build.log) {
    const lines = count(build.log.split("\n").length, "line");
    entries.push(entry(build.built ? "note" : "error", "Build log", lines, element("pre", {}, build.log)));
    entries.at(-1).open = !build.built;
  }
  byId("findings").replaceChildren(...entries);
}
