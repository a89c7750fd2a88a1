// Line drawings on a grid of 24.

import { svg } from "./dom.js";

const RING = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";
const PATHS = {
  runs: "M4 5h16v14H4zM4 10h16M4 14.5h16M9 5v14",
  overview: "M4 4v16h16M7.5 6c1.5 8 5 10 12 10",
  model: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  system: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  activations: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  findings: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 21 21",
  error: `${RING}M9 9l6 6M15 9l-6 6`,
  warning: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  healthy: `${RING}M8 12.5l3 3 5-6.5`,
  unknown: `${RING}M8.5 12h7`,
  download: "M12 4v11M7.5 11 12 15.5 16.5 11M5 20h14",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5",
  close: "M7 7l10 10M17 7 7 17",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
