// The box that follows the pointer over a chart.

import { h, render } from "./dom.js";
import { swatch } from "./parts.js";

const GAP = 14;
const box = document.body.appendChild(h("div.tooltip", { hidden: true }));

/** Each row has a `color`, a `label` and a `value`. */
export function showTooltip({ clientX, clientY }, title, rows) {
  const row = ({ color, label, value }) => h("p", {}, swatch(color), h("span", {}, label), h("b", {}, value));
  render(box, h("strong", {}, title), rows.map(row));
  box.hidden = false;
  const fits = clientX + GAP + box.offsetWidth < document.documentElement.clientWidth;
  box.style.left = `${fits ? clientX + GAP : Math.max(clientX - GAP - box.offsetWidth, 0)}px`;
  box.style.top = `${Math.min(clientY + GAP, innerHeight - box.offsetHeight)}px`;
}

export function hideTooltip() {
  box.hidden = true;
}

addEventListener("scroll", hideTooltip);
addEventListener("popstate", hideTooltip);
