// The strip that sets axis, smoothing, scale and range for a page's charts.

import { h } from "./dom.js";
import { AXES, axis, smoothing, stepRange } from "./lines.js";
import { t } from "./messages.js";
import { field } from "./parts.js";
import { choose, chosen } from "./place.js";

/** Its elements stay, so that a drag or a half-typed number outlives a live update. */
export class Controls {
  #axes = AXES.map((name) => h("button", { onclick: () => choose({ axis: name }) }, t(`axis.${name}`)));
  #smoothing = input({ type: "range", min: 0, max: 1, step: 0.05 }, (x) => ({ smoothing: x.value }), "oninput");
  #log = input({ type: "checkbox" }, (x) => ({ log: x.checked ? 1 : null }));
  #from = stepInput("from");
  #to = stepInput("to");
  #reset = h("button", { onclick: () => choose({ from: null, to: null }) }, t("controls.reset"));

  constructor({ forMetrics }) {
    this.element = h(
      "div.controls",
      {},
      h("div.segments", { role: "group", "aria-label": t("controls.axis") }, this.#axes),
      forMetrics && field(t("controls.smoothing"), this.#smoothing),
      forMetrics && field(t("controls.log"), this.#log),
      h("div.field", {}, h("span", {}, t("steps")), this.#from, "–", this.#to, this.#reset),
    );
  }

  update() {
    const { first, last } = stepRange();
    this.#axes.forEach((each, n) => (each.ariaPressed = AXES[n] === axis()));
    this.#log.checked = Boolean(chosen("log"));
    this.#reset.hidden = first === null && last === null;
    for (const [each, value] of [[this.#smoothing, smoothing()], [this.#from, first], [this.#to, last]]) {
      if (each !== document.activeElement) each.value = value ?? "";
    }
  }
}

function input(attributes, changes, event = "onchange") {
  return h("input", { ...attributes, [event]: ({ target }) => choose(changes(target)) });
}

function stepInput(name) {
  const label = t(`controls.${name}`);
  return input({ type: "number", placeholder: label, "aria-label": label }, (x) => ({ [name]: x.value || null }));
}
