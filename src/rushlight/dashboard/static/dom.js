// Build elements. Strings become text nodes, and nothing in the dashboard is ever parsed as HTML.

const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((x) => element.style.setProperty(...x));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** `h("p.note.small", {title}, ...children)` */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = filled(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replace children only if they differ. Focus returns to the element with the same `data-key`. */
export function render(parent, ...children) {
  const wanted = h("div", {}, children).childNodes;
  const now = parent.childNodes;
  if (now.length === wanted.length && [...now].every((each, n) => each.isEqualNode(wanted[n]))) return;
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...wanted);
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Parts, each with an `element`, that outlive updates: charts, say. */
export class Keyed {
  #parts = new Map();

  constructor(element) {
    this.element = element;
  }

  /** Hold a part for each item, in order, and give pairs of part and item. */
  hold(items, keyOf, make) {
    const old = this.#parts;
    this.#parts = new Map(items.map((x) => [keyOf(x), old.get(keyOf(x)) ?? make(x)]));
    for (const [key, part] of old) if (!this.#parts.has(key)) part.element.remove();
    [...this.#parts.values()].forEach(({ element }, n) => {
      const there = this.element.children[n] ?? null;
      if (there !== element) this.element.insertBefore(element, there);
    });
    return items.map((each) => [this.#parts.get(keyOf(each)), each]);
  }
}
