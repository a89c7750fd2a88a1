// Start Plotly, which the page has already begun to download if it has charts.

import { Offline } from "./api.js";

let loading;

function run(src) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}

async function load() {
  try {
    await run("static/plotly.js");
    // The server cuts that down by the look of its source, which a new release may defeat.
    if (!window.Plotly) await run("static/plotly-whole.js");
  } catch {
    loading = null;
    throw new Offline();
  }
}

export const loadPlotly = () => (loading ??= load());
