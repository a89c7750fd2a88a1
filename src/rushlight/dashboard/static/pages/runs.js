// The table of runs.

import { url } from "../api.js";
import { h, render } from "../dom.js";
import * as format from "../format.js";
import { t } from "../messages.js";
import { download, field, paged, status } from "../parts.js";
import { address, allChosen, choose, chosen, ofRun } from "../place.js";
import { MOST_COMPARED } from "../shell.js";

const [MOST_METRICS, MOST_FLAGS, PAGE_SIZE] = [12, 80, 200];
/** These differ between any two runs, and other columns say the same. */
const REPEATED_FLAGS = ["save_dir", "comment", "resume"];
const collator = new Intl.Collator(undefined, { numeric: true });

export class Runs {
  #table = h("div.card.scrolls", { tabindex: 0, role: "region", "aria-label": t("page.runs") });
  #actions = h("div.actions");
  #more = h("div");
  element = h(
    "div.stack",
    {},
    h(
      "div.controls",
      {},
      h("input", {
        type: "search",
        value: chosen("filter"),
        placeholder: t("runs.filter"),
        "aria-label": t("runs.filter"),
        oninput: ({ target }) => choose({ filter: target.value || null }),
      }),
      field(
        t("runs.all_flags"),
        h("input", {
          type: "checkbox",
          checked: Boolean(chosen("flags")),
          onchange: ({ target }) => choose({ flags: target.checked ? "all" : null }),
        }),
      ),
      this.#actions,
    ),
    this.#table,
    this.#more,
  );

  update({ listing }) {
    const words = (chosen("filter") ?? "").toLowerCase().split(/\s+/);
    const runs = listing.runs.filter((run) => words.every((each) => searchable(run).includes(each)));
    const columns = [...factColumns(), ...metricColumns(runs), ...flagColumns(runs), startedColumn()];
    const ticked = [...allChosen("run"), ...allChosen("with")];
    const [shown, more] = paged(sorted(runs, columns), "rows", PAGE_SIZE);
    const head = h("tr", {}, h("td"), columns.map(heading));
    const body = shown.map((run) => rowOf(run, columns, ticked));
    render(this.#table, h("table.list", {}, h("thead", {}, head), h("tbody", {}, body)));
    render(this.#more, more);
    render(
      this.#actions,
      h("span.muted", {}, t("runs.count", { shown: format.whole(runs.length), count: format.whole(listing.runs.length) })),
      download(url("runs.csv")),
      ticked.length > 1 && h("a.primary", { href: address({}, "overview") }, t("runs.compare", { count: ticked.length })),
    );
  }
}

function searchable({ name, comment, model, flags = {} }) {
  const pairs = Object.entries(flags).map(([key, value]) => `${key}=${format.flag(value)}`);
  return [name, comment, model, ...pairs].join(" ").toLowerCase();
}

// A column has a `key`, a `label`, the `value` that sorts it, and a way to `show` that.

function factColumns() {
  const fact = (key, show, isNumber) => ({ key, label: t(key), value: (run) => run[key], show, isNumber });
  const name = (text, run) => [
    h("a", { href: address({ ...ofRun(run.id), with: null }, "overview"), "data-key": `open ${run.id}` }, text),
    run.comment && h("small", { title: run.comment }, run.comment),
  ];
  return [
    { ...fact("name", name), label: t("run") },
    fact("status", status),
    fact("model", format.flag),
    fact("steps", format.whole, true),
    fact("seconds", format.duration, true),
  ];
}

const startedColumn = () => ({ key: "started", label: t("started"), value: (run) => run.started, show: format.moment });

function metricColumns(runs) {
  const columns = ["test", "validation", "train"].flatMap((split) => {
    const names = new Set(runs.flatMap((run) => Object.keys(run.metrics?.[split] ?? {})));
    return [...names].map((name) => {
      const metric = (run) => run.metrics?.[split]?.[name];
      const rises = runs.some((run) => metric(run)?.goal === "maximum");
      const values = runs.map((run) => metric(run)?.best).filter((each) => each != null);
      const top = values.length > 1 && Math[rises ? "max" : "min"](...values);
      const show = (value) => h(value === top ? "mark" : "span", {}, format.number(value));
      const over = t("best", { split: t(`split.${split}`) });
      return { key: `${split}/${name}`, label: name, over, value: (run) => metric(run)?.best, show, isNumber: true, rises };
    });
  });
  return columns.slice(0, MOST_METRICS);
}

function flagColumns(runs) {
  const pairs = runs.flatMap((run) => Object.entries(run.flags ?? {}));
  const differ = (own) => new Set(own.map(([, value]) => format.flag(value))).size > 1;
  return [...Map.groupBy(pairs, ([name]) => name)]
    .filter(([name, own]) => chosen("flags") || (!REPEATED_FLAGS.includes(name) && differ(own)))
    .slice(0, MOST_FLAGS)
    .map(([name]) => {
      const value = (run) => (Object.hasOwn(run.flags ?? {}, name) ? run.flags[name] : null);
      return { key: `flag/${name}`, label: name, over: t("flag"), value, show: format.flag };
    });
}

const order = () => ({ key: chosen("sort") ?? "started", falls: chosen("sort") === null || chosen("order") === "down" });

/** Runs without a value come last, in either direction. */
function sorted(runs, columns) {
  const { key, falls } = order();
  const value = columns.find((each) => each.key === key)?.value ?? (() => null);
  return runs.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    const areNumbers = typeof a === "number" && typeof b === "number";
    return (falls ? -1 : 1) * (areNumbers ? a - b : collator.compare(format.flag(a), format.flag(b)));
  });
}

function heading({ key, label, over, isNumber, rises }) {
  const now = order();
  const willFall = now.key === key ? !now.falls : rises;
  const onclick = () => choose({ sort: key, order: willFall ? "down" : null });
  const sort = now.key === key && (now.falls ? "descending" : "ascending");
  const button = h("button", { onclick, "data-key": `sort ${key}` }, over && h("small", {}, over), h("span", {}, label));
  return h("th", { scope: "col", "aria-sort": sort, class: isNumber && "number" }, button);
}

function rowOf(run, columns, ticked) {
  const isTicked = ticked.includes(run.id);
  const onchange = () => {
    const [first, ...rest] = isTicked ? ticked.filter((each) => each !== run.id) : [...ticked, run.id];
    choose({ ...(first === ticked[0] ? {} : ofRun(first)), with: rest });
  };
  const box = h("input", {
    type: "checkbox",
    checked: isTicked,
    disabled: isTicked ? ticked.length === 1 : Boolean(run.problem) || ticked.length > MOST_COMPARED,
    onchange,
    "aria-label": run.name,
    "data-key": `tick ${run.id}`,
  });
  const cell = ({ value, show, isNumber }) => h("td", { class: isNumber && "number" }, show(value(run), run));
  const cells = (run.problem ? columns.slice(0, 2) : columns).map(cell);
  const problem = run.problem && h("td.problem", { colspan: columns.length - 2 }, run.problem);
  return h("tr", { class: isTicked && "ticked" }, h("td", {}, box), cells, problem);
}
