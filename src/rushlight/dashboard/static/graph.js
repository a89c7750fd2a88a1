// The model's layers as buttons, over a drawing of their connections.

import { h, svg } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";
import { NODE, arranged } from "./layout.js";
import { t } from "./messages.js";
import { choose } from "./place.js";

const MOVES = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" };

/** `troubles` maps a layer's name to the severity of its worst finding. */
export function graphOf({ layers, edges }, current, troubles) {
  const names = layers.map((each) => each.name);
  const known = new Set(names);
  const { places, paths, width, height } = arranged(names, edges.filter((x) => x.every((end) => known.has(end))));
  const isLit = ({ from, to }) => from === current || to === current;
  const path = (each) => {
    const kind = isLit(each) ? "lit" : "dim";
    return svg("path", { d: each.d, class: `edge ${kind}`, "marker-end": `url(#${kind})` });
  };
  return h(
    "div.graph",
    { style: pixels({ width, height }), role: "group", "aria-label": t("model.layers"), onkeydown },
    svg("svg", { width, height }, ["dim", "lit"].map(arrow), paths.sort((a, b) => isLit(a) - isLit(b)).map(path)),
    layers.map((each) => node(each, places.get(each.name), each.name === current, troubles.get(each.name))),
  );
}

const pixels = (sizes) => Object.fromEntries(Object.entries(sizes).map(([name, x]) => [name, `${x}px`]));

function arrow(id) {
  const attributes = { id, viewBox: "0 0 6 6", refX: 5, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" };
  return svg("marker", { ...attributes, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0 0 6 3 0 6z", class: id }));
}

function node(layer, { x, y }, isCurrent, trouble) {
  const attributes = {
    class: [layer.parameter_count && "learns", trouble].filter(Boolean).join(" "),
    style: pixels({ left: x, top: y, ...NODE }),
    title: format.layerName(layer),
    tabindex: isCurrent ? 0 : -1, // one stop for Tab, however many layers: the arrows do the rest
    "aria-pressed": String(isCurrent),
    "data-key": `layer ${layer.name}`,
    onclick: () => choose({ layer: layer.name, tensor: null }),
  };
  const count = layer.parameter_count > 0 && h("small", {}, format.compact(layer.parameter_count));
  const title = h("span", {}, h("strong", {}, layer.type), trouble ? icon(trouble) : count);
  return h("button.node", attributes, title, h("code", {}, layer.name));
}

function onkeydown(event) {
  const next = event.target[MOVES[event.key]];
  if (!next?.matches(".node")) return;
  event.preventDefault();
  next.focus();
  next.click();
}
