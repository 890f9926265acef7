// A scrolling list of code rows, any of which can be chosen by mouse or keyboard.
//
// A row is {text, places, kind, title, inlined, live, instruction}. `places` are "FILE:LINE" keys, with FILE an index: first the line
// that the row came from, then the calls through which that line was inlined.

/** All rows are this many pixels high, so a row's position is known without laying the page out. */
const ROW = 19;
/** The browser skips chunks of this many rows while they are out of view. */
const CHUNK = 128;
/** How many characters of tabs fit above a pane. */
const TABS_WIDTH = 24;
document.documentElement.style.setProperty("--row", `${ROW}px`);

/** A bar as long as the share of the kernel's peak that is live, with the number of vector registers on it. */
function gauge(live) {
  if (!live) return element("i");
  const title = `${live.vector} vector and ${live.scalar} scalar registers live${live.spills ? "; spills or reloads" : ""}`;
  const tone = `${live.share >= 1 ? "warning" : "note"}${live.spills ? " spills" : ""}`;
  return element("i", { class: tone, title, "data-live": live.vector, style: `--share: ${Math.round(100 * live.share)}%` });
}

class Pane {
  rows = [];
  nodes = [];
  /** The indexes of the highlighted rows, and of the row that the keyboard moves from. */
  matches = [];
  cursor = -1;
  /** The indexes of the rows that hold what is being searched for. */
  found = [];

