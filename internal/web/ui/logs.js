// What each node of a run holds: a member's log, a sensor's estimates, or a node's gears.

import { byId, draw, html, svg, update } from "./dom.js";
import { clip, decimal, integer } from "./format.js";
import { upTo } from "./run.js";

/** @typedef {import("./run.js").Run} Run */
/** @typedef {import("./run.js").State} State */

const cell = 24;
const row = 44;
const gutter = 128;

/** @param {Run} run @param {number} present @param {number[]} lanes @param {import("./colour.js").Palette} palette */
export function showNodes(run, present, lanes, palette) {
  const { nodes, states, workload } = run.data;
  const [title, content] = workload === "mesh" ? ["Estimates", estimates(run, present, lanes, palette)]
    : states.some((s) => s.role) ? ["Logs", logs(run, present, lanes)] : ["Nodes", doings(run, present, lanes)];
  update(byId("nodes-title"), title, lanes.length < nodes.length && html("small", {}, ` of the ${lanes.length} ringed nodes`));
  const styles = ["decided", "undecided", ...(states.some((s) => s.snapshot) ? ["snapshot"] : [])];
  update(byId("nodes-legend"), title === "Logs" && styles.map((style) => html("span", {},
    svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, svg("g", { class: `slot ${style}` }, svg("rect", { x: 1, y: style === "snapshot" ? 4 : 1, width: 10, height: style === "snapshot" ? 4 : 10, rx: 2 }))),
    style === "snapshot" ? "in a snapshot" : style)));
  update(byId("nodes"), content,
    title === "Logs" && html("p", { class: "caption" }, run.data.engine === "pow"
      ? "A slot is a block, and is decided once it is final. Its number comes from its hash, so the sides of a fork differ."
      : `The number in a slot is the ${run.data.epochName} in which its entry was proposed.`),
    lanes.length < nodes.length && html("p", { class: "caption" }, "Click a node to follow those around it."));
}

/** @param {Run} run @param {number} present @param {number[]} lanes */
function logs(run, present, lanes) {
  const width = byId("nodes").clientWidth;
  const states = lanes.map((node) => run.stateAt(node, present));
  const columns = Math.max(Math.floor((width - gutter) / cell), 1);
  const first = Math.max(1, Math.max(...states.map((s) => endOf(s))) + 2 - columns);
  const slots = Array.from({ length: columns }, (_, i) => first + i);
  const x = (/** @type {number} */ slot) => gutter + (slot - first) * cell;
  const picture = svg("svg", { role: "img", "aria-label": lanes.map((node, i) => summary(run, node, states[i])).join(" ") });
  draw(picture, 26 + row * lanes.length,
    svg("text", { class: "tick", y: 16 }, "Slot"),
    slots.map((slot) => (slot % 5 === 0 || slot === 1) && svg("text", { class: "tick", x: x(slot) + cell / 2 - 1, y: 16, "text-anchor": "middle" }, String(slot))),
    lanes.map((node, i) => {
      const [state, down] = [states[i], run.absence(node, present)];
      const term = state && run.data.events.term[state.event];
      const status = down || (state ? `${state.role}${term ? ` · ${run.data.epochName} ${term}` : ""}` : "starting");
      const end = endOf(state);
      return svg("g", { class: down ? "log down" : "log", transform: `translate(0 ${26 + row * i})`, "data-node": run.data.nodes[node].name },
        svg("path", { class: "grid", d: `M0 .5H${width}` }),
        svg("text", { class: "name", y: 19 }, clip(run.data.nodes[node].name, 14)),
        svg("text", { class: !down && state?.role === "leader" ? "status leads" : "status", y: 34 }, status),
        end < first && svg("text", { class: "tick", x: gutter, y: 26 }, end ? `← ends at slot ${integer(end)}` : "empty"),
        state && slots.map((slot) => slot <= end && slotShape(state, slot, x(slot))));
    }));
  return picture;
}

/** @param {State | undefined} state */
function endOf(state) {
  return Math.max(state?.last ?? 0, state?.decided ?? 0, state?.snapshot ?? 0);
}

/** @param {Run} run @param {number} node @param {State | undefined} state */
function summary(run, node, state) {
  return `${run.data.nodes[node].name} has ${endOf(state)} slots, of which ${state?.decided ?? 0} are decided.`;
}

/** @param {State} state @param {number} slot @param {number} x */
function slotShape({ terms = [], decided = 0, snapshot = 0 }, slot, x) {
  if (slot <= snapshot) return svg("g", { class: "slot snapshot" }, svg("rect", { x, y: 19, width: cell, height: 6 }));
  const term = terms[upTo(terms, slot, ([first]) => first) - 1]?.[1];
  if (term === 0 && slot > decided) return undefined; // a gap
  return svg("g", { class: slot <= decided ? "slot decided" : "slot undecided" },
    svg("rect", { x: x + 0.5, y: 10.5, width: cell - 3, height: 23, rx: 3 }),
    svg("text", { x: x + cell / 2 - 1, y: 26 }, term ? String(term).slice(-3) : ""));
}

/** @param {string[]} headings @param {Element[]} rows @param {string} style of all but the first column */
function table(headings, rows, style) {
  return html("table", { class: "compact" },
    html("thead", {}, html("tr", {}, headings.map((text, i) => html("th", { class: i > 0 && style }, text)))), html("tbody", {}, rows));
}

/** @param {Run} run @param {number} present @param {number[]} lanes @param {import("./colour.js").Palette} palette */
function estimates(run, present, lanes, palette) {
  const quantities = run.data.quantities.slice(0, 6);
  return table(["Node", ...quantities], lanes.map((node) => {
    const means = run.stateAt(node, present)?.means ?? [];
    const swatch = svg("svg", { class: "sign", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("circle", { cx: 8, cy: 8, r: 7, fill: palette.of(means) ?? "none" }));
    return html("tr", {}, html("th", { scope: "row" }, swatch, run.data.nodes[node].name), quantities.map((_, q) => html("td", { class: "number" }, decimal(means[q]))));
  }), "number");
}

/** @param {Run} run @param {number} present @param {number[]} lanes */
function doings(run, present, lanes) {
  return table(["Node", "Events", "Latest"], lanes.map((node) => {
    const done = upTo(run.eventsOf[node], present);
    return html("tr", {}, html("th", { scope: "row" }, run.data.nodes[node].name), html("td", {}, integer(done)),
      html("td", { class: "rest" }, done ? run.describe(run.eventsOf[node][done - 1]) : "–"));
  }), "");
}
