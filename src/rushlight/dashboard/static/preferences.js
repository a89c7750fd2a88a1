// Language and theme: from the address, else from the last visit, else from the browser.

import { choose, chosen } from "./place.js";

function storage() {
  try {
    return localStorage;
  } catch {
    return null; // a browser may forbid it
  }
}

export function preferred(name, allowed, hints) {
  const candidates = [chosen(name), storage()?.getItem(`rushlight.${name}`), ...hints];
  return candidates.find((each) => allowed.includes(each)) ?? allowed[0];
}

export function prefer(name, value) {
  storage()?.setItem(`rushlight.${name}`, value);
  choose({ [name]: storage() ? null : value });
}

export const darkness = matchMedia("(prefers-color-scheme: dark)");
export const theme = () => preferred("theme", ["light", "dark"], [darkness.matches && "dark"]);
