// What all pages share. Whatever comes from the user goes through `element`, and stays text.

const byId = (id) => document.getElementById(id);

/** An element with attributes and children. A child that is a string becomes a text node. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** What the element with this id holds as JSON, if the page has one. */
const data = (id) => JSON.parse(byId(id)?.textContent ?? "null");

function button(attributes, onclick, ...children) {
  return Object.assign(element("button", { type: "button", ...attributes }, ...children), { onclick });
}

/** The button that switches between light and dark. */
function themeSwitch() {
  const title = "Switch between light and dark";
  const flip = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  };
  return button({ id: "theme", title, "aria-label": title }, flip, "◐");
}

/** `actionOf` gives what a key does, if anything. Keys with a modifier, and those typed into a field, are the browser's. */
function onKeys(actionOf) {
  document.addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=search], select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** Brings `node` into view by scrolling `frame` alone. The page stays where it is. */
function scrollWithin(frame, node) {
  const [inner, outer] = [node, frame].map((one) => one.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.top + frame.clientHeight) {
    frame.scrollTop += inner.top - outer.top - Math.max(0, frame.clientHeight - inner.height) / 2;
  }
}
