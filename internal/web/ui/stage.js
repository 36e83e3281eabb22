// A run's network, with its messages on their way.

import { byId, html, pointerIn, sign, svg, update } from "./dom.js";
import { clamp, clip, count, integer } from "./format.js";
import { between, cheapest, cross, disc, distance, fit, memberShape, paint, round, segment } from "./graph.js";
import { upTo } from "./run.js";

const mostMessages = 4000;
const mostLabels = 6;
const mostKinds = 3;
const leastNamedRadius = 8;
/** A message that has not arrived when the trace ends is shown for this many beats. */
const lostBeats = 3;

export class Stage {
  /** @type {import("./graph.js").Point[]} */
  points = [];
  radius = 0;
  width = -1;

  /** @param {import("./run.js").Run} run @param {import("./colour.js").Palette} palette @param {(node: number) => void} onChoice */
  constructor(run, palette, onChoice) {
    this.run = run;
    this.palette = palette;
    this.picture = byId("network");
    this.links = svg("path", { class: "link faint" });
    this.nodes = svg("g");
    this.messages = svg("g");
    // A mesh's nodes are placed once and then only painted, as there may be thousands.
    this.sensors = svg("g", { class: "sensors" });
    this.picture.append(this.links, this.sensors, this.nodes, this.messages);
    this.picture.addEventListener("click", (event) => {
      const node = cheapest(this.points, (p) => distance(p, pointerIn(this.picture, event)), this.radius + 6);
      if (node >= 0) onChoice(node);
    });
  }

  place() {
    if (this.width === this.picture.clientWidth) return;
    const { nodes, links, workload } = this.run.data;
    this.width = this.picture.clientWidth;
    const { points, height, unit } = workload === "mesh" ? fit(nodes, this.width, 380, 36) : fit(nodes, this.width, nodes.length > 3 ? 280 : 240, 44);
    [this.points, this.radius] = [points, round(clamp(unit * (workload === "mesh" ? 0.24 : 0.4), 2, workload === "mesh" ? 16 : 21))];
    this.picture.setAttribute("height", String(Math.ceil(height)));
    this.links.setAttribute("d", links.map(([a, b]) => segment(points[a], points[b])).join(""));
    if (workload === "mesh") update(this.sensors, points.map((p) => svg("circle", { cx: p.x, cy: p.y, r: this.radius })));
  }

  /** @param {number} present @param {number} beat @param {number[]} lanes */
  show(present, beat, lanes) {
    this.place();
    const { run, points, radius } = this;
    const here = points[run.node[present]];
    [...this.sensors.children].forEach((circle, node) => paint(circle, this.palette.of(run.stateAt(node, present)?.means ?? [])));
    update(this.nodes,
      run.data.workload !== "mesh" && points.map((_, node) => this.shape(node, present)),
      svg("path", { class: "watched", d: lanes.length < points.length ? lanes.map((node) => disc(points[node], radius + Math.min(radius / 2, 4))).join("") : "" }),
      here && svg("circle", { class: "chosen", cx: here.x, cy: here.y, r: radius + 4 }),
      run.data.workload === "mesh" && radius >= leastNamedRadius && lanes.map((node) =>
        svg("text", { class: "label", x: points[node].x, y: points[node].y - radius - 8 }, run.labels(8)[node])));
    const lasting = run.data.marks.filter((m) => m.event <= present && present < (m.until ?? 0));
    update(byId("faults"), lasting.map((m) =>
      html("li", {}, sign("warning"), html("span", {}, m.text, present >= (m.doubt ?? Infinity) && html("small", {}, " (perhaps over)")))));
    this.showMessages(present, beat);
  }

  /** @param {number} node @param {number} present */
  shape(node, present) {
    const { run, radius } = this;
    const [p, state, down] = [this.points[node], run.stateAt(node, present), run.absence(node, present)];
    return memberShape(p, radius, {
      name: run.labels(12)[node], caption: down || (state?.role ?? ""),
      leads: !down && state?.role === "leader", down: !!down, above: p.y < this.picture.clientHeight / 2,
    });
  }

  /**
   * Returns how far along its link each message is.
   * @param {number} present @param {number} beat
   */
  flights(present, beat) {
    const { run } = this;
    const { messages, events } = run.data;
    const flights = [];
    for (let m = upTo(messages, present, ([, receipt]) => receipt); m < messages.length; m++) {
      const [send, receipt] = messages[m];
      if (send > present) continue;
      flights.push({ send, to: run.node[receipt], share: (beat - run.beat[send]) / (run.beat[receipt] - run.beat[send] || 1), lost: false });
    }
    const lifetime = run.data.workload === "mesh" ? 1 : lostBeats;
    for (let send = present; send >= 0 && run.beat[send] > beat - lifetime; send--) {
      if (run.type(send) !== "send" || run.receipt[send] >= 0 || run.node[send] < 0 || events.peer[send] < 0) continue;
      flights.push({ send, to: events.peer[send], share: (beat - run.beat[send]) / lifetime / 2, lost: true });
    }
    return flights;
  }

  /** @param {number} present @param {number} beat */
  showMessages(present, beat) {
    const { run, points, radius } = this;
    const flights = this.flights(present, beat);
    const size = clamp(radius / 5, 1.2, 4);
    const placed = flights.slice(0, mostMessages).map(({ send, to, share, lost }) => {
      const [a, b] = [points[run.node[send]], points[to]];
      const edge = Math.min((radius + 2 * size) / (distance(a, b) || 1), 0.4);
      return { at: between(a, b, edge + (1 - 2 * edge) * clamp(share, 0, 1)), lost, kind: run.kind(send) };
    });
    const labelled = placed.length > mostLabels || radius < 12 ? []
      : placed.filter((m, i) => placed.slice(0, i).every((other) => distance(m.at, other.at) > 56)
        && points.every((p) => distance({ x: m.at.x, y: m.at.y + 13 }, p) > radius + 22));
    update(this.messages,
      svg("path", { class: "parcel", d: placed.map((m) => (m.lost ? "" : disc(m.at, size))).join("") }),
      svg("path", { class: "lost", d: placed.map((m) => (m.lost ? cross(m.at, size) : "")).join("") }),
      labelled.map((m) => svg("text", { class: "label", x: m.at.x, y: m.at.y + 17 }, clip(m.kind, 16))));
    /** @type {Map<string, number>} */
    const kinds = new Map();
    for (const { kind } of placed) kinds.set(kind, (kinds.get(kind) ?? 0) + 1);
    update(byId("kinds"), [...kinds].sort((a, b) => b[1] - a[1]).slice(0, mostKinds).map(([kind, n]) => `${kind} ×${integer(n)}`).join(" · "));
    const lost = flights.filter((m) => m.lost).length;
    update(byId("flying"), `${count(flights.length - lost, "message")} in flight`, lost > 0 && `, ${integer(lost)} undelivered`);
  }
}
