// A card of histograms over time: a ridge for each step, the latest in front.

import { h } from "./dom.js";
import { extent, linearTicks } from "./figure.js";
import * as format from "./format.js";
import { t } from "./messages.js";
import { AXIS, Plot } from "./plot.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MOST_LABELS = 6;

export class Ridges {
  #plot;
  #hue;
  #histograms = [];

  constructor(title, hue = 233) {
    this.#hue = hue;
    this.#plot = new Plot(title, { hover: (event) => this.#hover(event), unhover: hideTooltip });
    const header = h("header", {}, h("h2", {}, title), h("small", {}, `${t("steps")} ↓`));
    this.element = h("section.card.chart", {}, header, this.#plot.element);
  }

  async draw(histograms) {
    this.#histograms = histograms;
    const count = histograms.length;
    const height = Math.max(count / 4, 1.5);
    const every = Math.ceil(count / MOST_LABELS);
    const labelled = [...histograms.keys()].filter((n) => (count - 1 - n) % every === 0);
    const yaxis = {
      ...AXIS,
      tickvals: labelled.map((n) => -n),
      ticktext: labelled.map((n) => format.whole(histograms[n].step)),
      fixedrange: true,
    };
    const xaxis = { ...AXIS, ...linearTicks(), showgrid: false, fixedrange: true, nticks: 6, tickangle: 0 };
    const traces = histograms.map((each, n) => this.#ridge(each, n, height));
    await this.#plot.draw(traces, { xaxis, yaxis, hovermode: "closest", dragmode: false });
  }

  /** Each is as tall as the others: their widths may differ a thousandfold. */
  #ridge({ edges, counts }, n, height) {
    const tallest = Math.max(extent(counts)[1], 1);
    const middles = counts.map((_, bin) => (+edges[bin] + +edges[bin + 1]) / 2);
    const lightness = 80 - (24 * (n + 1)) / this.#histograms.length;
    return {
      x: [+edges[0], ...middles, +edges.at(-1)],
      y: [0, ...counts, 0].map((each) => (each / tallest) * height - n),
      mode: "lines",
      fill: "toself",
      fillcolor: `hsla(${this.#hue}, 72%, ${lightness}%, 0.85)`,
      line: { color: `hsl(${this.#hue}, 55%, 38%)`, width: 0.75 },
      hoveron: "points",
      hoverinfo: "none",
    };
  }

  #hover({ points: [{ curveNumber, pointNumber }], event }) {
    const { step, edges, counts } = this.#histograms[curveNumber];
    const bin = Math.min(Math.max(pointNumber - 1, 0), counts.length - 1);
    const row = {
      color: `hsl(${this.#hue}, 72%, 56%)`,
      label: `${format.number(edges[bin])} … ${format.number(edges[bin + 1])}`,
      value: format.share(counts[bin] / (counts.reduce((a, b) => a + b) || 1)),
    };
    showTooltip(event, t("at_step", { step: format.whole(step) }), [row]);
  }
}
