// Small pieces that several pages use.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./messages.js";
import { choose, chosenNumber } from "./place.js";

export const card = (title, ...body) => h("section.card", {}, h("header", {}, h("h2", {}, title)), body);
export const status = (name) => h("span.status", { "data-status": name }, t(`status.${name}`));
export const swatch = (color) => h("span.swatch", { style: { "--color": color } });

export function empty(key, example) {
  const hint = h("p", {}, t(`${key}.hint`));
  return h("div.empty", {}, h("h2", {}, t(key)), hint, example && h("pre", {}, example));
}

export function notice(severity, ...body) {
  return h(`div.notice.${severity}`, {}, icon(severity), h("div", {}, body));
}

export function download(href) {
  return h("a.quiet", { href, download: true, title: t("download") }, icon("download"), "CSV");
}

/** `options` are pairs of value and label. */
export function select(key, label, options, value, onChoice) {
  const onchange = (event) => onChoice(event.target.value);
  const option = ([each, text]) => h("option", { value: each, selected: each === value }, text);
  return h("select", { "data-key": key, "aria-label": label, onchange }, options.map(option));
}

export const field = (label, ...controls) => h("label.field", {}, h("span", {}, label), controls);

/** Pairs of name and value. */
export function facts(pairs) {
  const row = ([name, value]) => h("tr", {}, h("th", { scope: "row" }, name), h("td", {}, value));
  return h("table.facts", {}, h("tbody", {}, pairs.map(row)));
}

/** Each figure is a label, a value and perhaps a remark. */
export function tiles(figures) {
  return figures.map(([label, value, remark]) =>
    h("div.tile", {}, h("span", {}, label), h("strong", {}, value), remark && h("small", {}, remark)),
  );
}

/** The first items of a list that may be too long to draw, and a button for more. */
export function paged(items, name, size) {
  const count = Math.max(chosenNumber(name, size), size);
  const onclick = () => choose({ [name]: count + size });
  const label = t("more", { count: items.length - count });
  const button = items.length > count && h("button.more", { onclick, "data-key": name }, label);
  return [items.slice(0, count), button];
}
