// The present event of a run in words, and the ways on from it.

import { byId, fact, html, sign, update } from "./dom.js";
import { capital, clamp, count, integer, seconds } from "./format.js";
import { upTo } from "./run.js";

/** @typedef {import("./run.js").Run} Run */

const rows = 9;
const mostClockEntries = 12;

/** @type {Record<string, import("./dom.js").Level>} */
const levels = { fault: "warning", heal: "note", election: "note", leader: "good", violation: "bad" };

/** @param {Run} run @param {number} i @param {import("./run.js").Cut} past */
export function showEvent(run, i, past) {
  const { events, nodes, epochName } = run.data;
  const link = (/** @type {number} */ to) => html("button", { class: "plain anchor", "data-go": to }, run.name(to));
  const clock = nodes.flatMap(({ name }, node) => (past[node] ? [`${name}:${past[node]}`] : []));
  const unlisted = clock.length - mostClockEntries;
  update(byId("event"),
    html("p", { class: "sentence" }, html("b", {}, run.name(i)), " ", run.node[i] < 0 ? capital(run.describe(i)) : run.describe(i)),
    html("dl", { class: "pairs" },
      fact("Time", seconds(events.time[i], 6)),
      fact("Place", `${integer(i + 1)} of ${integer(run.length)}`),
      events.term[i] > 0 && fact(capital(epochName), integer(events.term[i])),
      run.origin[i] >= 0 && fact("Sent by", link(run.origin[i])),
      run.type(i) === "send" && fact("Received by", run.receipt[i] >= 0 ? link(run.receipt[i]) : "nobody, by the end of the trace"),
      run.node[i] >= 0 && [
        fact("Causal past", count(past.reduce((sum, n) => sum + n, -1), "event")),
        fact("Vector clock", html("code", { id: "vector" }, clock.slice(0, mostClockEntries).join(" ")), unlisted > 0 && ` and ${integer(unlisted)} more`),
      ]));
}

/**
 * Returns the indexes of a list's rows around one of them.
 * @param {number} centre @param {number} length
 */
function around(centre, length) {
  const first = clamp(centre - (rows >> 1), 0, Math.max(length - rows, 0));
  return Array.from({ length: Math.min(rows, length) }, (_, i) => first + i);
}

/** @param {number} event @param {boolean} current @param {...import("./dom.js").Child} content */
function choice(event, current, ...content) {
  return html("li", {}, html("button", { class: "plain", "data-go": event, "aria-current": current && "true" }, ...content));
}

/** @param {Run} run @param {number} present */
export function showNearby(run, present) {
  update(byId("nearby"), around(present, run.length).map((i) =>
    choice(i, i === present, html("span", { class: "when", title: run.name(i) }, run.node[i] >= 0 && `${run.labels(6)[run.node[i]]}:${run.number[i]}`), html("span", {}, run.describe(i)))));
}

/** @param {Run} run @param {number} present */
export function showTurns(run, present) {
  const { marks, events } = run.data;
  const latest = upTo(marks, present, (m) => m.event) - 1;
  update(byId("turns"), marks.length === 0 ? html("li", { class: "caption" }, "This trace has no fault, election or violation.")
    : around(latest, marks.length).map((m) => {
      const { event, type, text } = marks[m];
      return choice(event, m === latest, html("span", { class: "when" }, seconds(events.time[event])), sign(levels[type]), html("span", { title: text }, text));
    }));
}
