// What looks wrong with a run, and what has been looked for.

import { about } from "../api.js";
import { h, render } from "../dom.js";
import { findingCard } from "../finding.js";
import { icon } from "../icons.js";
import { t } from "../messages.js";
import { card, notice } from "../parts.js";

/** Each check is named by the first of its findings. */
const CHECKS = [
  ["nan_loss", "nan_activation", "nan_gradient", "nan_parameter"],
  ["exploding_gradients"],
  ["vanishing_gradients", "no_gradient"],
  ["dead_units"],
  ["high_ratio", "low_ratio"],
  ["overfitting"],
  ["stalled"],
];

export class Findings {
  element = h("div.findings");

  async update({ run }) {
    const { findings, judged } = await about(run, "findings");
    const row = (keys) => {
      const severity = findings.find((each) => keys.includes(each.key))?.severity;
      const state = severity ?? (judged.includes(keys[0]) ? "healthy" : "unknown");
      const verdict = t(severity ? "findings.found" : `findings.${state}`);
      return h(`li.${state}`, {}, icon(state), h("span", {}, t(`check.${keys[0]}`)), h("small", {}, verdict));
    };
    const clear = notice("healthy", h("strong", {}, t("findings.none")), t("findings.none.hint"));
    render(
      this.element,
      h("div.stack", {}, findings.length ? findings.map(findingCard) : clear),
      card(t("findings.checks"), h("ul.checks", {}, CHECKS.map(row))),
    );
  }
}
