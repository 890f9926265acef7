// The call stack, the variables and the memory of one side.

/* global button, callStack, element, lastWrites, scrollWithin */
/* exported State */

/** So many elements of memory are listed at first, and so many more each time that the user asks. */
const STORES = 50;

class State {
  mostStores = STORES;

  /** `scope` says which writes the lists know of, unless that is all. */
  constructor(side, scope) {
    this.side = side;
    [this.variables, this.memory, this.stack] = ["variables-list", "memory", "stack"].map((name) => element("div", { class: name }));
    const titled = (title, list) => element("div", {}, element("h3", {}, title), list);
    this.node = element("div", { class: "state" },
      titled(`Variables${scope}`, this.variables), titled(`Memory written${scope}`, this.memory), titled("Call stack", this.stack));
  }

  show() {
    const { side } = this;
    const { events, step } = side;
    const focused = this.node.contains(document.activeElement) && document.activeElement;
    const [list, place] = focused ? [focused.parentNode, [...focused.parentNode.children].indexOf(focused)] : [];
    const calls = callStack(events, step);
    const caller = (index) => events[calls[index]]?.name ?? (events[step].depth > index ? "a function" : "kernel");
    const frame = (at, index) => button({}, () => side.choose(at), `${caller(index)} at ${side.place(at)}`);
    this.stack.replaceChildren(...[step, ...calls].map(frame));

    const { variables, memory, hasMore } = lastWrites(events, side.declarations, step, this.mostStores);
    this.variables.replaceChildren(...variables.map((write) => this.entry(write)));
    this.memory.replaceChildren(...memory.map((write) => this.entry(write)));
    const more = () => {
      this.mostStores += STORES;
      this.show();
    };
    if (hasMore) this.memory.append(button({ class: "more" }, more, `These are the last ${memory.length}. Show earlier ones`));
    if (!focused) return;
    const same = [...list.children].find((entry) => entry.dataset.name && entry.dataset.name === focused.dataset.name);
    (same ?? this.node.querySelector(".changed") ?? list.children[place] ?? side.listing.node).focus();
  }

  entry({ step, name, value, remarks }) {
    const { side } = this;
    const kinds = { stale: remarks.length, changed: step === side.step, wrong: step === side.wrong };
    const attributes = {
      class: Object.keys(kinds).filter((kind) => kinds[kind]).join(" "),
      title: kinds.changed ? "Go to the write before" : `Go to ${side.place(step)}`,
      "data-name": name,
    };
    const text = `${name} = ${value}${remarks.length ? ` (${remarks.join("; ")})` : ""}`;
    return button(attributes, () => side.chooseWrite(step), text);
  }

  /** Scrolls to what the current event has written. */
  reveal() {
    const changed = this.node.querySelector(".changed");
    if (changed) scrollWithin(changed.closest(".state > div"), changed);
  }
}
