// Put a finding into words.

import { h } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";
import { rich, t } from "./messages.js";
import { address } from "./place.js";

const MOST_LAYERS = 12;
const VALUES = {
  name: (name) => h("code", {}, name),
  split: (split) => t(`split.${split}`),
  share: format.share,
};

function linksOf({ layers, types }) {
  return layers.slice(0, MOST_LAYERS).map((name, n) => {
    const href = address({ layer: name, tensor: null }, "model");
    return h("a", { href, "data-key": `to ${name}` }, h("code", {}, format.layerName({ name, type: types[n] })));
  });
}

export const titleOf = ({ key }) => t(`finding.${key}`);

export function sentenceOf(finding) {
  const { key, step, values } = finding;
  const words = Object.entries(values).map(([name, x]) => [name, (VALUES[name] ?? format.number)(x)]);
  const place = { step: format.whole(step), layer: linksOf(finding)[0] };
  return rich(`finding.${key}.text`, { ...Object.fromEntries(words), ...place });
}

export function findingCard(finding) {
  const { key, severity, step, layers } = finding;
  const others = linksOf(finding).slice(1);
  const rest = layers.length > MOST_LAYERS && `+${layers.length - MOST_LAYERS}`;
  return h(
    `article.card.finding.${severity}`,
    { "data-finding": key },
    h("header", {}, icon(severity), h("h2", {}, titleOf(finding)), h("small", {}, t("at_step", { step: format.whole(step) }))),
    h("p", {}, sentenceOf(finding)),
    others.length > 0 && h("p.others", {}, t("findings.also"), others, rest),
    h("p.advice", {}, h("strong", {}, t("findings.advice")), t(`finding.${key}.advice`)),
  );
}
