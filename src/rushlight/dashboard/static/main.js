// Keep the page in step with its address and with the runs.

import { Offline, Refusal, about, get } from "./api.js";
import { h, render } from "./dom.js";
import { language, loadMessages, t } from "./messages.js";
import { empty, notice } from "./parts.js";
import * as place from "./place.js";
import { darkness, theme } from "./preferences.js";
import { MOST_COMPARED, showChoices, showSidebar } from "./shell.js";

const CLASSES = { runs: "Runs", overview: "Overview", model: "Model", system: "System", activations: "Activations", findings: "Findings" };
const pages = {};
const POLL_MILLISECONDS = 1500;
/** The machine may be training, so an update that took long is followed by a longer rest. */
const REST_FACTOR = 4;

const [stage, notices] = ["page", "notices"].map((id) => document.getElementById(id));
let current = {};
let [isBusy, isWanted, timer] = [false, false, null];

/** What pages are given. `row` is the chosen run's in the listing, and `run` its details. */
async function look() {
  const [listing] = await Promise.all([get("runs"), loadMessages()]);
  const readable = listing.runs.filter((each) => !each.problem);
  const usual = readable.find((each) => each.status === "running") ?? readable[0] ?? listing.runs[0];
  place.note(place.chosen("run") === null && usual ? { run: usual.id } : {});
  const ids = [...new Set([...place.allChosen("run"), ...place.allChosen("with")])].slice(0, MOST_COMPARED + 1);
  const rows = ids.map((id) => listing.runs.find((each) => each.id === id));
  const problems = ids.filter((_, n) => !rows[n]).map((name) => notice("warning", t("problem.absent", { name })));
  const report = ({ name }, problem) => problems.push(notice("error", h("strong", {}, t("problem.unreadable", { name })), problem));
  const detailed = async (row) => {
    if (row?.problem) report(row, row.problem);
    return row && !row.problem ? detailsOf(row).catch((error) => refused(error, row, report)) : null;
  };
  const [run, ...others] = await Promise.all(rows.map(detailed));
  if (!listing.complete) problems.push(notice("warning", t("problem.incomplete")));
  return { listing, row: rows[0] ?? usual, run, others: others.filter(Boolean), problems, report };
}

function refused(error, run, report) {
  if (!(error instanceof Refusal)) throw error;
  report(run, error.message);
  return null;
}

/** With the chosen worker's metrics and series, or the first worker's if it has no such worker. */
async function detailsOf(row) {
  const first = await about({ ...row, worker: 0 }, "run");
  const workers = first.workers.map((each) => each.worker);
  const worker = workers.find((each) => each === place.chosenNumber("worker")) ?? workers[0] ?? 0;
  const own = await about({ ...row, worker }, "run");
  return { ...own, ...row, metrics: own.metrics, worker };
}

async function loadPage() {
  while (!pages[place.page()]) {
    const name = place.page();
    const module = await import(`./pages/${name}.js`).catch(() => Promise.reject(new Offline()));
    pages[name] = module[CLASSES[name]];
  }
}

function pageFor({ listing, run }) {
  const name = place.page();
  const isPossible = name === "runs" ? listing.runs.length > 0 : Boolean(run);
  const key = JSON.stringify([name, language, isPossible, name !== "runs" && [run?.id, run?.worker], !listing.runs.length]);
  if (key !== current.key) {
    const page = isPossible ? new pages[name]() : null;
    if (name !== current.name) scrollTo(0, 0);
    current = { key, name, page, findings: run?.id === current.run ? current.findings : [], run: run?.id };
    stage.replaceChildren(page?.element ?? (listing.runs.length ? "" : empty("runs.none", "rushlight train cnn")));
  }
  return current.page;
}

async function show() {
  document.documentElement.dataset.theme = theme();
  const [view] = await Promise.all([look(), loadPage()]);
  await loadPage(); // the address may have changed meanwhile
  const { listing, run, others, problems, report } = view;
  const page = pageFor(view);
  showSidebar(current.findings);
  showChoices(view);
  const watched = place.page() === "runs" ? listing.runs : [run, ...others];
  const version = JSON.stringify([location.search, watched.map((x) => x && [x.id, x.status, x.updated])]);
  if (version !== current.version) {
    // Charts come first: findings read every loss and layer in full.
    const draw = async () => {
      await page?.update(view);
      current.findings = run ? (await about(run, "findings")).findings : [];
      page?.showFindings?.(current.findings, view);
      showSidebar(current.findings);
      current.version = version;
    };
    await draw().catch((error) => refused(error, view.row, report));
  }
  render(notices, problems);
}

async function refresh() {
  isWanted = true;
  if (isBusy) return;
  isBusy = stage.ariaBusy = true;
  clearTimeout(timer);
  let started;
  try {
    while (isWanted) {
      [isWanted, started] = [false, performance.now()];
      await show();
    }
  } catch (error) {
    if (error instanceof Offline) render(notices, notice("warning", t("problem.offline")));
    else if (error instanceof Refusal) render(notices, notice("error", error.message));
    else throw error;
  } finally {
    isBusy = stage.ariaBusy = false;
    const rest = Math.max(POLL_MILLISECONDS, REST_FACTOR * (performance.now() - started));
    timer = setTimeout(() => document.hidden || refresh(), rest);
  }
}

addEventListener("click", place.follow);
addEventListener("popstate", refresh);
darkness.addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
