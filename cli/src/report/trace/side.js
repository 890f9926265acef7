// One work-item on the page: where it stands, and what choosing a line, a value or a variable does.

/* global Listing, State, count, element, nextRun, unpack, writeBefore */
/* exported Side */

class Side {
  step = 0;
  /** The other work-item of a finding. */
  partner = null;

  /** `moved` is called with this side when the user has moved it, and with whether that was to a place of their choice. */
  constructor({ label, before, after, isFull, wrong, files, variables, increments, events }, { hasChosenLines, buffers }, moved) {
    Object.assign(this, { label, before, after, isFull, wrong, files, buffers, moved, declarations: variables });
    this.events = unpack(events, increments);
    this.slider = element("input", { type: "range", min: 0, max: this.events.length - 1, "aria-label": `Step, ${label}` });
    this.slider.addEventListener("input", () => this.jump(Number(this.slider.value)));
    this.counter = element("span", { class: "counter" });
    this.now = element("div", { class: "now", role: "status" });
    this.now.addEventListener("click", () => moved(this, false));
    this.notice = element("p", { class: "notice", role: "status", hidden: "" });
    this.listing = new Listing(this);
    this.state = new State(this, hasChosenLines ? ", by the chosen lines" : before ? ", since the page's start" : "");
    const head = element("div", { class: "head" }, element("h2", {}, label), this.slider, this.counter);
    this.node = element("section", { class: "side" }, head, element("div", {}, this.now, this.notice), this.listing.node, this.state.node);
  }

  show(step) {
    if (!this.events.length) return this.now.replaceChildren("Nothing was recorded of this work-item.");
    this.step = Math.max(0, Math.min(step, this.events.length - 1));
    this.slider.value = this.step;
    const all = this.before + this.events.length + this.after;
    this.counter.textContent = `step ${this.before + this.step + 1} of ${this.isFull ? "over " : ""}${all}`;
    this.now.replaceChildren(`${this.place(this.step)}  `, this.said(this.step));
    const [isFirst, isLast] = [this.step === 0 && this.before, this.step === this.events.length - 1 && (this.after || this.isFull)];
    this.tell(isFirst ? `The page starts here. ${this.missing(true)}` : isLast ? `The page ends here, and the work-item goes on. ${this.missing(false)}` : "");
    this.listing.show();
    this.state.show();
    this.reveal();
  }

  reveal() {
    this.listing.reveal();
    this.state.reveal();
  }

  tell(text) {
    Object.assign(this.notice, { textContent: text, hidden: !text });
  }

  /** Says how many events the page lacks at one end, and how to see them. */
  missing(isEarlier) {
    const [number, isOpen] = isEarlier ? [this.before, false] : [this.after, this.isFull];
    const amount = isOpen && !number ? "later events" : `${isOpen ? "more than " : ""}${count(number, isEarlier ? "earlier event" : "later event")}`;
    return `It lacks ${amount}. To see those of a line, trace again with --line FILE:N.`;
  }

  jump(step) {
    this.show(step);
    this.moved(this, false);
  }

  choose(step) {
    this.show(step);
    this.moved(this, true);
  }

  chooseLine(file, line) {
    const step = nextRun(this.events, this.step, file, line);
    if (step >= 0) return this.choose(step);
    const { name, reached } = this.files[file];
    const hasRun = `Line ${line} ran, in events that are not on this page. To see them, trace again with --line ${name}:${line}.`;
    this.tell(reached.includes(line) ? hasRun : `Nothing was recorded at line ${line}.`);
  }

  /** A variable that the current event has written leads to the write before that. */
  chooseWrite(step) {
    const target = step === this.step ? writeBefore(this.events, step, this.events[step]) : step;
    if (target >= 0) this.choose(target);
    else this.tell(`No earlier event on this page writes ${this.events[step].name}.`);
  }

  /** A value that was read leads to its writer, and any other to its own event. */
  chooseValue(step) {
    const load = this.events[step];
    if (load.kind !== "load") return this.choose(step);
    const [own, others] = [writeBefore(this.events, step, load), this.partnersWrite(load)];
    const wroteIt = (write) => write && (write.value === load.value || `${write.written}` !== `${load.read}`);
    if (own >= 0 && (wroteIt(this.events[own]) || this.declarations[load.read?.[0]])) return this.choose(own);
    if (others >= 0) return this.partner.choose(others);
    this.choose(step);
    const isBuffer = this.buffers.includes(load.name.split("[")[0]) && /^\w+\[\d+\]/.exec(load.name);
    const advice = isBuffer ? ` To find its writer, trace again with --wrote '${isBuffer[0]}'.` : "";
    this.tell(`No event on this page wrote this value of ${load.name}. It came with the launch or from another work-item.${advice}`);
  }

  /** Two work-items are known to share only the memory in which they race. */
  partnersWrite(load) {
    const racing = this.events.findLast((event) => event.read ?? event.written);
    if (!this.partner || !load.read || load.read[0] !== (racing.read ?? racing.written)[0]) return -1;
    const { events } = this.partner;
    const last = writeBefore(events, events.length, load);
    let step = last;
    while (step >= 0 && events[step].value !== load.value) step = writeBefore(events, step, load);
    return step < 0 && load === racing ? last : step;
  }

  place(step) {
    return `${this.files[this.events[step].file].name}:${this.events[step].line}`;
  }

  said(step) {
    const { kind, text } = this.events[step];
    return element("span", { "data-step": step, class: kind === "fault" || step === this.wrong ? "wrong" : kind }, text || kind);
  }
}
