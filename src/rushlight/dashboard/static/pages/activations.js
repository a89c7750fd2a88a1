// Feature maps, and the images, texts and histograms that the run has logged.

import { about, urlAbout } from "../api.js";
import { Keyed, h, render } from "../dom.js";
import * as format from "../format.js";
import { t } from "../messages.js";
import { empty, paged } from "../parts.js";
import { choose, chosenNumber } from "../place.js";
import { Ridges } from "../ridges.js";

const KINDS = ["feature_maps", "image", "text", "histogram"];
const PAGE_SIZE = 24;

export class Activations {
  #steps = [];
  #slider = h("input", { type: "range", min: 0, oninput: () => this.#slide() });
  #label = h("output");
  #controls = h("div.controls", { hidden: true }, h("label.field.grows", {}, h("span", {}, t("axis.step")), this.#slider, this.#label));
  #sections = new Keyed(h("div.stack"));
  #absent = h("div");
  element = h("div.stack", {}, this.#controls, this.#sections.element, this.#absent);

  async update({ run }) {
    const { items } = await about(run, "items");
    const step = chosenNumber("at", Infinity);
    this.#showSteps(items, step);
    render(this.#absent, !items.length && empty("activations.none", 'run.log_image(step, "inputs", images, "NCHW")'));
    const byKind = Map.groupBy(items, (each) => each.kind);
    const kinds = KINDS.filter((kind) => byKind.has(kind));
    for (const [section, kind] of this.#sections.hold(kinds, String, (each) => new Section(each))) {
      await section.update(run, byKind.get(kind), step);
    }
  }

  #showSteps(items, step) {
    const steps = items.filter((each) => each.kind !== "histogram").flatMap((each) => each.versions.map((x) => x.step));
    this.#steps = [...new Set(steps)].sort((a, b) => a - b);
    this.#controls.hidden = this.#steps.length < 2;
    this.#slider.max = this.#steps.length - 1;
    this.#slider.value = this.#steps.findLastIndex((each) => each <= step);
    this.#label.value = this.#slider.ariaValueText = format.whole(this.#steps[this.#slider.value]);
  }

  /** At its end, it follows a live run. */
  #slide() {
    const { value, max } = this.#slider;
    choose({ at: value === max ? null : this.#steps[value] });
  }
}

class Section {
  #kind;
  #cards;
  #more = h("div");

  constructor(kind) {
    this.#kind = kind;
    this.#cards = new Keyed(h(kind === "feature_maps" ? "div.grid.gallery" : "div.grid.loose"));
    const hint = kind === "feature_maps" && h("p.muted", {}, t("item.feature_maps.hint"));
    this.element = h("section.stack", {}, h("div", {}, h("h2.large", {}, t(`item.${kind}`)), hint), this.#cards.element, this.#more);
  }

  async update(run, items, step) {
    const [shown, more] = paged(items, this.#kind, PAGE_SIZE);
    render(this.#more, more);
    const make = ({ name }) => (this.#kind === "histogram" ? new Ridges(name) : { element: h("section.card.item") });
    for (const [part, item] of this.#cards.hold(shown, (each) => each.name, make)) {
      if (part instanceof Ridges) {
        await part.draw((await about(run, "histograms", { kind: "logged", name: item.name })).histograms);
      } else {
        render(part.element, await contentOf(run, item, step));
      }
    }
  }
}

async function contentOf(run, { kind, name, versions }, wanted) {
  const { id, step } = versions.findLast((each) => each.step <= wanted) ?? versions[0];
  const header = h("header", {}, h("h2", {}, name || t("model")), h("small", {}, t("at_step", { step: format.whole(step) })));
  if (kind === "text") return [header, h("pre", { tabindex: 0 }, (await about(run, "item", { id })).text)];
  // Ids are used again after a resume, so the step keeps an old picture out of the way.
  const image = h("img", { src: urlAbout(run, "item", { id, step }), alt: name });
  await image.decode().catch(() => {}); // the last picture stays until this one is ready
  return [header, image];
}
