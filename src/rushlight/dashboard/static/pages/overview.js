// How training is going: metrics, the layers side by side, and the facts of each run.

import { about, urlAbout } from "../api.js";
import { Chart } from "../chart.js";
import { byDepth, distinct } from "../colors.js";
import { Controls } from "../controls.js";
import { Keyed, h, render } from "../dom.js";
import { sentenceOf, titleOf } from "../finding.js";
import * as format from "../format.js";
import { fetchSeries, lineOf, passesOf, resumesOf, smoothedLineOf } from "../lines.js";
import { t } from "../messages.js";
import { card, empty, notice, paged, swatch, tiles } from "../parts.js";
import { address, chosen } from "../place.js";

const SPLITS = ["train", "test", "validation"];
const DASHES = { train: "solid", test: "dash", validation: "dot" };
const DEVIATIONS = ["activation_deviation", "gradient_deviation", "update_deviation"];
const [PAGE_SIZE, MOST_LAYERS, MOST_NOTICES] = [12, 64, 2];

export class Overview {
  #findings = h("div.stack");
  #tiles = h("div.tiles");
  #controls = new Controls({ forMetrics: true });
  #metrics = new Keyed(h("div.grid.wide"));
  #more = h("div");
  #ratio = new Keyed(h("div.stack"));
  #deviations = new Keyed(h("div.grid"));
  #absent = h("div");
  #facts = h("div.scrolls", { tabindex: 0 });
  element = h(
    "div.stack",
    {},
    this.#findings,
    this.#tiles,
    this.#controls.element,
    this.#metrics.element,
    this.#more,
    this.#ratio.element,
    this.#deviations.element,
    this.#absent,
    card(t("overview.details"), this.#facts),
  );

  async update({ run, others }) {
    const runs = [run, ...others];
    this.#controls.update();
    const passes = await Promise.all(runs.map(passesOf));
    // The points are asked for first, so that the server reads them while the rest is laid out.
    const drawing = this.#drawMetrics(runs, runs.flatMap((each, n) => resumesOf(each, { passes: passes[n] })));
    render(this.#tiles, tiles(figuresOf(run)));
    render(this.#facts, factsOf(runs));
    await drawing;
    await this.#drawLayers(run, passes[0], others.length > 0);
  }

  showFindings(findings) {
    const link = (finding) => h("a", { href: address({}, "findings") }, h("strong", {}, titleOf(finding)));
    const shown = findings.slice(0, MOST_NOTICES);
    render(this.#findings, shown.map((each) => notice(each.severity, link(each), sentenceOf(each))));
  }

  async #drawMetrics(runs, resumes) {
    const all = [...new Set(runs.flatMap((run) => SPLITS.flatMap((split) => run.names[split] ?? [])))];
    const [names, more] = paged(all.sort((a, b) => isLoss(b) - isLoss(a)), "charts", PAGE_SIZE);
    render(this.#more, all.length ? more : empty("overview.none", 'run.log(step, {"loss": loss})'));
    const draw = async ([chart, name]) => {
      const owner = runs.find((run) => SPLITS.some((split) => run.names[split]?.includes(name)));
      const csv = urlAbout(owner, "series.csv", { name });
      await chart.draw(await metricLines(runs, name), { log: Boolean(chosen("log")), resumes, csv });
    };
    // The first has the server to itself, so that a long run shows something soon.
    const [first, ...rest] = this.#metrics.hold(names, String, (each) => new Chart(each));
    if (first) await draw(first);
    await Promise.all(rest.map(draw));
  }

  async #drawLayers(run, passes, isOneOfSeveral) {
    const { layers } = await about(run, "layers", { curves: ["ratio", ...DEVIATIONS].join() });
    const having = (curve) => layers.filter((each) => each.curves[curve]);
    const recorded = (curves) => curves.filter((curve) => having(curve).length);
    const chartOf = (curve) => new Chart(t(`curve.${curve}`), t(`curve.${curve}.hint`));
    const charts = [
      ...this.#ratio.hold(recorded(["ratio"]), String, chartOf),
      ...this.#deviations.hold(recorded(DEVIATIONS), String, chartOf),
    ];
    render(this.#absent, !layers.length && empty("model.none", "run.watch(model, optimizer, period=100)"));
    for (const [chart, curve] of charts) {
      const all = having(curve);
      const shown = spread(all, MOST_LAYERS);
      const lines = shown.map((layer) => ({
        ...lineOf(layer.curves[curve], { passes }),
        label: format.layerName(layer),
        color: byDepth(layers.indexOf(layer), layers.length),
      }));
      const remarks = [
        isOneOfSeveral && t("overview.layers_of", { name: run.name }),
        shown.length < all.length && t("overview.some_layers", { shown: shown.length, count: all.length }),
      ];
      await chart.draw(lines, {
        log: true,
        band: curve === "ratio",
        resumes: resumesOf(run, { passes }),
        remark: remarks.filter(Boolean).join(" "),
        csv: urlAbout(run, "layers.csv"),
      });
    }
  }
}

const isLoss = (name) => /loss/i.test(name);

function spread(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, n) => items[Math.round((n * (items.length - 1)) / (most - 1))]);
}

/** Colour tells splits apart in one run, and runs apart in several. */
function metricLines(runs, name) {
  const line = async (run, split) => {
    const label = t(`split.${split}`);
    const style =
      runs.length === 1
        ? { label, color: distinct(SPLITS.indexOf(split)) }
        : { label: `${run.name} · ${label}`, color: distinct(runs.indexOf(run)), dash: DASHES[split] };
    return { ...smoothedLineOf(await fetchSeries(run, split, name)), ...style };
  };
  const splitsOf = (run) => SPLITS.filter((split) => run.names[split]?.includes(name));
  return Promise.all(runs.flatMap((run) => splitsOf(run).map((split) => line(run, split))));
}

function figuresOf(run) {
  const scores = (split) =>
    Object.entries(run.metrics[split] ?? {}).map(([name, { last, best, best_step: step }]) => [
      `${t(`split.${split}`)} · ${name}`,
      format.number(last),
      best !== null && t("overview.best", { value: format.number(best), step: format.whole(step) }),
    ]);
  return [
    [t("steps"), format.whole(run.steps), `${t("seconds")} ${format.duration(run.seconds)}`],
    ...[...scores("train").slice(0, 1), ...scores("test"), ...scores("validation")].slice(0, 3),
    [t("examples_per_second"), format.whole(run.examples_per_second), run.examples > 0 && t("overview.examples", { count: format.whole(run.examples) })],
  ];
}

function factsOf(runs) {
  const flags = (run) =>
    Object.entries(run.flags)
      .filter(([, value]) => !["–", "", "false", "[]", "{}"].includes(format.flag(value)))
      .map(([name, value]) => h("code", {}, `${name}=${format.flag(value)}`));
  const rows = {
    run: (run, n) => [runs.length > 1 && swatch(distinct(n)), h("strong", {}, run.name)],
    model: (run) => format.flag(run.model),
    parameters: (run) => format.whole(run.parameters),
    comment: (run) => run.comment || format.ABSENT,
    started: (run) => format.moment(run.started),
    seconds: (run) => format.duration(run.seconds),
    steps: (run) => format.whole(run.steps),
    examples_per_second: (run) => format.whole(run.examples_per_second),
    flags: (run) => (flags(run).length ? h("div.flags", {}, flags(run)) : format.ABSENT),
  };
  const row = ([key, cell]) => h("tr", {}, h("th", { scope: "row" }, t(key)), runs.map((run, n) => h("td", {}, cell(run, n))));
  return h("table.facts", {}, h("tbody", {}, Object.entries(rows).map(row)));
}
