// Numbers and times as words.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const daytime = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** @param {number} n */
export function integer(n) {
  return whole.format(n);
}

/** @param {number} n */
export function compact(n) {
  return brief.format(n);
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${integer(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * Gives four significant digits, and enough to tell apart values that lie within a span.
 * @param {number | null | undefined} n @param {number} span
 */
export function decimal(n, span) {
  if (n === null || n === undefined) return "–";
  const places = (/** @type {number} */ size) => -Math.floor(Math.log10(size));
  return n.toFixed(clamp(Math.max(n && 3 + places(Math.abs(n)), 2 + places(span)), 1, 6));
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 1e-6 ? "under 0.0001%" : `${short.format(100 * share)}%`;
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${short.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function millis(ms) {
  return Math.abs(ms) >= 1000 ? `${short.format(ms / 1000)} s` : `${short.format(Number(ms.toFixed(2)))} ms`;
}

/** @param {number} ns @param {number} digits */
export function seconds(ns, digits = 3) {
  return `${(ns / 1e9).toFixed(digits)} s`;
}

/** @param {number} unixMillis */
export function timeOfDay(unixMillis) {
  return daytime.format(unixMillis);
}

/** @param {string} word */
export function capital(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/**
 * Shortens a label in a drawing, where the browser will not.
 * @param {string} text @param {number} most
 */
export function clip(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/**
 * Shortens names so that no two look alike. Each keeps the part that sets it apart from
 * the one most like it, and gets a number if that is not enough.
 * @param {string[]} names @param {number} most
 */
export function labels(names, most) {
  const sorted = [...names].sort();
  const rank = new Map(sorted.map((name, i) => [name, i]));
  const shortened = names.map((name) => {
    const own = [...name];
    const shared = (other = "") => [...other, ""].findIndex((character, i) => character !== own[i]);
    const at = rank.get(name) ?? 0;
    const differs = Math.max(shared(sorted[at - 1]), shared(sorted[at + 1]));
    if (own.length <= most || differs < most - 1) return clip(name, most);
    const first = Math.min(differs - ((most - 2) >> 1), own.length - most + 1);
    return clip(`…${own.slice(first).join("")}`, most);
  });
  const uses = new Map();
  for (const label of shortened) uses.set(label, (uses.get(label) ?? 0) + 1);
  return shortened.map((label, i) => (uses.get(label) > 1 ? `${clip(label, Math.max(most - 1 - `${i + 1}`.length, 2))}#${i + 1}` : label));
}

/** @param {string} engine */
export function engineName(engine) {
  return new Map([["raft", "Raft"], ["paxos", "Multi-Paxos"], ["pbft", "PBFT"], ["pow", "Proof of work"]]).get(engine) ?? engine;
}

/** @param {number} n @param {number} least @param {number} most */
export function clamp(n, least, most) {
  return Math.max(least, Math.min(n, most));
}
