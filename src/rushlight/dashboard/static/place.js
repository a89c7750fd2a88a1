// All that is chosen on a page is kept in its address, so that the address can be shared.

export const PAGES = ["runs", "overview", "model", "system", "activations", "findings"];

export function page() {
  const name = location.pathname.split("/").pop();
  return PAGES.includes(name) ? name : "overview";
}

export const chosen = (name) => new URLSearchParams(location.search).get(name);
export const allChosen = (name) => new URLSearchParams(location.search).getAll(name);

export function chosenNumber(name, otherwise = null) {
  const value = Number(chosen(name) || NaN);
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : otherwise;
}

/** The address with some choices changed. A list gives several values, and null none. */
export function address(changes = {}, to = page()) {
  const query = new URLSearchParams(location.search);
  query.delete("token"); // it is in a cookie by now, and must not be passed on by accident
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value ?? []].flat()) query.append(name, each);
  }
  return query.size ? `${to}?${query}` : to;
}

/** The changes that lead to another run, without the choices that belong to this one. */
export function ofRun(run) {
  const others = allChosen("with").filter((each) => each !== run);
  return { run, with: others, worker: null, layer: null, tensor: null, from: null, to: null };
}

export const note = (changes) => history.replaceState(null, "", address(changes));

export function choose(changes) {
  note(changes);
  dispatchEvent(new Event("popstate"));
}

export function follow(event) {
  const link = event.target.closest("a[href]:not([download], [href^='#'])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  dispatchEvent(new Event("popstate"));
}
