// Figures and names as people read them.

/** @param {number} value */
const rounded = (value) => String(Number(value.toFixed(value < 1 ? 2 : value < 100 ? 1 : 0)));

/** @param {number | null | undefined} ms */
export function millis(ms) {
  if (ms === null || ms === undefined) return "–";
  return ms >= 1000 ? `${rounded(ms / 1000)} s` : `${rounded(ms)} ms`;
}

/**
 * @param {number} value
 * @param {string[]} units Each a thousand times the one before.
 */
function scaled(value, units) {
  let step = 0;
  while (step + 1 < units.length && value >= 999.5 * 1000 ** step) step += 1;
  const figure = value / 1000 ** step;
  return `${figure.toFixed(step > 0 && figure < 9.95 ? 1 : 0)}${units[step]}`;
}

/** @param {number} value */
export const count = (value) => scaled(value, ["", "k", "M", "G"]);

/** @param {number} value */
export const bytes = (value) => scaled(value, [" B", " kB", " MB", " GB"]);

/** @param {?number} value */
export const byteRate = (value) => (value === null ? "–" : `${bytes(value)}/s`);

/** @param {?number} value */
export const bitRate = (value) =>
  (value === null ? "–" : scaled(value, [" bit/s", " kbit/s", " Mbit/s", " Gbit/s"]));

/**
 * With a decimal, for shares that are usually small.
 * @param {?number} share
 */
export const finePercent = (share) =>
  (share === null ? "–" : `${Number((100 * share).toFixed(share < 0.1 ? 1 : 0))}%`);

/**
 * Never rounds to none or all, since one late message in a thousand matters.
 * @param {number} share
 */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(100 * share)}%`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

/** @param {number} time In milliseconds since 1970. */
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

/** @param {string[]} brokers */
export const path = (brokers) => brokers.join(" → ");

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string[]} names */
export function some(names) {
  const first = names.slice(0, 4).join(", ");
  return names.length > 4 ? `${first} and ${names.length - 4} more` : first;
}

/** Orders names so that edge-2 comes before edge-10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
