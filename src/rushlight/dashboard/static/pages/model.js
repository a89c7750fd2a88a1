// The graph of layers, and all that is known of the chosen one.

import { about } from "../api.js";
import { Chart } from "../chart.js";
import { distinct } from "../colors.js";
import { Controls } from "../controls.js";
import { Keyed, h, render } from "../dom.js";
import { sentenceOf, titleOf } from "../finding.js";
import * as format from "../format.js";
import { graphOf } from "../graph.js";
import { fetchSeries, lineOf, passesOf, resumesOf } from "../lines.js";
import { t } from "../messages.js";
import { empty, facts, field, notice, select } from "../parts.js";
import { choose, chosen } from "../place.js";
import { Ridges } from "../ridges.js";

const HUES = { parameter: 233, gradient: 32, update: 168, activation: 325 };
const CHARTS = {
  ratio: { curves: ["ratio"], log: true, band: true },
  activation: { curves: ["activation_mean", "activation_deviation"] },
  gradient: { curves: ["gradient_deviation", "gradient_peak"], log: true },
  learning_rate: { curves: ["learning_rate"] },
  dead: { curves: ["dead"], range: [-2, 102], suffix: "%" },
};

export class Model {
  #graph = h("div.card.map");
  #about = h("section.card");
  #findings = h("div.stack");
  #controls = new Controls({ forMetrics: false });
  #charts = new Keyed(h("div.grid"));
  #tensor = h("div.controls");
  #histograms = new Keyed(h("div.grid"));
  #absent = h("div");
  #body = h(
    "div.model",
    { hidden: true },
    this.#graph,
    h("div.stack", {}, this.#about, this.#findings, this.#controls.element, this.#charts.element, this.#tensor, this.#histograms.element),
  );
  element = h("div", {}, this.#absent, this.#body);
  #model = { layers: [] };
  #layer;
  #troubles = new Map();

  async update({ run }) {
    this.#model = await about(run, "layers", { buckets: 0 });
    const { layers } = this.#model;
    this.#body.hidden = !layers.length;
    render(this.#absent, !layers.length && empty("model.none", "run.watch(model, optimizer, period=100)"));
    if (!layers.length) return;
    const before = this.#layer?.name;
    const layer = layers.find((x) => x.name === chosen("layer")) ?? layers.find((x) => x.parameter_count) ?? layers[0];
    this.#layer = layer;
    this.#drawGraph();
    if (layer.name !== before) reveal(this.#graph, this.#graph.querySelector("[aria-pressed=true]"));
    this.#controls.update();
    const curves = await curvesOf(run, layer);
    render(this.#about, described(layer, curves));
    await this.#drawCharts(run, curves);
    await this.#drawHistograms(run, layer);
  }

  showFindings(findings) {
    if (!this.#layer) return;
    this.#troubles = new Map(findings.toReversed().flatMap((x) => x.layers.map((name) => [name, x.severity])));
    const own = findings.filter((each) => each.layers.includes(this.#layer.name));
    render(this.#findings, own.map((each) => notice(each.severity, h("strong", {}, titleOf(each)), sentenceOf(each))));
    this.#drawGraph();
  }

  #drawGraph() {
    render(this.#graph, graphOf(this.#model, this.#layer.name, this.#troubles));
  }

  async #drawCharts(run, curves) {
    const passes = await passesOf(run);
    const keys = Object.keys(CHARTS).filter((key) => CHARTS[key].curves.some((name) => curves[name]));
    for (const [chart, key] of this.#charts.hold(keys, String, (each) => new Chart(t(`curve.${each}`)))) {
      const lines = CHARTS[key].curves
        .filter((name) => curves[name])
        .map((name, n) => ({ ...lineOf(curves[name], { passes }), label: t(`line.${name}`), color: distinct(n) }));
      await chart.draw(lines, { ...CHARTS[key], resumes: resumesOf(run, { passes }) });
    }
  }

  async #drawHistograms(run, layer) {
    const names = Object.keys(layer.parameters);
    const name = names.find((each) => each === chosen("tensor")) ?? names[0];
    const options = names.map((each) => [each, each]);
    render(
      this.#tensor,
      layer.tensors.length > 0 && h("h2", {}, t("model.histograms")),
      names.length > 1 && field(t("model.tensor"), select("tensor", t("model.tensor"), options, name, (tensor) => choose({ tensor }))),
    );
    const tensors = Object.keys(HUES).flatMap((kind) =>
      layer.tensors.filter((each) => each.kind === kind && (kind === "activation" || each.name === name)),
    );
    const make = ({ kind }) => new Ridges(t(`kind.${kind}`), HUES[kind]);
    for (const [ridges, tensor] of this.#histograms.hold(tensors, (each) => each.kind, make)) {
      await ridges.draw((await about(run, "histograms", tensor)).histograms);
    }
  }
}

async function curvesOf(run, { name, group }) {
  const { layers } = await about(run, "layers", { layer: name, buckets: 600 });
  const curves = { ...layers.find((each) => each.name === name)?.curves };
  if (curves.dead) curves.dead = { ...curves.dead, values: curves.dead.values.map((each) => 100 * each) };
  if (run.names.progress?.includes(`learning_rate/${group}`)) {
    const { steps, values, seconds } = await fetchSeries(run, "progress", `learning_rate/${group}`);
    curves.learning_rate = { steps, values, seconds };
  }
  return curves;
}

function described(layer, curves) {
  const shape = (sizes) => sizes.join(" × ") || "1";
  const parameters = Object.entries(layer.parameters).map(([name, sizes]) => h("code", {}, `${name}: ${shape(sizes)}`));
  const rate = curves.learning_rate?.values.at(-1) ?? layer.learning_rate;
  const rows = [
    layer.settings && [t("model.settings"), h("code", {}, layer.settings)],
    layer.output_shape && [t("model.output"), shape(layer.output_shape)],
    [t("parameters"), h("div.flags", {}, format.whole(layer.parameter_count), parameters)],
    rate !== null && [t("curve.learning_rate"), format.number(rate)],
  ];
  return [h("header", {}, h("h2.large", {}, layer.type), layer.name && h("code", {}, layer.name)), facts(rows.filter(Boolean))];
}

/** Scroll the graph alone: `scrollIntoView` would move the page too. */
function reveal(frame, node) {
  const [outer, inner] = [frame, node].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) frame.scrollTop += inner.top - outer.top - outer.height / 2;
  if (inner.left < outer.left || inner.right > outer.right) frame.scrollLeft += inner.left - outer.left - 14;
}
