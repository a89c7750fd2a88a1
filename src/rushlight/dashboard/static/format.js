// Numbers and times as the reader's language writes them.

import { language } from "./messages.js";

export const ABSENT = "–";
const formats = new Map();

function formatted(value, options) {
  if (value == null) return ABSENT;
  if (!Number.isFinite(+value)) return String(+value).replace("Infinity", "∞");
  const key = language + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat(language, options));
  return formats.get(key).format(value);
}

export const whole = (value) => formatted(value, { maximumFractionDigits: 0 });
export const compact = (value) => formatted(value, { notation: "compact" });
export const share = (value) => formatted(value, { style: "percent", maximumFractionDigits: 1 });

export function number(value) {
  const size = Math.abs(value);
  if (size && Number.isFinite(size) && (size < 1e-3 || size >= 1e7)) {
    return formatted(value, { notation: "scientific", maximumSignificantDigits: 3 }).replace("E", "e");
  }
  return size >= 1e3 ? whole(value) : formatted(value, { maximumSignificantDigits: 4 });
}

export function bytes(value) {
  if (value == null) return ABSENT;
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${formatted(value / 1024 ** power, { maximumFractionDigits: 1 })} ${unit}`;
}

export function duration(seconds) {
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return parts.map((each, n) => String(each).padStart(n ? 2 : 1, "0")).join(":");
}

export function moment(seconds) {
  if (!formats.has(language)) {
    formats.set(language, new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" }));
  }
  const date = new Date(seconds * 1000);
  return Number.isNaN(+date) ? ABSENT : formats.get(language).format(date);
}

export function flag(value) {
  if (value == null) return ABSENT;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** The model itself is a layer without a name, and a `Sequential` only numbers its layers. */
export function layerName({ name, type }) {
  return /(^|\.)\d+$/.test(name) ? `${name} (${type})` : name || type;
}
