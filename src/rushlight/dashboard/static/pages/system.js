// What the run takes of one machine, and what that machine is.

import { about } from "../api.js";
import { Chart } from "../chart.js";
import { distinct } from "../colors.js";
import { Keyed, h, render } from "../dom.js";
import * as format from "../format.js";
import { fetchSeries, lineOf, resumesOf } from "../lines.js";
import { t } from "../messages.js";
import { card, empty, facts, field, select } from "../parts.js";
import { choose } from "../place.js";

const PERCENT = { range: [-2, 102], suffix: "%" };
const BY_TIME = { along: "time", range: {} };
const SOFTWARE = ["host", "os", "architecture", "python_implementation", "python_version", "backend", "default_dtype"];

export class System {
  #choice = h("div.controls");
  #charts = new Keyed(h("div.grid.wide"));
  #tables = h("div.grid.wide");
  element = h("div.stack", {}, this.#choice, this.#charts.element, this.#tables);

  async update({ run }) {
    const worker = run.workers.find((each) => each.worker === run.worker);
    if (!worker) return render(this.#tables, empty("system.none"));
    const machines = Map.groupBy(run.workers, (each) => each.machine);
    const options = [...machines.keys()].map((each) => [each, each]);
    const onChoice = (machine) => choose({ worker: machines.get(machine)[0].worker });
    render(this.#choice, field(t("machine"), select("machine", t("machine"), options, worker.machine, onChoice)));

    const locals = await Promise.all(machines.get(worker.machine).map((each) => recordsOf(run, each.worker)));
    const own = locals.find((each) => each.worker === run.worker).series;
    render(this.#tables, card(t("system.hardware"), hardwareOf(worker, own)), card(t("system.software"), softwareOf(worker)));
    const resumes = resumesOf(run, BY_TIME);
    for (const [chart, { lines, scale }] of this.#charts.hold(chartsOf(locals, own), (x) => x.title, (x) => new Chart(x.title))) {
      await chart.draw(lines, { along: "time", zooms: false, resumes, ...scale });
    }
  }
}

/** A worker's series of the machine and of its speed, by name. */
async function recordsOf(run, worker) {
  const own = { ...run, worker };
  const { names } = await about(own, "run");
  const speeds = (names.progress ?? []).filter((each) => ["examples_per_second", "waiting_share"].includes(each));
  const wanted = [...(names.system ?? []).map((name) => ["system", name]), ...speeds.map((name) => ["progress", name])];
  const pairs = wanted.map(async ([split, name]) => [name, await fetchSeries(own, split, name, {})]);
  return { worker, series: new Map(await Promise.all(pairs)) };
}

function chartsOf(locals, own) {
  const line = (series, label, factor = 1) =>
    series ? [{ ...lineOf({ ...series, values: series.values.map((each) => factor * each) }, BY_TIME), label }] : [];
  const ofEach = (name, factor) =>
    locals.flatMap(({ worker, series }) =>
      line(series.get(name), locals.length > 1 ? `${t("worker")} ${worker}` : t("system.process"), factor),
    );
  const names = new Set(locals.flatMap(({ series }) => [...series.keys()]));
  const gpus = [...names].filter((name) => name.endsWith("/memory_percent"));
  const charts = [
    [t("system.memory"), [...ofEach("process_memory_percent"), ...line(own.get("host_memory_percent"), t("machine"))], PERCENT],
    [t("system.processor"), ofEach("processor_percent"), PERCENT],
    ...gpus.map((name) => [t("system.device_memory", { device: name.split("/")[0] }), ofEach(name), PERCENT]),
    [t("examples_per_second"), ofEach("examples_per_second"), {}],
    [t("system.waiting"), ofEach("waiting_share", 100), PERCENT],
  ];
  return charts
    .filter(([, lines]) => lines.length)
    .map(([title, lines, scale]) => ({ title, scale, lines: lines.map((each, n) => ({ ...each, color: distinct(n) })) }));
}

function hardwareOf({ hardware }, series) {
  const usage = (name, peakName) => {
    const values = series.get(name)?.values ?? [];
    const peaks = [...values, ...(series.get(peakName)?.values ?? [])];
    const most = peaks.length ? Math.max(...peaks) : null;
    return t("system.usage", { now: format.bytes(values.at(-1)), most: format.bytes(most) });
  };
  const devices = hardware.devices ?? [];
  const gpus = devices.map((each) => each.name).filter((name) => series.has(`${name}/tensor_memory`));
  const device = ({ name, model, driver, memory }) =>
    h("p", {}, h("code", {}, name), " ", [model, driver, memory && format.bytes(memory)].filter(Boolean).join(" · "));
  return facts([
    [t("system.process_memory"), usage("process_memory", "peak_process_memory")],
    [t("system.tensor_memory"), usage("tensor_memory", "peak_tensor_memory")],
    ...gpus.map((name) => [`${t("system.tensor_memory")} · ${name}`, usage(`${name}/tensor_memory`, `${name}/peak_tensor_memory`)]),
    [t("system.memory"), format.bytes(hardware.memory)],
    [t("system.processors"), format.whole(hardware.processors)],
    [t("system.devices"), devices.map(device)],
  ]);
}

function softwareOf({ software }) {
  const rows = SOFTWARE.map((key) => [t(`software.${key}`), software[key]]);
  return facts([...rows, ["Rushlight", software.rushlight], ["NumPy", software.numpy]].map(([name, x]) => [name, format.flag(x)]));
}
