// One trace on the page: its source with values, its call stack and its variables.

class Side {
  /** `moved` is called when the user has moved this side alone. */
  constructor({ label, truncated, files, variables, events }, hasChosenLines, wrongStep, moved) {
    Object.assign(this, { files, truncated, declarations: variables, wrongStep, moved, events: events.map(unpack), step: 0, file: null });
    this.slider = element("input", { type: "range", min: 0, max: this.events.length - 1, "aria-label": `Step, ${label}` });
    this.slider.addEventListener("input", () => this.jump(Number(this.slider.value)));
    this.counter = element("span", { class: "counter" });
    this.now = element("div", { class: "now", role: "status" });
    this.now.addEventListener("click", () => moved(this));
    this.listing = element("div", { class: "listing", tabindex: 0, "aria-label": `Source, ${label}` });
    this.listing.addEventListener("click", ({ target }) => this.runTo(Number(target.closest("[data-line]")?.dataset.line)));
    const list = (name) => element("div", { class: name });
    [this.stack, this.variables, this.memory] = ["stack", "variables-list", "memory"].map(list);
    const titled = (title, node) => element("div", {}, element("h3", {}, title), node);
    this.node = element("section", { class: "side" },
      element("div", { class: "head" }, element("h2", {}, label), this.slider, this.counter),
      this.now,
      this.listing,
      element("div", { class: "state" },
        titled("Call stack", this.stack),
        titled(hasChosenLines ? "Variables, as the chosen lines left them" : "Variables", this.variables),
        titled("Memory written", this.memory)));
  }

  jump(step) {
    this.show(step);
    this.moved(this);
  }

  /** Goes to the next time that a line of the file on show is reached, or else to the first. */
  runTo(line) {
    const isThere = (event) => event.file === this.file && event.line === line;
    const later = this.events.findIndex((event, step) => step > this.step && isThere(event));
    const step = later < 0 ? this.events.findIndex(isThere) : later;
    if (step >= 0) this.jump(step);
  }

  showFile(file) {
    this.file = file;
    const reached = new Set(this.events.filter((event) => event.file === file).map((event) => event.line));
    const state = {};
    this.rows = this.files[file].lines.map((text, index) => {
      const row = element("div", { "data-line": index + 1, class: reached.has(index + 1) ? "reached" : "" });
      appendCode(row, text, "c", state);
      row.append(element("span", { class: "values" }));
      return row;
    });
    this.listing.replaceChildren();
    for (const row of this.rows) this.listing.append(row);
    this.marked = [];
  }

  show(step) {
    if (!this.events.length) return this.now.replaceChildren("Nothing was recorded of this work-item.");
    this.step = Math.max(0, Math.min(step, this.events.length - 1));
    const event = this.events[this.step];
    if (event.file !== this.file) this.showFile(event.file);
    this.slider.value = this.step;
    this.counter.textContent = `step ${this.step + 1} of ${this.events.length}${this.truncated ? ", where the page ends" : ""}`;
    this.now.replaceChildren(`${this.place(this.step)}  `, this.said(this.step));

    for (const row of this.marked) {
      row.removeAttribute("aria-current");
      row.lastChild.replaceChildren();
    }
    const runs = [...latestRuns(this.events, this.step, this.file)].filter(([line]) => this.rows[line - 1]);
    this.marked = runs.map(([line, steps]) => {
      const said = steps.filter((at) => this.events[at].text).map((at) => this.said(at));
      this.rows[line - 1].lastChild.append(...said.flatMap((node, index) => (index ? [", ", node] : [node])));
      return this.rows[line - 1];
    });
    this.rows[event.line - 1]?.setAttribute("aria-current", "step");
    this.showState();
    this.reveal();
  }

  reveal() {
    const row = this.listing.querySelector("[aria-current]");
    if (row) scrollWithin(this.listing, row);
  }

  showState() {
    const hadFocus = [this.stack, this.variables, this.memory].some((list) => list.contains(document.activeElement));
    const link = (text, step, kind = "") => button({ class: kind, title: `Go to ${this.place(step)}` }, () => this.jump(step), text);
    const calls = callStack(this.events, this.step);
    const frame = (step, index) => link(`${this.events[calls[index]]?.name ?? "kernel"} at ${this.place(step)}`, step);
    this.stack.replaceChildren(...[this.step, ...calls].map(frame));
    const { variables, memory } = lastWrites(this.events, this.declarations, this.step);
    const written = ({ step, name, value, remarks }) =>
      remarks.length ? link(`${name} = ${value} (${remarks.join("; ")})`, step, "stale") : link(`${name} = ${value}`, step);
    this.variables.replaceChildren(...variables.map(written));
    this.memory.replaceChildren(...memory.map(written));
    if (hadFocus) this.listing.focus();
  }

  place(step) {
    return `${this.files[this.events[step].file].name}:${this.events[step].line}`;
  }

  said(step) {
    const { kind, text } = this.events[step];
    return element("span", { class: kind === "fault" || step === this.wrongStep ? "wrong" : "" }, text || kind);
  }
}
