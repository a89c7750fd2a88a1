// A card with a chart of lines, its legend and its tooltip.

import { h, render } from "./dom.js";
import { FEW_LINES, figureOf } from "./figure.js";
import * as format from "./format.js";
import { axis, bisect, interpolate } from "./lines.js";
import { t } from "./messages.js";
import { download, swatch } from "./parts.js";
import { choose } from "./place.js";
import { Plot } from "./plot.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** On a touch screen, a drag must scroll the page. */
const canDrag = matchMedia("(pointer: fine)");

export class Chart {
  #actions = h("div.actions");
  #legend = h("div.legend");
  #caption = h("p.caption");
  #remark = h("p.remark");
  #hidden = new Set();
  #plot;
  #all = [];
  #shown = [];
  #options = {};
  #unit = 1;

  constructor(title, explanation) {
    this.#plot = new Plot(title, {
      hover: (event) => this.#hover(event),
      unhover: hideTooltip,
      relayout: (event) => this.#zoom(event["xaxis.range[0]"], event["xaxis.range[1]"]),
      doubleclick: () => choose({ from: null, to: null }),
    });
    this.element = h(
      "section.card.chart",
      {},
      h("header", {}, h("h2", {}, title), this.#actions),
      explanation && h("p.explanation", {}, explanation),
      this.#plot.element,
      this.#caption,
      this.#remark,
      this.#legend,
    );
  }

  /** A line has `label`, `color`, `x`, `y` and `steps`, and may have `dash` and `trend`. */
  async draw(lines, options = {}) {
    this.#all = lines;
    this.#options = { along: axis(), zooms: true, suffix: "", ...options };
    this.#shown = lines.filter((line) => line.x.length && !this.#hidden.has(line.label));
    const lacksPasses = this.#options.along === "pass" && lines.some((line) => !line.x.length);
    render(this.#remark, lacksPasses ? t("chart.no_passes") : options.remark);
    render(this.#actions, options.csv && download(options.csv));
    render(this.#legend, lines.map((line) => this.#entry(line)));
    const { traces, layout, unit, caption } = figureOf(this.#shown, this.#options);
    this.#unit = unit;
    render(this.#caption, caption);
    await this.#plot.draw(traces, { ...layout, dragmode: this.#options.zooms && canDrag.matches && "zoom" });
  }

  #entry({ label, color, dash, y }) {
    const onclick = () => {
      if (!this.#hidden.delete(label)) this.#hidden.add(label);
      this.draw(this.#all, this.#options);
    };
    const pressed = String(!this.#hidden.has(label));
    const attributes = { onclick, "data-key": label, "data-dash": dash, "aria-pressed": pressed };
    const last = this.#all.length <= FEW_LINES && h("b", {}, this.#figure(y.at(-1)));
    return h("button", attributes, swatch(color), h("span", {}, label), last);
  }

  #figure(value) {
    return this.#options.suffix && value !== undefined ? format.share(value / 100) : format.number(value);
  }

  #hover({ points, event, xvals }) {
    const lines = this.#shown.length > FEW_LINES ? [this.#shown[points[0].data.meta]] : this.#shown;
    const x = (lines.length > 1 ? xvals[0] : points[0].x) * this.#unit;
    const near = lines.map((line) => ({ line, n: nearest(line.x, x) }));
    const distance = ({ line, n }) => Math.abs(line.x[n] - x);
    const closest = near.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const step = closest.line.steps[closest.n];
    const rows = near.map(({ line, n }) => {
      const own = line.steps[n] === step ? "" : ` (${format.whole(line.steps[n])})`;
      return { color: line.color, label: line.label + own, value: this.#figure(line.y[n]) };
    });
    showTooltip(event, t("at_step", { step: format.whole(step) }), rows);
  }

  /** The range goes in the address, so all charts follow, and their detail is fetched anew. */
  #zoom(left, right) {
    if (left === undefined || !this.#shown.length) return;
    const longest = this.#shown.reduce((a, b) => (b.x.length > a.x.length ? b : a));
    const stepAt = (x) => interpolate(longest.x, longest.steps, x * this.#unit);
    choose({ from: Math.floor(stepAt(left)), to: Math.ceil(stepAt(right)) });
  }
}

function nearest(xs, x) {
  const n = Math.min(bisect(xs, x), xs.length - 1);
  return n > 0 && x - xs[n - 1] < xs[n] - x ? n - 1 : n;
}
