// What surrounds every page: navigation, and the choice of run, worker, language and theme.

import { distinct } from "./colors.js";
import { h, render } from "./dom.js";
import { icon } from "./icons.js";
import { LANGUAGES, language, t } from "./messages.js";
import { field, select, status, swatch } from "./parts.js";
import { PAGES, address, allChosen, choose, ofRun, page } from "./place.js";
import { prefer, theme } from "./preferences.js";

export const MOST_COMPARED = 7;

const [navigation, settings, heading, choices] = [h("nav"), h("div.settings"), h("h1"), h("div.choices")];
const skip = h("a.skip", { href: "#main" });
const brand = h("div.brand", {}, h("img", { src: "static/flame.svg", alt: "" }), "Rushlight");
document.getElementById("sidebar").append(skip, brand, navigation, settings);
document.getElementById("toolbar").append(heading, choices);

export function showSidebar(findings = []) {
  render(skip, t("skip"));
  render(heading, t(`page.${page()}`));
  render(navigation, PAGES.map((name) => link(name, name === "findings" ? findings : [])));
  const onclick = () => prefer("theme", theme() === "dark" ? "light" : "dark");
  const pressed = String(theme() === "dark");
  render(
    settings,
    select("language", t("language"), Object.entries(LANGUAGES), language, (x) => prefer("lang", x)),
    h("button", { onclick, "data-key": "theme", "aria-label": t("dark"), title: t("dark"), "aria-pressed": pressed }, icon("theme")),
    language !== "en" && h("small", {}, t("translated")),
  );
}

function link(name, findings) {
  const attributes = { href: address({}, name), "data-key": name, "aria-current": name === page() && "page" };
  const badge = findings.length > 0 && h(`b.badge.${findings[0].severity}`, {}, findings.length);
  return h("a", attributes, icon(name), h("span", {}, t(`page.${name}`)), badge);
}

export function showChoices({ listing, row, run, others }) {
  document.title = [row?.name, t(`page.${page()}`), "Rushlight"].filter(Boolean).join(" · ");
  if (!row) return render(choices);
  const runs = listing.runs.map(({ id, name }) => [id, name]);
  const workers = run?.workers.map((each) => [each.worker, `${each.worker} · ${each.machine}`]) ?? [];
  render(
    choices,
    field(t("run"), others.length > 0 && swatch(distinct(0)), select("run", t("run"), runs, row.id, (id) => choose(ofRun(id)))),
    status(row.status),
    page() === "overview" && comparison(listing, row, others),
    workers.length > 0 && field(t("worker"), select("worker", t("worker"), workers, run.worker, (worker) => choose({ worker }))),
  );
}

function comparison(listing, row, others) {
  const taken = [row, ...others].map((each) => each.id);
  const free = listing.runs.filter((each) => !each.problem && !taken.includes(each.id));
  const chip = ({ id, name }, n) => {
    const onclick = () => choose({ with: allChosen("with").filter((each) => each !== id) });
    const attributes = { onclick, "data-key": `without ${id}`, "aria-label": t("compare.remove", { name }) };
    return h("button.chip", attributes, swatch(distinct(n + 1)), h("span", {}, name), icon("close"));
  };
  const options = [["", t("compare.add")], ...free.map(({ id, name }) => [id, name])];
  const add = (id) => choose({ with: [...taken.slice(1), id] });
  const hasRoom = free.length > 0 && others.length < MOST_COMPARED;
  return [others.map(chip), hasRoom && select("compare", t("compare.add"), options, "", add)];
}
