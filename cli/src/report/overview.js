// The head of the page: failed builds, verdict, pipeline, resources and findings.

const failed = builds.filter((build) => !build.built);
byId("failures").hidden = !failed.length;
byId("failures").append(
  `${failed.length} of ${count(builds.length, "build")} failed:`,
  ...failed.flatMap((build) => [" ", element("a", { href: linkTo({ build }) }, `${build.program} for ${build.device}`)]));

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
    if (!first.size) return element("li", { class: "unavailable", title }, element("div", {}, ...lines));
    return element("li", { class: first.origin }, button({ title, "data-stage": stage }, () => showStage(stage), ...lines));
  });
  byId("pipeline").replaceChildren(...boxes);
}

/** A line of a build's log, in which the place that it starts with is a link. */
function logLine(text) {
  const [start, path, line] = /^(.*?):(\d+)(?=:)/.exec(text) ?? [];
  const file = start && shown.code.files.find(({ name }) => path === name || path.endsWith(`/${name}`) || path.endsWith(` ${name}`));
  if (!file) return [`${text}\n`];
  return [element("a", { href: address({ line: `${file.name}:${line}` }) }, start), `${text.slice(start.length)}\n`];
}

function showFindings(build) {
  const entry = (tone, name, summary, body) =>
    element("details", { class: tone }, element("summary", {}, element("b", {}, name), summary), body);
  const entries = build.findings.map(({ severity, code, message, help }) =>
    entry(severity, `${severity}: ${code}`, message, element("p", {}, help)),
  );
  if (build.log) {
    const lines = count(build.log.split("\n").length, "line");
    const log = element("pre");
    for (const text of build.log.split("\n")) log.append(...logLine(text));
    entries.push(entry(build.built ? "note" : "error", "Build log", lines, log));
    entries.at(-1).open = !build.built;
  }
  byId("findings").replaceChildren(...entries);
}
