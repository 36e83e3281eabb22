// The space-time diagram: a line for each node, with its events in order and the messages
// between them. It draws only the stretch around the present.

import { byId, delegate, html, pointerIn, sign, svg, update } from "./dom.js";
import { clamp, clip, count, seconds } from "./format.js";
import { between, cross, distance, segment } from "./graph.js";
import { upTo } from "./run.js";

/** @typedef {import("./run.js").Cut} Cut */

const step = 13;
const lane = 44;
const gutter = 56;
const top = 30;
const mostMessages = 1000;

export class Diagram {
  /**
   * The nodes that have a line.
   * @type {number[]}
   */
  lanes = [];
  /** The column of each event. One of a node that has no line shares the column of its time. */
  column = new Int32Array();
  /**
   * The events that are drawn, by column.
   * @type {number[]}
   */
  events = [];
  first = 0;
  columns = 0;
  present = 0;
  /** @type {Cut} */
  past = new Int32Array();
  /** @type {Cut | undefined} */
  cut;
  dragged = -1;

  /** @param {import("./run.js").Run} run @param {(event: number) => void} onChoice */
  constructor(run, onChoice) {
    this.run = run;
    this.picture = byId("diagram");
    // The handles have a group of their own, so that they keep the focus as the rest changes.
    this.body = svg("g");
    this.handles = svg("g");
    this.picture.append(this.body, this.handles);
    delegate(this.picture, "click", "event", (i) => {
      this.present = Number(i); // which keeps the stretch where it is
      onChoice(this.present);
    });
    delegate(byId("cut-buttons"), "click", "cut", (verb) => {
      this.cut = verb === "place" ? run.cutAt(this.present) : verb === "close" && this.cut ? run.closure(this.cut) : undefined;
      this.render();
    });
    delegate(this.picture, "keydown", "lane", (node, _, event) => {
      if (!this.cut || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
      event.preventDefault();
      this.moveCut(Number(node), this.cut[Number(node)] + (event.key === "ArrowLeft" ? -1 : 1));
    });
    delegate(this.picture, "pointerdown", "lane", (node, handle, event) => {
      this.dragged = Number(node);
      handle.setPointerCapture(event.pointerId);
    });
    this.picture.addEventListener("lostpointercapture", () => (this.dragged = -1));
    this.picture.addEventListener("pointermove", (event) => {
      if (this.dragged < 0) return;
      const column = clamp(Math.floor((pointerIn(this.picture, event).x - gutter - step / 2) / step), -1, this.columns - 1);
      this.moveCut(this.dragged, upTo(run.eventsOf[this.dragged], this.first + column, (i) => this.column[i]));
    });
  }

  /** @param {number} node @param {number} held */
  moveCut(node, held) {
    if (this.cut) this.cut[node] = clamp(held, 0, this.run.eventsOf[node].length);
    this.render();
  }

  /** @param {number} present @param {Cut} past @param {number[]} lanes */
  show(present, past, lanes) {
    if (lanes !== this.lanes) this.arrange(lanes);
    const columns = Math.max(Math.floor((this.picture.clientWidth - gutter - step / 2) / step), 4);
    const at = this.column[present] - this.first;
    // The stretch stays put as long as it shows enough of the past.
    if (at < (present === this.present && columns === this.columns ? 0 : columns / 4) || at >= columns) {
      const total = this.column[this.events[this.events.length - 1]] + 1;
      this.first = clamp(this.column[present] - Math.floor(columns * 0.6), 0, Math.max(total - columns, 0));
    }
    [this.present, this.past, this.lanes, this.columns] = [present, past, lanes, columns];
    this.render();
  }

  /**
   * Puts each event as far left as it can go: after its causes, and not before an earlier time.
   * @param {number[]} lanes
   */
  arrange(lanes) {
    const { run } = this;
    const latest = new Map(lanes.map((node) => [node, -1]));
    [this.column, this.events] = [new Int32Array(run.length), []];
    const { messages } = run.data;
    let [floor, furthest, m] = [0, -1, 0];
    for (let i = 0; i < run.length; i++) {
      let afterSends = 0;
      for (; messages[m]?.[1] === i; m++) afterSends = Math.max(afterSends, this.column[messages[m][0]] + 1);
      if (i > 0 && run.beat[i] !== run.beat[i - 1]) floor = Math.max(floor, furthest);
      const own = latest.get(run.node[i]);
      this.column[i] = floor;
      if (run.node[i] < 0) { // it has a column to itself
        this.column[i] = furthest + 1;
        floor = furthest + 2;
      } else if (own !== undefined) {
        this.column[i] = Math.max(floor, own + 1, afterSends);
        latest.set(run.node[i], this.column[i]);
      } else continue;
      furthest = Math.max(furthest, this.column[i]);
      this.events.push(i);
    }
    this.events.sort((a, b) => this.column[a] - this.column[b]);
  }

  /**
   * Returns how many of the events are left of a column.
   * @param {number} column
   */
  before(column) {
    return upTo(this.events, column - 1, (i) => this.column[i]);
  }

  /**
   * Returns where an event is, which may be far off to either side.
   * @param {number} i
   */
  point(i) {
    return { x: gutter + (this.column[i] - this.first + 0.5) * step, y: this.y(this.run.node[i]) };
  }

  /** @param {number} node */
  y(node) {
    return top + (this.lanes.indexOf(node) + 0.5) * lane;
  }

  render() {
    const { run, lanes, picture } = this;
    const stretch = this.events.slice(this.before(this.first), this.before(this.first + this.columns));
    const [width, bottom] = [picture.clientWidth, top + lanes.length * lane];
    const crossings = this.cut && run.crossings(this.cut);
    const pastEnd = (/** @type {number} */ node) => (this.past[node] ? this.point(run.eventsOf[node][this.past[node] - 1]).x : 0);
    picture.setAttribute("height", String(bottom + 22));
    update(this.body,
      svg("path", { class: "lane", d: lanes.map((node) => `M${gutter} ${this.y(node)}H${width}`).join("") }),
      svg("path", { class: "lane past", d: lanes.map((node) => (pastEnd(node) > gutter ? `M${gutter} ${this.y(node)}H${Math.min(pastEnd(node), width)}` : "")).join("") }),
      lanes.map((node) => svg("text", { class: "name", y: this.y(node), dy: "0.35em" }, run.labels(6)[node])),
      this.messages(stretch, width),
      stretch.map((i) => this.shape(i, bottom)),
      this.captions(stretch, width, bottom));
    update(this.handles, this.cut && this.cutShapes(this.cut, width));
    update(byId("cut-buttons"),
      html("button", { "data-cut": this.cut ? "remove" : "place" }, this.cut ? "Remove the cut" : "Place a cut here"),
      crossings && html("button", { "data-cut": "close", disabled: crossings.breaking.length === 0 }, "Make it consistent"));
    update(byId("cut-verdict"), crossings ? this.verdict(crossings)
      : run.node[this.present] < 0 ? "The present event is of no node, and so has no causal past. Choose a node's event to see one."
      : "Filled events could have caused the present one; hollow ones could not. Choose any to go to it.");
  }

  /** @param {number[]} stretch @param {number} width */
  messages(stretch, width) {
    const { run, cut } = this;
    const { messages } = run.data;
    const paths = { other: "", past: "", breaking: "" };
    const shown = new Set(stretch);
    let drawn = 0;
    for (let m = upTo(messages, Math.min(...stretch) - 1, ([, receipt]) => receipt); m < messages.length && drawn < mostMessages; m++) {
      const [send, receipt] = messages[m];
      if (!shown.has(send) && !shown.has(receipt)) continue;
      const breaks = cut && run.holds(cut, receipt) && !run.holds(cut, send);
      const style = breaks ? "breaking" : run.holds(this.past, receipt) ? "past" : "other";
      const whole = breaks ? [send, receipt].every((i) => this.lanes.includes(run.node[i])) : shown.has(send) && shown.has(receipt);
      if (whole) paths[style] += arrow(this.point(send), this.point(receipt), width);
      else paths[style] += stub(this.point(send), this.point(receipt), shown.has(receipt));
      drawn++;
    }
    const lost = stretch.filter((i) => run.type(i) === "send" && run.receipt[i] < 0 && run.node[i] >= 0).map((i) => {
      const from = this.point(i);
      const to = { x: from.x + 7, y: from.y + (run.data.events.peer[i] < run.node[i] ? -14 : 14) };
      paths.other += segment(from, to);
      return cross(to, 2.5);
    });
    return [...Object.entries(paths).map(([style, d]) => svg("path", { class: `message ${style}`, d })), svg("path", { class: "lost", d: lost.join("") })];
  }

  /** @param {number} i @param {number} bottom */
  shape(i, bottom) {
    const { run } = this;
    const { x, y } = this.point(i);
    const title = svg("title", {}, `${run.name(i)} ${run.describe(i)}`);
    if (run.node[i] < 0) {
      return svg("g", { class: run.type(i) === "violation" ? "upset bad" : "upset", "data-event": i }, title,
        svg("rect", { class: "target", x: x - step / 2, y: top, width: step, height: bottom - top }), svg("path", { d: `M${x} ${top - 6}V${bottom}` }));
    }
    const carries = run.type(i) === "send" || run.type(i) === "receive";
    return svg("g", { class: run.holds(this.past, i) ? "event past" : "event", "data-event": i }, title,
      svg("rect", { class: "target", x: x - step / 2, y: y - lane / 2, width: step, height: lane }),
      carries ? svg("circle", { cx: x, cy: y, r: 3.5 }) : svg("rect", { x: x - 3, y: y - 3, width: 6, height: 6 }),
      i === this.present && svg("circle", { class: "chosen", cx: x, cy: y, r: 8 }));
  }

  /** @param {number[]} stretch @param {number} width @param {number} bottom */
  captions(stretch, width, bottom) {
    const { run, present } = this;
    const time = (/** @type {number} */ i) => seconds(run.data.events.time[i], 4);
    const { x } = this.point(present);
    const words = clip(`${run.name(present)} ${run.describe(present)}`, Math.floor(width / 8));
    const half = words.length * 3.4;
    return [
      svg("text", { class: "present", x: clamp(x, half, width - half), y: 14 }, words),
      svg("path", { class: "rule", d: `M${x} 20V${run.node[present] < 0 || !this.lanes.includes(run.node[present]) ? bottom : this.y(run.node[present]) - 9}` }),
      svg("text", { class: "tick", x: gutter, y: bottom + 16 }, time(stretch[0])),
      svg("text", { class: "tick", x: width, y: bottom + 16, "text-anchor": "end" }, time(stretch[stretch.length - 1])),
    ];
  }

  /** @param {Cut} cut @param {number} width */
  cutShapes(cut, width) {
    const { run } = this;
    const now = this.point(this.present).x + step / 2;
    const places = this.lanes.map((node) => {
      // Anywhere between a node's last event in the cut and its next is the same cut.
      const [held, next] = [run.eventsOf[node][cut[node] - 1], run.eventsOf[node][cut[node]]];
      const x = clamp(now, held === undefined ? -Infinity : this.point(held).x + step / 2, next === undefined ? Infinity : this.point(next).x - step / 2);
      return { x: clamp(x, gutter, width - 6), y: this.y(node) };
    });
    return [
      svg("path", { class: "cut", d: places.map((p, i) => `${i ? "L" : "M"}${p.x} ${p.y - lane / 3}V${p.y + lane / 3}`).join("") }),
      ...this.lanes.map((node, i) => svg("g", {
        class: "handle", "data-lane": node, tabindex: 0, role: "slider", transform: `translate(${places[i].x} ${places[i].y})`,
        "aria-label": `Events of ${run.data.nodes[node].name} in the cut`, "aria-valuemin": 0, "aria-valuemax": run.eventsOf[node].length, "aria-valuenow": cut[node],
      }, svg("rect", { class: "target", x: -10, y: -lane / 2, width: 20, height: lane }), svg("rect", { x: -3.5, y: -11, width: 7, height: 22, rx: 3.5 }))),
    ];
  }

  /** @param {{breaking: [number, number][], inFlight: [number, number][]}} crossings */
  verdict({ breaking, inFlight }) {
    const { run } = this;
    if (breaking.length === 0) {
      return [sign("good"), html("b", {}, "Consistent."), ` The run could have stood still here, with ${count(inFlight.length, "message")} in flight. Drag a handle to move the cut.`];
    }
    const [send, receipt] = breaking[0];
    const others = breaking.length > 1 ? ` It is one of ${breaking.length} such messages.` : "";
    return [sign("bad"), html("b", {}, "Not consistent."), ` In the cut, ${run.name(receipt)} ${run.describe(receipt)}; but ${run.name(send)}, which sends that, is not in it.${others}`];
  }
}

/**
 * Returns the path of an arrow, as far as it is within the diagram.
 * @param {import("./graph.js").Point} from @param {import("./graph.js").Point} to @param {number} width
 */
function arrow(from, to, width) {
  const within = (/** @type {number} */ x) => between(from, to, clamp((x - from.x) / (to.x - from.x), 0, 1));
  if (to.x > width) return segment(within(gutter), within(width));
  const length = distance(from, to);
  const [tip, base] = [between(to, from, 5 / length), between(to, from, 10 / length)];
  const [dx, dy] = [(tip.y - base.y) / 2, (base.x - tip.x) / 2];
  return `${segment(within(gutter), tip)}M${base.x + dx} ${base.y + dy}L${tip.x} ${tip.y}L${base.x - dx} ${base.y - dy}`;
}

/**
 * Returns the path of a message of which one end is out of sight: a short stroke at the
 * other, which leans towards the node at the far end.
 * @param {import("./graph.js").Point} from @param {import("./graph.js").Point} to @param {boolean} arriving
 */
function stub(from, to, arriving) {
  const rise = from.y < to.y ? 16 : -16;
  return arriving ? arrow({ x: to.x - 6, y: to.y - rise }, to, Infinity) : segment(from, { x: from.x + 6, y: from.y + rise });
}
