// Lines as Plotly's traces and layout.

import { ALARM } from "./colors.js";
import * as format from "./format.js";
import { t } from "./messages.js";
import { AXIS } from "./plot.js";

const MOST_DOTTED = 30;
/** Past so many lines, the pointer picks one, and otherwise all. */
export const FEW_LINES = 8;
const HEALTHY = { low: 1e-4, middle: 1e-3, high: 1e-2 };
const GREEN = "rgba(34, 170, 100, ALPHA)";
const GREY = "rgba(128, 136, 156, 0.8)";

/** Gives `traces`, `layout`, the `unit` that x has been divided by, and its `caption`. */
export function figureOf(lines, { along, log, band, resumes = [], range, suffix }) {
  const [left, right] = extent(lines.flatMap((line) => line.x));
  const [unit, name] = along === "time" ? timeUnit(right) : [1, along];
  const scaled = (xs) => xs.map((each) => each / unit);
  const marks = scaled(resumes.filter((each) => each >= left && each <= right));
  const traces = lines.flatMap((line, n) => tracesOf(line, n, scaled, lines.length > FEW_LINES));
  const values = [...lines.flatMap((line) => line.y), ...(band ? [HEALTHY.low, HEALTHY.high] : [])];
  const isLog = log && values.some((each) => each > 0);
  const layout = {
    xaxis: {
      ...AXIS,
      showgrid: false,
      showline: true,
      showspikes: lines.length <= FEW_LINES,
      spikemode: "across",
      spikethickness: -1,
      spikedash: "solid",
      spikecolor: GREY,
      nticks: 8,
    },
    yaxis: { ...AXIS, fixedrange: true, ticksuffix: suffix, ...(isLog ? logTicks(values, band) : linearTicks(range)) },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: [...(band ? bandShapes() : []), ...marks.map(resumeShape)],
    annotations: marks.slice(-1).map(resumeLabel),
    hovermode: lines.length > FEW_LINES ? "closest" : "x",
    hoverdistance: -1,
  };
  return { traces, layout, unit, caption: t(`axis.${name}`) };
}

function tracesOf(line, meta, scaled, isCrowded) {
  const { color, dash, trend } = line;
  const [x, width] = [scaled(line.x), isCrowded ? 1.25 : 2];
  const traces = [
    {
      x,
      y: line.y,
      meta,
      mode: x.length <= MOST_DOTTED && (!isCrowded || x.length === 1) ? "lines+markers" : "lines",
      line: trend ? { color, width: 1 } : { color, width, dash },
      marker: { size: 5 },
      opacity: trend ? 0.28 : 1,
      hoverinfo: "none",
    },
  ];
  if (trend) {
    traces.push({ x: scaled(trend.x), y: trend.y, mode: "lines", line: { color, width, dash }, hoverinfo: "skip" });
  }
  // NaN and infinity have no height, so they are crosses along the top.
  const lost = x.filter((_, n) => !Number.isFinite(line.y[n]));
  if (lost.length) {
    const marker = { symbol: "x-thin", size: 7, line: { color: ALARM, width: 2 } };
    traces.push({ x: lost, y: lost.map(() => 0.96), meta, yaxis: "y2", mode: "markers", marker, hoverinfo: "none" });
  }
  return traces;
}

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const each of values.filter(Number.isFinite)) [low, high] = [Math.min(low, each), Math.max(high, each)];
  return [low, high];
}

function timeUnit(seconds) {
  if (seconds > 3 * 3600) return [3600, "hours"];
  return seconds > 300 ? [60, "minutes"] : [1, "seconds"];
}

export function linearTicks(range) {
  return { type: "linear", range, exponentformat: "power", minexponent: 4, nticks: 7 };
}

/** Plotly's own crowd each other, and change their notation from one chart to the next. */
function logTicks(values, hasBand) {
  const [low, high] = extent(values.map(Math.log10));
  const decades = high - low;
  const range = hasBand ? [low - 0.5, high + 0.5] : undefined; // a band needs room to look like one
  if (decades >= 2) return { type: "log", range, dtick: Math.ceil(decades / 6), exponentformat: "power" };
  if (decades < 0.8) return { type: "log", tickformat: ".4~g", minorloglabels: "complete", nticks: 6 };
  const powers = [0, 1, 2, 3].map((n) => 10 ** (Math.floor(low) + n));
  const tickvals = powers.flatMap((each) => [each, 2 * each, 5 * each]);
  return { type: "log", tickvals, ticktext: tickvals.map((each) => format.number(each)) };
}

function bandShapes() {
  const across = { xref: "paper", x0: 0, x1: 1, layer: "below" };
  const [fillcolor, color] = ["0.11", "0.7"].map((alpha) => GREEN.replace("ALPHA", alpha));
  return [
    { ...across, type: "rect", y0: HEALTHY.low, y1: HEALTHY.high, fillcolor, line: { width: 0 } },
    { ...across, type: "line", y0: HEALTHY.middle, y1: HEALTHY.middle, line: { color, width: 1, dash: "dash" } },
  ];
}

function resumeShape(x) {
  return { type: "line", yref: "paper", x0: x, x1: x, y0: 0, y1: 1, line: { color: GREY, width: 1, dash: "dot" } };
}

function resumeLabel(x) {
  return { x, y: 1, yref: "paper", text: t("chart.resumed"), showarrow: false, xanchor: "left", yanchor: "top" };
}
