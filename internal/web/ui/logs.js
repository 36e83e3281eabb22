// What each node of a run holds: a member's log, a sensor's estimates, or a node's gears.

import { byId, html, svg, update } from "./dom.js";
import { integer } from "./format.js";
import { upTo } from "./run.js";

/** @typedef {import("./run.js").Run} Run */
/** @typedef {import("./run.js").State} State */

const cell = 24;
const fold = 16;
/** So many of the latest changes of term are never folded away. */
const mostTermChanges = 48;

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
      : `The number in a slot is the ${run.data.epochName} in which its entry was proposed. Dots stand for slots that are left out.`,
      " A node that is down has the log that it had when it stopped."),
    lanes.length < nodes.length && html("p", { class: "caption" }, "Click a node to follow those around it."));
}

/** @param {Run} run @param {number} present @param {number[]} lanes */
function logs(run, present, lanes) {
  const states = lanes.map((node) => run.stateAt(node, present));
  const { columns, width } = layOut(states, byId("nodes").clientWidth);
  const strip = (/** @type {number} */ height, /** @type {import("./dom.js").Child[]} */ shapes) => svg("svg", { width, height, "aria-hidden": "true" }, shapes);
  const numbered = (/** @type {number} */ i) => columns[i].last || columns[i].slot === 1 || (columns[i].slot % 5 === 0 && !columns[i + 1].last);
  return html("div", { class: "logs", tabindex: 0, role: "group", "aria-label": "The logs" }, html("div", {},
    strip(18, columns.map(({ slot, x }, i) => numbered(i) && svg("text", { class: "tick", x: x + cell / 2 - 1, y: 12, "text-anchor": "middle" }, String(slot)))),
    lanes.map((node, i) => {
      const [state, down] = [states[i], run.absence(node, present)];
      const term = state && run.data.events.term[state.event];
      const status = down || (state?.role ? `${state.role}${term ? ` · ${run.data.epochName} ${term}` : ""}` : "starting");
      return html("div", { class: down ? "log down" : "log", "data-node": run.data.nodes[node].name },
        html("p", {}, html("b", {}, run.data.nodes[node].name),
          html("span", { class: !down && state?.role === "leader" ? "status leads" : "status" }, status),
          !down && state?.leader && state.role !== "leader" && html("span", { class: "follows" }, `led by ${state.leader}`),
          html("span", { class: "figures" }, figures(state, run.data.engine !== "pow"))),
        strip(28, columns.flatMap(({ slot, x, folded }) => (!state || slot > endOf(state) ? []
          : [folded && svg("text", { class: "tick", x: x - fold / 2 - 1, y: 14, "text-anchor": "middle" }, "…"), slotShape(state, slot, x)]))));
    })));
}

/**
 * Chooses the slots to show. Those where a log ends, or its decided part, or a term, are
 * always among them. Each gets as many of those before it as there is room for.
 * @param {(State | undefined)[]} states @param {number} room
 */
function layOut(states, room) {
  const ordered = (/** @type {number[]} */ slots) => [...new Set(slots)].filter((slot) => slot > 0).sort((a, b) => a - b);
  const changes = ordered(states.flatMap((s) => (s?.terms ?? []).slice(1).map(([first]) => first - 1))).slice(-mostTermChanges);
  const landmarks = ordered([...changes, ...states.flatMap((s) => [endOf(s), s?.decided ?? 0])]);
  const within = (/** @type {number} */ reach) => {
    const slots = ordered(landmarks.flatMap((slot) => Array.from({ length: reach }, (_, i) => slot - i)));
    let width = 0;
    const columns = slots.map((slot, i) => {
      const folded = slot - 1 > (slots[i - 1] ?? 0);
      width += cell + (folded ? fold : 0);
      return { slot, x: width - cell, folded, last: slots[i + 1] !== slot + 1 };
    });
    return { columns, width: width + fold / 2 };
  };
  let reach = Math.max(Math.floor(room / cell), 1);
  while (reach > 1 && within(reach).width > room) reach--;
  return within(reach);
}

/** @param {State | undefined} state */
function endOf(state) {
  return Math.max(state?.last ?? 0, state?.decided ?? 0, state?.snapshot ?? 0);
}

/** @param {State | undefined} state @param {boolean} applies */
function figures(state, applies) {
  if (!state?.role) return "";
  const end = state.unwatched ? "end not recorded" : `ends at ${integer(endOf(state))}`;
  return `${end} · decided ${integer(state.decided ?? 0)}${applies ? ` · applied ${integer(state.applied ?? 0)}` : ""}`;
}

/** @param {State} state @param {number} slot @param {number} x */
function slotShape({ terms = [], decided = 0, snapshot = 0 }, slot, x) {
  if (slot <= snapshot) return svg("g", { class: "slot snapshot" }, svg("rect", { x, y: 9, width: cell, height: 6 }));
  const term = terms[upTo(terms, slot, ([first]) => first) - 1]?.[1];
  if (term === 0 && slot > decided) return undefined; // a gap
  return svg("g", { class: slot <= decided ? "slot decided" : "slot undecided" },
    svg("rect", { x: x + 0.5, y: 0.5, width: cell - 3, height: 23, rx: 3 }),
    svg("text", { x: x + cell / 2 - 1, y: 16 }, term ? String(term).slice(-3) : ""));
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
    return html("tr", {}, html("th", { scope: "row" }, swatch, run.data.nodes[node].name), quantities.map((_, q) => html("td", { class: "number" }, palette.write(means[q], q))));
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
