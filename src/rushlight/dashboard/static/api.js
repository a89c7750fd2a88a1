// Ask the server.

const MOST_KEPT = 256;
const kept = new Map();

/** The server has answered, and said no. */
export class Refusal extends Error {}
export class Offline extends Error {}

export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `api/${path}?${new URLSearchParams(given)}`;
}

export const urlAbout = (run, path, query) => url(path, { run: run.id, worker: run.worker, ...query });

async function fetched(address) {
  let response, answer;
  try {
    response = await fetch(address);
    answer = await response.json();
  } catch {
    throw response && !response.ok ? new Refusal(response.statusText) : new Offline();
  }
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

export const get = (path, query) => fetched(url(path, query));

/** Something of a run, which is fetched again only once the run has changed. */
export async function about(run, path, query) {
  const address = urlAbout(run, path, query);
  let entry = kept.get(address);
  if (entry?.updated !== run.updated) entry = { updated: run.updated, answer: await fetched(address) };
  kept.delete(address);
  kept.set(address, entry);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  return entry.answer;
}
