// The source of one side, with the values of each line's latest run.

/* global appendCode, element, latestRuns, scrollWithin */
/* exported Listing */

class Listing {
  file = null;
  rows = [];
  /** The rows that have values. */
  marked = [];
  /** The line that the arrow keys have come to. */
  cursor = 0;

  constructor(side) {
    this.side = side;
    this.node = element("div", { class: "listing", tabindex: 0, "aria-label": `Source, ${side.label}` });
    this.node.addEventListener("click", ({ target }) => {
      const [value, row] = [target.closest("[data-step]"), target.closest("[data-line]")];
      // A drag that selects text ends in a click too.
      if (value) side.chooseValue(Number(value.dataset.step));
      else if (row && getSelection().isCollapsed) side.chooseLine(this.file, Number(row.dataset.line));
    });
  }

  showFile(file) {
    const { lines, reached } = this.side.files[file];
    const [isReached, state] = [new Set(reached), {}];
    this.rows = lines.map((text, index) => {
      const row = element("div", { "data-line": index + 1, class: isReached.has(index + 1) ? "reached" : "" });
      appendCode(row, text, "c", state);
      row.append(element("span", { class: "values" }));
      return row;
    });
    Object.assign(this, { file, marked: [] });
    this.node.replaceChildren();
    for (const row of this.rows) this.node.append(row);
  }

  show() {
    const { events, step } = this.side;
    const { file, line } = events[step];
    if (file !== this.file) this.showFile(file);
    for (const row of this.marked) {
      row.removeAttribute("aria-current");
      row.lastChild.replaceChildren();
    }
    const runs = [...latestRuns(events, step, file)].filter(([line]) => this.rows[line - 1]);
    this.marked = runs.map(([line, steps]) => {
      const said = steps.filter((at) => events[at].text).map((at) => this.side.said(at));
      this.rows[line - 1].lastChild.append(...said.flatMap((node, index) => (index ? [", ", node] : [node])));
      return this.rows[line - 1];
    });
    this.rows[line - 1]?.setAttribute("aria-current", "step");
    this.setCursor(line);
  }

  /** Scrolls to the current line. Of one that is taller than the listing, that is to its current value. */
  reveal() {
    const row = this.node.querySelector("[aria-current]");
    const value = row?.querySelector(`[data-step="${this.side.step}"]`);
    for (const part of [row, value]) if (part) scrollWithin(this.node, part);
  }

  setCursor(line) {
    this.rows[this.cursor - 1]?.classList.remove("cursor");
    this.cursor = line;
    this.rows[line - 1]?.classList.add("cursor");
  }

  /** Goes to the next or the previous line that has run. */
  moveCursor(direction) {
    const reached = this.side.files[this.file]?.reached ?? [];
    const line = direction > 0 ? reached.find((line) => line > this.cursor) : reached.findLast((line) => line < this.cursor);
    if (!this.rows[line - 1]) return;
    this.setCursor(line);
    scrollWithin(this.node, this.rows[line - 1]);
  }

  actionOf(key) {
    const choose = () => this.file !== null && this.side.chooseLine(this.file, this.cursor);
    return { ArrowDown: () => this.moveCursor(1), ArrowUp: () => this.moveCursor(-1), Enter: choose }[key];
  }
}