  /** `onChoose` gets the pane, the row, and whether a key chose it. */
  constructor(id, language, onChoose) {
    Object.assign(this, { id, language, onChoose });
    this.list = byId(id).querySelector(".rows");
    this.tabs = byId(id).querySelector(".tabs");
    this.list.addEventListener("click", (event) => {
      const index = this.nodes.indexOf(event.target.closest(".row"));
      if (index >= 0) this.choose(index, false);
    });
    this.list.addEventListener("keydown", (event) => this.onKey(event));

    this.finder = element("input", { type: "search", placeholder: "Find", "aria-label": "Find in this pane", spellcheck: "false" });
    this.tally = element("output");
    byId(id).querySelector(".bar").append(this.tally, this.finder);
    this.finder.addEventListener("input", () => {
      this.find();
      this.stepFound(1, this.cursor - 1);
    });
    this.finder.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.stepFound(event.shiftKey ? -1 : 1, this.cursor);
      else if (event.key === "Escape") this.list.focus();
      else return;
      event.preventDefault();
    });
  }

  /** Marks the rows that hold the text of the search box, in either case. */
  find() {
    const wanted = this.finder.value.toLowerCase();
    for (const index of this.found) this.nodes[index]?.classList.remove("found");
    this.found = wanted ? [...this.rows.keys()].filter((index) => this.rows[index].text.toLowerCase().includes(wanted)) : [];
    for (const index of this.found) this.nodes[index].classList.add("found");
    this.tally.value = wanted ? `${this.found.length} found` : "";
  }

  /** Chooses the next or the previous row that was found, from the row `from`. */
  stepFound(direction, from) {
    const next = this.found.find((index) => index > from) ?? this.found[0];
    const index = direction > 0 ? next : (this.found.findLast((index) => index < from) ?? this.found.at(-1));
    if (index === undefined) return;
    this.tally.value = `${this.found.indexOf(index) + 1} of ${this.found.length}`;
    this.reveal(index, 1);
    this.choose(index, true);
  }

  /** `tabs` are {name, current, open}. Those that would not fit side by side become a menu. */
  showTabs(tabs, label) {
    const hadFocus = this.tabs.contains(document.activeElement);
    if (tabs.map(({ name }) => name).join("   ").length > TABS_WIDTH) {
      const options = tabs.map(({ name, current }) => new Option(name, name, current, current));
      const menu = element("select", { "aria-label": label }, ...options);
      menu.addEventListener("change", () => tabs[menu.selectedIndex].open());
      this.tabs.replaceChildren(menu);
    } else {
      this.tabs.replaceChildren(...tabs.map(({ name, current, open }) => button({ "aria-pressed": current }, open, name)));
    }
    if (hadFocus) this.tabs.querySelector("select, [aria-pressed=true]")?.focus();
  }

  /** `hues` maps a place to its colour. `lack` stands in for the rows if there are none. */
  show(rows, hues, lack, language = this.language) {
    const state = {};
    Object.assign(this, { rows, language, hasPressure: rows.some((row) => row.live) });
    this.nodes = rows.map((row, index) => this.node(row, index, hues, state));
    this.matches = [];
    this.setCursor(-1);
    const width = rows.reduce((most, row) => Math.max(most, row.text.length + (row.inlined?.length ?? 0)), 0);
    this.list.replaceChildren(...(rows.length ? [] : [element("p", {}, lack)]));
    for (let start = 0; start < rows.length; start += CHUNK) {
      const nodes = this.nodes.slice(start, start + CHUNK);
      const style = `width: ${width + 18}ch; height: ${nodes.length * ROW}px`;
      this.list.append(element("div", { class: "chunk", style }, ...nodes));
    }
    this.list.style.removeProperty("padding-left");
    this.list.scrollTo(0, 0);
    this.find();
  }

  /** Makes room for a drawing at the left of the rows. */
  showMargin({ drawing, width }) {
    this.list.style.paddingLeft = `${width}px`;
    this.list.append(drawing);
  }

  node(row, index, hues, state) {
    const node = element("div", { id: `${this.id}-${index}`, class: `row ${row.kind}`, role: "option" });
    const [place] = row.places;
    if (place) node.dataset.line = place.split(":")[1];
    if (row.title) node.title = row.title;
    if (row.inlined) node.dataset.inlined = row.inlined;
    if (hues.has(place)) {
      node.classList.add("tinted");
      node.style.setProperty("--hue", hues.get(place));
    }
    if (this.hasPressure && row.kind !== "heading") node.append(gauge(row.live));
    if (/^(heading|remark)/.test(row.kind)) node.append(row.text);
    else appendCode(node, row.text, this.language, this.id === "source" ? state : {});
    return node;
  }

  /** Marks the rows that came from `place`, and more faintly those that `isRelated` accepts. */
  highlight(place, isRelated = (row) => row.places.includes(place)) {
    for (const index of this.matches) {
      this.nodes[index].classList.remove("hit", "via");
      this.nodes[index].removeAttribute("aria-selected");
    }
    this.matches = [];
    this.rows.forEach((row, index) => {
      if (!place || (row.places[0] !== place && !isRelated(row))) return;
      this.nodes[index].classList.add(row.places[0] === place ? "hit" : "via");
      this.nodes[index].setAttribute("aria-selected", "true");
      this.matches.push(index);
    });
  }

  /** Scrolls to the first row that came from the chosen line, or failing that from a call on it. */
  revealMatch() {
    const first = this.matches.find((index) => this.nodes[index].classList.contains("hit")) ?? this.matches[0];
    if (first === undefined) return;
    this.setCursor(first);
    this.reveal(first, 6);
  }

  /** Scrolls to one instruction. */
  revealInstruction(instruction) {
    this.setCursor(this.rows.findIndex((row) => row.instruction === instruction));
    this.nodes[this.cursor]?.classList.add("wanted");
    this.reveal(this.cursor, 6);
  }

  /** Goes to the start of the next or the previous run of highlighted rows. */
  stepMatch(direction) {
    const starts = this.matches.filter((index, at) => this.matches[at - 1] !== index - 1);
    if (!starts.length) return;
    const next = starts.find((index) => index > this.cursor) ?? starts[0];
    const previous = starts.findLast((index) => index < this.cursor) ?? starts.at(-1);
    this.setCursor(direction > 0 ? next : previous);
    this.reveal(this.cursor, 6);
  }

  /** If the row and the `after` rows below it are not in view, puts it near the top. */
  reveal(index, after) {
    const { scrollTop, clientHeight } = this.list;
    if (index * ROW < scrollTop || (index + 1 + after) * ROW > scrollTop + clientHeight) {
      this.list.scrollTop = (index - Math.floor(clientHeight / ROW / 5)) * ROW;
    }
  }

  setCursor(index) {
    this.nodes[this.cursor]?.classList.remove("cursor", "wanted");
    this.nodes[index]?.classList.add("cursor");
    this.cursor = index;
    this.list.setAttribute("aria-activedescendant", this.nodes[index]?.id ?? "");
  }

  choose(index, byKey) {
    this.setCursor(index);
    this.onChoose(this, this.rows[index], byKey);
  }

  onKey(event) {
    const { scrollTop, clientHeight } = this.list;
    const page = Math.floor(clientHeight / ROW) - 1;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity, Enter: 0 };
    if (!(event.key in steps) || event.altKey || !this.rows.length) return;
    event.preventDefault();
    const wanted = this.cursor < 0 && isFinite(steps[event.key]) ? Math.ceil(scrollTop / ROW) : this.cursor + steps[event.key];
    const index = Math.max(0, Math.min(this.rows.length - 1, wanted));
    this.list.scrollTop = Math.min(index * ROW, Math.max(scrollTop, (index + 1) * ROW - clientHeight));
    this.choose(index, true);
  }
}
