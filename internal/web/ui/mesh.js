// The playground of a simulated mesh. The simulation is the server's; this page asks for each round.

import { Refusal, complain, get, longTimeout, post, repeat } from "./api.js";
import { Palette } from "./colour.js";
import { byId, control, delegate, headline, html, update } from "./dom.js";
import { Field } from "./field.js";
import { clamp, count, integer, percent } from "./format.js";
import { plot } from "./plot.js";

/** @typedef {import("./colour.js").Values} Values */
/** @typedef {{readings: Values, means: Values, part: number}} Sensor */
/**
 * @typedef {{
 *   playground: string, round: number, stride: number, method: string, loss: number, settled: boolean, tolerance: number,
 *   error: number, errors: number[], nodes: Sensor[], parts: Values[], cut: number[],
 * }} Frame The Go type of that name.
 */
/** @typedef {{verb: string, node?: number, link?: number, quantity?: number, value?: number, method?: string}} Move */

const roundMillis = 140;
/** A page that is paused looks at the network once in so many rounds' time. */
const roundsPerLook = 7;
const mostLinkButtons = 100;

/** @type {import("./graph.js").Drawing & {quantities: string[], initial: Values[], frame: Frame}} */
const network = await get("network", {}, longTimeout).catch((error) => {
  complain(error);
  throw error;
});
let frame = network.frame;
let playing = true;
/**
 * The round at which the user last changed something, and what that was.
 * @type {[number, string][]}
 */
let changes = [];
/**
 * The moves that wait their turn, by what they change, so that a drag leaves only its last.
 * @type {Map<string, Move>}
 */
const waiting = new Map();
/**
 * The move that awaits its answer.
 * @type {Move | undefined}
 */
let sending;
/**
 * Why the user's last move was refused. It stands until the next.
 * @type {Refusal | undefined}
 */
let refusal;

/**
 * The box in which the user is typing a reading.
 * @type {Element | undefined}
 */
let typing;

const palette = new Palette(network.quantities, network.initial);
const field = new Field(byId("network"), network, palette, show, toggleLink);

/** @param {Move} move @param {string} [change] its mark on the plot */
async function make(move, change) {
  waiting.set([move.verb, move.node, move.link, move.quantity].join(), move);
  if (change) changes = [...changes.filter(([round, text]) => text !== change || round < frame.round - 5 * frame.stride).slice(-20), [frame.round, change]];
  if (sending) return;
  for (const [key, next] of waiting) {
    waiting.delete(key);
    sending = next;
    await send(next);
    sending = undefined;
    show();
  }
}

/** @param {Move} move */
async function send(move) {
  if (isChange(move)) refusal = undefined;
  try {
    /** @type {Frame} */
    const answer = await post({ ...move, playground: frame.playground });
    if (answer.playground !== frame.playground) return location.reload();
    if (move.verb === "reset") changes = [];
    frame = answer;
    complain(refusal);
  } catch (error) {
    complain(error);
    if (error instanceof Refusal) refusal = error;
    else playing = false;
  }
}

/** @param {Move | undefined} move */
function isChange(move) {
  return !!move && move.verb !== "step" && move.verb !== "look";
}

/** @param {number} link */
function toggleLink(link) {
  const verb = frame.cut.includes(link) ? "mend" : "cut";
  make({ verb, link }, verb);
}

function show() {
  update(byId("size"), `${count(network.nodes.length, "node")} · ${count(network.links.length, "link")}`);
  update(byId("play"), playing ? "Pause" : "Play");
  update(byId("round"), `Round ${integer(frame.round)}`);
  update(byId("loss-shown"), percent(frame.loss));
  setUnlessHeld(control("method"), frame.method);
  setUnlessHeld(control("loss"), frame.loss);
  field.show(frame);
  showVerdict();
  showErrors();
  showChosen(field.chosen);
}

/**
 * Makes a control say what is so, unless the user is changing that.
 * @param {HTMLInputElement} input @param {string | number} value
 */
function setUnlessHeld(input, value) {
  const held = input === typing || [sending, ...waiting.values()].some(isChange);
  if (!held && input.value !== String(value)) input.value = String(value);
}

function showVerdict() {
  const { parts, error, nodes, cut } = frame;
  const dead = nodes.filter((n) => n.part < 0).length;
  const harm = [
    dead > 0 && `${count(dead, "node")} ${dead === 1 ? "is" : "are"} dead.`,
    cut.length > 0 && `${count(cut.length, "link")} ${cut.length === 1 ? "is" : "are"} cut.`,
    parts.length > 1 && `The network is in ${parts.length} parts, each with a mean of its own.`,
  ].filter(Boolean);
  const say = (/** @type {import("./dom.js").Level} */ level, /** @type {string} */ text, /** @type {string} */ advice) =>
    update(byId("verdict"), headline(level, text, [advice, ...harm].join(" ")));
  if (parts.length === 0) say("bad", "No node is alive", "Choose one, and revive it.");
  else if (error <= frame.tolerance) say("good", "Every node knows the mean", `All are within ${percent(frame.tolerance)} of it, though each hears only its neighbours.`);
  else if (frame.settled && frame.method === "lock") say("warning", "The nodes agree, but not on the mean", `They are off by ${percent(error)}: lock cannot make up for a change or a loss.`);
  else say("busy", "Finding the mean", `The worst estimate is off by ${percent(error)}.`);
}

