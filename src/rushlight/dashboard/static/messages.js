// The dashboard's own words, in the reader's language.

import { Offline } from "./api.js";
import { preferred } from "./preferences.js";

export const LANGUAGES = {
  en: "English",
  de: "Deutsch",
  ja: "日本語",
  ko: "한국어",
  ru: "Русский",
  zh: "中文",
};

export let language = null;
let messages = {};

export async function loadMessages() {
  const hints = navigator.languages.map((each) => each.split("-")[0]);
  const wanted = preferred("lang", Object.keys(LANGUAGES), hints);
  if (wanted === language) return;
  const response = await fetch(`static/messages/${wanted}.json`).catch(() => null);
  if (!response?.ok) throw new Offline();
  messages = await response.json();
  document.documentElement.lang = language = wanted;
}

/** A message as a list, in which each `{name}` has given way to its value: text or an element. */
export function rich(key, values = {}) {
  return (messages[key] ?? key).split(/\{(\w+)\}/).map((part, n) => (n % 2 ? values[part] : part));
}

export const t = (key, values) => rich(key, values).join("");
