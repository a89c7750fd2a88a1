// What looks wrong with a run, and what has been looked for.

import { about } from "../api.js";
import { h, render } from "../dom.js";
import { findingCard } from "../finding.js";
import { icon } from "../icons.js";
import { t } from "../messages.js";
import { card, notice } from "../parts.js";

/** Each check is named by the first of its findings. */
const CHECKS = [
  { keys: ["nan_loss", "nan_activation", "nan_gradient", "nan_parameter"], needs: "losses" },
  { keys: ["exploding_gradients"], needs: "layers" },
  { keys: ["vanishing_gradients", "no_gradient"], needs: "layers" },
  { keys: ["dead_units"], needs: "layers" },
  { keys: ["high_ratio", "low_ratio"], needs: "layers" },
  { keys: ["overfitting"], needs: "held_out" },
  { keys: ["stalled"], needs: "losses" },
];

export class Findings {
  element = h("div.findings");
  #has = {};

  async update({ run }) {
    const hasLoss = (split) => run.names[split]?.some((name) => /loss/i.test(name));
    const { layers } = await about(run, "layers", { buckets: 0 });
    this.#has = { layers: layers.length, losses: hasLoss("train"), held_out: hasLoss("test") || hasLoss("validation") };
  }

  showFindings(findings) {
    const row = ({ keys, needs }) => {
      const severity = findings.find((each) => keys.includes(each.key))?.severity;
      const state = severity ?? (this.#has[needs] ? "healthy" : "unknown");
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
