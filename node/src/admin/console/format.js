// Numbers, sizes and times, for people.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** Stands for a value that is not known, or does not apply. */
export const NONE = "–";

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/** As in 12.5K. @param {number} value */
export function compact(value) {
  return COMPACT.format(value);
}

/** With a decimal where that matters. @param {number} value */
export function rate(value) {
  return (Math.abs(value) < 10 ? TENTHS : WHOLE).format(value);
}

/** @param {number} value @param {string} noun */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  return `${rate(bytes / 1024 ** power)} ${SIZE_UNITS[power]}`;
}

/** In its two largest units. @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return NONE;
  const whole = Math.max(Math.floor(seconds), 0);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(whole / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}

/** In the browser's time zone, as in 2026-01-31 09:00:00. @param {string} rfc3339 */
export function time(rfc3339) {
  const date = new Date(rfc3339);
  return Number.isNaN(date.getTime()) ? rfc3339 : date.toLocaleString("sv-SE");
}

/** @param {string} word */
export function capital(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** @param {string} text @param {number} length */
export function shorten(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}
