// Turn the server's series into lines, along the axis and within the steps that are chosen.

import { about } from "./api.js";
import { chosen, chosenNumber } from "./place.js";

export const AXES = ["step", "pass", "time"];
const BUCKETS = 600;
/** Fewer points are evaluations, each of which counts. */
const FEWEST_SMOOTHED = 40;

export const axis = () => (AXES.includes(chosen("axis")) ? chosen("axis") : "step");
export const smoothing = () => Math.min(Math.max(chosenNumber("smoothing", 0.3), 0), 1);

export function stepRange() {
  const [first, last] = ["from", "to"].map((name) => chosenNumber(name)).map((x) => x && Math.round(x));
  return first !== null && last !== null && last < first ? { first: last, last: first } : { first, last };
}

export function fetchSeries(run, split, name, range = stepRange()) {
  return about(run, "series", { split, name, buckets: BUCKETS, ...range });
}

/** The place of the first value that is not less than `x`. */
export function bisect(sorted, x) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function interpolate(xs, ys, x) {
  const n = bisect(xs, x);
  if (n === 0 || n === xs.length) return +ys[Math.min(n, xs.length - 1)];
  return +ys[n - 1] + ((ys[n] - ys[n - 1]) * (x - xs[n - 1])) / (xs[n] - xs[n - 1]);
}

/** Layers and resumes know no pass. Give a function that finds a step's by the training loss. */
export async function passesOf(run) {
  const name = run.names.train?.[0];
  if (axis() !== "pass" || name === undefined) return () => NaN;
  const { steps, epochs } = await fetchSeries(run, "train", name, {});
  return (step) => interpolate(steps, epochs, step);
}

/** In order of x whatever was logged, so that no line runs backwards. */
export function lineOf(series, { passes, along = axis(), range = stepRange() } = {}) {
  const start = Math.max(bisect(series.steps, range.first ?? -Infinity) - 1, 0);
  const end = bisect(series.steps, (range.last ?? Infinity) + 1) + 1;
  const xOf = {
    step: (n) => series.steps[n],
    pass: (n) => (series.epochs ? +series.epochs[n] : passes(series.steps[n])),
    time: (n) => +series.seconds[n],
  }[along];
  const points = [...series.steps.keys()]
    .slice(start, end)
    .map((n) => ({ x: xOf(n), y: +series.values[n], step: series.steps[n] }))
    .filter(({ x }) => Number.isFinite(x))
    .sort((a, b) => a.x - b.x);
  const column = (name) => points.map((each) => each[name]);
  return { x: column("x"), y: column("y"), steps: column("step") };
}

/** A line with its `trend`: a centred average, which unlike a trailing one does not lag. */
export function smoothedLineOf(series) {
  const { x, y } = lineOf(series.means ?? series);
  const reach = y.length < FEWEST_SMOOTHED ? 0 : Math.ceil(smoothing() * y.length * 0.06);
  return { ...lineOf(series), trend: reach ? { x, y: y.map((_, n) => average(y, n, reach)) } : null };
}

function average(values, at, reach) {
  if (!Number.isFinite(values[at])) return NaN;
  const half = Math.min(reach, at); // a loss falls fastest at first, where a lopsided window would lie
  let [total, weights] = [0, 0];
  for (let n = at - half; n <= at + half; n++) {
    if (!Number.isFinite(values[n])) continue;
    const weight = half + 1 - Math.abs(n - at);
    total += weight * values[n];
    weights += weight;
  }
  return total / weights;
}

/** Where a run was resumed. */
export function resumesOf(run, { passes, along = axis() } = {}) {
  return run.resumes.map(({ step, seconds }) =>
    along === "pass" ? passes(step) : { step, time: seconds }[along],
  );
}
