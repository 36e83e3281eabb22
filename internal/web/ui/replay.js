// The replay of a trace. Everything on the page follows from one event: the present one.

import { Diagram } from "./diagram.js";
import { byId, control, delegate, draw, headline, svg, update } from "./dom.js";
import { clamp, count, engineName, integer, seconds } from "./format.js";
import { disc, round } from "./graph.js";
import { showEvent, showNearby, showTurns } from "./lists.js";
import { showNodes } from "./logs.js";
import { Place } from "./place.js";
import { Run, upTo } from "./run.js";
import { Stage } from "./stage.js";

const run = new Run(JSON.parse(byId("recording").textContent ?? ""));
const { marks, events, nodes, states, workload, engine, extent, sparse } = run.data;
const mostLanes = workload === "mesh" ? 8 : 16;
const last = run.length - 1;
const violation = marks.find((m) => m.type === "violation");
const beatsPerSecond = workload === "mesh" ? 2.5 : 10;
const { palette } = run;
const stage = new Stage(run, palette, focusOn);
const diagram = new Diagram(run, go);
const place = new Place(go);

let present = 0;
/** The present in beats, with the fraction by which messages have moved on. */
let beat = 0;
let playing = false;
/** The nodes that the logs and the diagram show. */
let lanes = run.around(0, mostLanes);

/**
 * Makes an event the present one, and stops there.
 * @param {number} i
 */
function go(i) {
  playing = false;
  present = clamp(i, 0, last);
  beat = run.beat[present] + 0.5;
  if (run.node[present] >= 0 && !lanes.includes(run.node[present])) lanes = run.around(run.node[present], mostLanes);
  show();
}

/**
 * Goes to a node's latest event.
 * @param {number} node
 */
function focusOn(node) {
  const own = run.eventsOf[node];
  lanes = run.around(node, mostLanes);
  go(own[Math.max(upTo(own, present) - 1, 0)]);
}

/** @param {1 | -1} direction */
function goToMark(direction) {
  const at = direction > 0 ? upTo(marks, present, (m) => m.event) : upTo(marks, present - 1, (m) => m.event) - 1;
  if (marks[at]) go(marks[at].event);
}

let animation = 0;

function togglePlay() {
  if (playing) {
    playing = false;
    return show();
  }
  if (present === last) go(0);
  playing = true;
  let before = performance.now();
  const advance = () => {
    if (!playing) return;
    const now = performance.now();
    beat += (Math.min(now - before, 250) / 1000) * beatsPerSecond * Number(control("speed").value);
    before = now;
    const reached = upTo(run.beat, beat) - 1;
    if (violation && present < violation.event && reached >= violation.event) return go(violation.event);
    if (reached >= last) return go(last);
    if (reached === present) stage.showMessages(present, beat);
    else {
      present = reached;
      show();
    }
    animation = requestAnimationFrame(advance);
  };
  cancelAnimationFrame(animation);
  show();
  advance();
}

function show() {
  const time = seconds(events.time[present], 4);
  update(byId("play"), playing ? "Pause" : "Play");
  update(byId("clock"), time);
  control("scrub").value = String(present);
  control("scrub").setAttribute("aria-valuetext", `event ${integer(present + 1)} of ${integer(run.length)}, at ${time}`);
  const past = run.past(present);
  stage.show(present, beat, lanes);
  showNodes(run, present, lanes, palette);
  diagram.show(present, past, lanes);
  showEvent(run, present, past);
  showNearby(run, present);
  showTurns(run, present);
  place.keep(present);
}

function showSummary() {
  const size = `${count(run.length, "event")} in ${seconds(events.time[last], 1)}.`;
  const subject = workload === "gear" ? "Gears" : workload === "mesh" ? `Averaging (${engine})` : engineName(engine) || "A run";
  const title = `${subject} on ${count(nodes.length, "node")}`;
  const faults = marks.filter((m) => m.type === "fault").length;
  update(byId("command"), run.data.command);
  byId("command").title = run.data.command;
  update(byId("summary"), violation ? headline("bad", `${title} broke a rule`, violation.text)
    : headline(undefined, title, `${size} ${faults ? `${count(faults, "fault")}${extent === "complete" ? ", and no violation" : ""}.` : ""}`));
  const caveats = [
    extent === "cut short" && "This trace is cut short: it holds only the start of its run, and cannot say how that ended.",
    extent === "unknown" && "This trace is in a format that does not mark the end of a run, so it may or may not hold all of it.",
    sparse && states.some((s) => s.role) && "It does not record every append, so a log may have been longer than is shown.",
  ].filter(Boolean);
  update(byId("caveat"), caveats.join(" "));
  byId("caveat").hidden = caveats.length === 0;
  byId("to-violation").hidden = !violation;
  control("previous-mark").disabled = control("next-mark").disabled = marks.length === 0;
}

/** Draws the turning points above the scrubber, at most one of a type in each pixel. */
function showMarks() {
  const thumb = 14;
  const width = byId("marks").clientWidth - thumb;
  const at = (/** @type {string} */ type) =>
    [...new Set(marks.filter((m) => m.type === type).map((m) => Math.round(thumb / 2 + (width * m.event) / (last || 1))))];
  draw(byId("marks"), 12,
    svg("path", { class: "warning", d: at("fault").map((x) => `M${round(x - 3.5)} 11l3.5-7 3.5 7z`).join("") }),
    svg("path", { class: "accent", d: at("leader").map((x) => disc({ x, y: 7.5 }, 3)).join("") }),
    svg("path", { class: "bad", d: at("violation").map((x) => `M${x - 5} 1h10v10h-10z`).join("") }));
}

/** @type {Record<string, (() => void) | undefined>} */
const shortcuts = {
  " ": togglePlay, ArrowLeft: () => go(present - 1), ArrowRight: () => go(present + 1), "[": () => goToMark(-1), "]": () => goToMark(1),
};
addEventListener("keydown", (event) => {
  const taken = /** @type {Element} */ (event.target).closest(event.key === " " ? "button, select" : event.key.startsWith("Arrow") ? "select, .logs" : "select");
  const action = shortcuts[event.key];
  if (!action || taken || event.defaultPrevented || event.metaKey || event.altKey !== event.ctrlKey) return;
  event.preventDefault();
  action();
});
byId("network").addEventListener("keydown", (event) => {
  if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
  event.preventDefault();
  focusOn((Math.max(run.node[present], 0) + (event.key === "ArrowDown" ? 1 : nodes.length - 1)) % nodes.length);
});
byId("play").addEventListener("click", togglePlay);
byId("back").addEventListener("click", () => go(present - 1));
byId("forward").addEventListener("click", () => go(present + 1));
byId("previous-mark").addEventListener("click", () => goToMark(-1));
byId("next-mark").addEventListener("click", () => goToMark(1));
byId("to-violation").addEventListener("click", () => go(violation?.event ?? present));
byId("scrub").addEventListener("input", () => go(control("scrub").valueAsNumber));
delegate(document.body, "click", "go", (i) => go(Number(i)));
addEventListener("resize", () => {
  showMarks();
  show();
});

document.body.classList.toggle("of-mesh", workload === "mesh");
control("scrub").max = String(last);
showSummary();
showMarks();
// Before its first term a cluster only waits to be bootstrapped, which takes a minute to play.
go(place.read() ?? events.term.findIndex((term) => term > 0));