function showErrors() {
  const first = frame.round - (frame.errors.length - 1) * frame.stride;
  const last = Math.max(frame.round, first + 50 * frame.stride);
  const [floor, goal] = [-5, Math.log10(frame.tolerance)];
  /** @type {[number, string][]} */
  const ticks = [[0, "100%"], [-2, "1%"], [-4, "0.01%"]];
  update(byId("error"), percent(frame.error));
  plot(byId("errors"), 180,
    { least: first, most: last, ticks: [[first, `round ${integer(first)}`], [last, integer(last)]] },
    { least: floor, most: 0.5, ticks: ticks.filter(([at]) => Math.abs(at - goal) > 0.5) },
    [{ style: "first", points: frame.errors.map((error, i) => [first + i * frame.stride, clamp(Math.log10(error), floor, 0.5)]) }],
    { limit: [goal, "goal"], marks: changes.filter(([round]) => round >= first && round <= frame.round) });
}

/** @param {number} chosen */
function showChosen(chosen) {
  const { readings, means, part } = frame.nodes[chosen];
  update(byId("chosen"), `Node ${network.nodes[chosen].name}`, part < 0 && html("small", {}, " is dead"));
  update(byId("kill"), part < 0 ? "Revive" : "Kill");
  update(byId("readings"),
    html("thead", {}, html("tr", {}, html("th", { colspan: 3 }, "Its reading"), html("th", { class: "number" }, "Estimate"), html("th", { class: "number" }, "True mean"))),
    html("tbody", {}, network.quantities.map((name, q) => html("tr", {}, html("th", { scope: "row" }, name),
      html("td", {}, html("input", { type: "range", ...sliderOf(q), "data-slider": q, "aria-label": `Reading of ${name}` })),
      html("td", { class: "number" }, html("input", { type: "number", step: "any", "data-box": q, "aria-label": `Reading of ${name}, as a number` })),
      [means[q], frame.parts[part]?.[q]].map((value) => html("td", { class: "number" }, palette.write(value, q)))))));
  byId("readings").querySelectorAll("input").forEach((input, i) => setUnlessHeld(input, readings[i >> 1] ?? ""));

  const own = network.links.flatMap(([a, b], link) => (a === chosen || b === chosen ? [{ link, name: network.nodes[a + b - chosen].name }] : []));
  update(byId("links"), own.length > 0 && html("span", { class: "caption" }, "Cut its link to"), own.slice(0, mostLinkButtons).map(({ link, name }) =>
    frame.cut.includes(link)
      ? html("button", { "data-link": link, class: "primary", "aria-label": `Mend the link to ${name}` }, `Mend ${name}`)
      : html("button", { "data-link": link, "aria-label": `Cut the link to ${name}` }, name)));
}

/**
 * Returns the attributes of a quantity's slider. It reaches beyond the first readings, to
 * each side, by as much as they span.
 * @param {number} q
 */
function sliderOf(q) {
  if (frame.method === "lock" || palette.literal) return { min: 0, max: 255, step: 1 };
  const { least, most } = palette.ranges[q];
  const places = clamp(1 - Math.floor(Math.log10(most - least)), 0, 6);
  const rounded = (/** @type {number} */ n) => n.toFixed(places);
  return { min: rounded(2 * least - most), max: rounded(2 * most - least), step: rounded(10 ** -places) };
}

/** @param {string} q @param {HTMLElement} input */
function setReading(q, input) {
  const value = /** @type {HTMLInputElement} */ (input).valueAsNumber;
  typing = undefined;
  if (!Number.isNaN(value)) make({ verb: "read", node: field.chosen, quantity: Number(q), value }, "reading");
}

function restart() {
  make({ verb: "reset", method: control("method").value });
}

byId("play").addEventListener("click", () => {
  playing = !playing;
  show();
});
byId("step").addEventListener("click", () => {
  playing = false;
  make({ verb: "step" });
});
byId("reset").addEventListener("click", restart);
byId("method").addEventListener("change", restart);
byId("loss").addEventListener("input", () => make({ verb: "lose", value: control("loss").valueAsNumber }));
byId("kill").addEventListener("click", () => {
  const verb = frame.nodes[field.chosen].part < 0 ? "revive" : "kill";
  make({ verb, node: field.chosen }, verb);
});
delegate(byId("links"), "click", "link", (link) => toggleLink(Number(link)));
delegate(byId("readings"), "input", "slider", setReading);
delegate(byId("readings"), "change", "box", setReading);
delegate(byId("readings"), "input", "box", (_, box) => (typing = box));
delegate(byId("readings"), "focusout", "box", () => (typing = undefined));
addEventListener("resize", show);

show();
let idleRounds = 0;
// The first pause lets the readings be seen before they blend.
setTimeout(() => repeat(roundMillis, async () => {
  if (playing) await make({ verb: "step" });
  else if (++idleRounds % roundsPerLook === 0) await make({ verb: "look" });
}), 5 * roundMillis);
