// The one place that calls Plotly. It reads labels as HTML, so it is never given a user's text:
// titles, legends and tooltips are elements of our own.

import { h } from "./dom.js";
import { loadPlotly } from "./library.js";
import { language } from "./messages.js";

const CONFIG = { displayModeBar: false, showTips: false, showAxisDragHandles: false, doubleClick: false };
const RULE = "rgba(128, 136, 156, 0.18)";

export const AXIS = { gridcolor: RULE, linecolor: RULE, zeroline: false, automargin: true, ticklabelstandoff: 6 };

const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!target.isConnected) {
      resizing.unobserve(target);
      window.Plotly.purge(target);
    } else if (contentRect.width && Math.abs(contentRect.width - target.layout.width) > 1) {
      window.Plotly.relayout(target, { width: contentRect.width, height: contentRect.height });
    }
  }
});

export class Plot {
  element = h("div.plot", { role: "img" });
  #listeners;

  /** `listeners` are by Plotly's names for events, without their prefix. */
  constructor(label, listeners = {}) {
    this.element.ariaLabel = label;
    this.#listeners = Object.entries(listeners);
    // No sooner, so that Plotly starts while the server reads the points. `draw` reports a failure.
    loadPlotly().catch(() => {});
  }

  async draw(traces, layout) {
    await loadPlotly();
    const { element } = this;
    if (!element.isConnected) return;
    const common = {
      width: element.clientWidth,
      height: element.clientHeight,
      margin: { l: 48, r: 18, t: 10, b: 33 }, // a chart whose labels need more is drawn twice
      paper_bgcolor: "rgba(0, 0, 0, 0)",
      plot_bgcolor: "rgba(0, 0, 0, 0)",
      font: { family: getComputedStyle(element).fontFamily, size: 11 },
      separators: { de: ",.", ru: ", " }[language] ?? ".,",
      showlegend: false,
    };
    await window.Plotly.react(element, traces, { ...common, ...layout }, CONFIG);
    for (const [name, listener] of this.#listeners.splice(0)) element.on(`plotly_${name}`, listener);
    if (!element.classList.contains("drawn")) resizing.observe(element);
    element.classList.add("drawn");
    await new Promise((resolve) => setTimeout(resolve)); // show this one before drawing the next
  }
}
