// What the run takes of one machine, what that machine is, and how all workers keep pace.

import { about } from "../api.js";
import { Chart } from "../chart.js";
import { NEUTRAL, distinct } from "../colors.js";
import { Keyed, h, render } from "../dom.js";
import { extent } from "../figure.js";
import * as format from "../format.js";
import { fetchSeries, lineOf, resumesOf } from "../lines.js";
import { t } from "../messages.js";
import { card, empty, facts, field, select } from "../parts.js";
import { choose } from "../place.js";

const PERCENT = { range: [-2, 102], suffix: "%" };
const BY_TIME = { along: "time", range: {} };
const SPEEDS = ["examples_per_second", "waiting_share"];
const SHARING = ["peer_waiting_share", "staleness", "updates_per_second"];
const SOFTWARE = ["host", "os", "architecture", "python_implementation", "python_version", "backend", "default_dtype"];

export class System {
  #choice = h("div.controls");
  #charts = new Keyed(h("div.grid.wide"));
  #tables = h("div.grid.wide");
  #heading = h("h2.large");
  #shared = new Keyed(h("div.grid"));
  element = h("div.stack", {}, this.#choice, this.#charts.element, this.#heading, this.#shared.element, this.#tables);

  async update({ run }) {
    const worker = run.workers.find((each) => each.worker === run.worker);
    if (!worker) return render(this.#tables, empty("system.none"));
    const machines = Map.groupBy(run.workers, (each) => each.machine);
    const options = [...machines.keys()].map((each) => [each, each]);
    const onChoice = (machine) => choose({ worker: machines.get(machine)[0].worker });
    render(this.#choice, field(t("machine"), select("machine", t("machine"), options, worker.machine, onChoice)));

    const isLocal = (split, name) => split === "system" || (split === "progress" && SPEEDS.includes(name));
    const isShared = (split, name) => split === "progress" && SHARING.includes(name);
    const [locals, all] = await Promise.all([recordsOf(run, machines.get(worker.machine), isLocal), recordsOf(run, run.workers, isShared)]);
    const own = locals.find((each) => each.worker === run.worker).series;
    render(this.#tables, card(t("system.hardware"), hardwareOf(worker, own)), card(t("system.software"), softwareOf(worker)));
    const held = (place, charts) =>
      place.hold(charts.filter((x) => x.lines.length), (x) => x.title, (x) => new Chart(x.title, x.hint));
    const [ofMachine, ofAll] = [held(this.#charts, chartsOfMachine(locals, own)), held(this.#shared, chartsOfAll(all))];
    render(this.#heading, ofAll.length > 0 && t("system.all_workers"));
    for (const [chart, { lines, scale }] of [...ofMachine, ...ofAll]) {
      await chart.draw(lines, { along: "time", zooms: false, resumes: resumesOf(run, BY_TIME), ...scale });
    }
  }
}

/** For each worker, its wanted `series` by name, and the `label` and `color` of its lines. */
function recordsOf(run, workers, isWanted) {
  const record = async ({ worker }) => {
    const own = { ...run, worker };
    const { names } = await about(own, "run");
    const pairs = Object.entries(names).flatMap(([split, all]) =>
      all.filter((name) => isWanted(split, name)).map(async (name) => [name, await fetchSeries(own, split, name, {})]),
    );
    const role = t(names.progress?.includes("updates_per_second") ? "system.server" : "worker");
    const label = run.workers.length > 1 ? `${role} ${worker}` : t("system.process");
    return { worker, label, color: distinct(worker), series: new Map(await Promise.all(pairs)) };
  };
  return Promise.all(workers.map(record));
}

function linesOf(records, name, factor = 1) {
  const line = ({ series, label, color }) => {
    const values = series.get(name).values.map((each) => factor * each);
    return { ...lineOf({ ...series.get(name), values }, BY_TIME), label, color };
  };
  return records.filter(({ series }) => series.has(name)).map(line);
}

function chartsOfMachine(locals, own) {
  const names = new Set(locals.flatMap(({ series }) => [...series.keys()]));
  const gpus = [...names].filter((name) => name.endsWith("/memory_percent"));
  const host = linesOf([{ series: own, label: t("machine"), color: NEUTRAL }], "host_memory_percent");
  return [
    [t("system.memory"), [...linesOf(locals, "process_memory_percent"), ...host], PERCENT],
    [t("system.processor"), linesOf(locals, "processor_percent"), PERCENT],
    ...gpus.map((name) => [t("system.device_memory", { device: name.split("/")[0] }), linesOf(locals, name), PERCENT]),
    [t("examples_per_second"), linesOf(locals, "examples_per_second"), {}],
    [t("system.waiting"), linesOf(locals, "waiting_share", 100), PERCENT],
  ].map(([title, lines, scale]) => ({ title, lines, scale }));
}

/** A slow worker shows only beside the others, so these take in every machine. */
function chartsOfAll(records) {
  return SHARING.map((name) => {
    const isShare = name.endsWith("_share");
    const lines = linesOf(records, name, isShare ? 100 : 1);
    const top = Math.max(extent(lines.flatMap((line) => line.y))[1], 1);
    const scale = isShare ? PERCENT : { range: [-0.02 * top, 1.05 * top] };
    return { title: t(`system.${name}`), hint: t(`system.${name}.hint`), lines, scale };
  });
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
