// The picture of a playground's network.

import { pointerIn, svg, update } from "./dom.js";
import { clamp, labels } from "./format.js";
import { between, cheapest, cross, disc, distance, distanceToSegment, fit, paint, round, segment } from "./graph.js";

/** @typedef {import("./graph.js").Point} Point */

/** @type {Record<string, Point | undefined>} */
const directions = { ArrowLeft: { x: -1, y: 0 }, ArrowRight: { x: 1, y: 0 }, ArrowUp: { x: 0, y: -1 }, ArrowDown: { x: 0, y: 1 } };

const leastHeight = 280;

export class Field {
  chosen = 0;
  /** @type {Point[]} */
  points = [];
  radius = 0;
  size = "";

  /**
   * @param {HTMLElement} picture @param {import("./graph.js").Drawing} drawing @param {import("./colour.js").Palette} palette
   * @param {() => void} onChoice @param {(link: number) => void} onLink
   */
  constructor(picture, drawing, palette, onChoice, onLink) {
    this.picture = picture;
    this.drawing = drawing;
    this.palette = palette;
    this.labels = labels(drawing.nodes.map((n) => n.name), 24);
    this.links = svg("g");
    this.overlay = svg("g");
    // These are made once and then only painted, as there may be thousands.
    this.glows = drawing.nodes.map(() => svg("circle", { class: "glow" }));
    this.rings = drawing.nodes.map(() => svg("circle"));
    this.cores = drawing.nodes.map(() => svg("circle", { class: "core" }));
    picture.append(svg("g", {}, this.glows), this.links, svg("g", {}, this.rings), svg("g", {}, this.cores), this.overlay);

    const choose = (/** @type {number} */ node) => {
      if (node >= 0) this.chosen = node;
      onChoice();
    };
    picture.addEventListener("click", (event) => {
      const { node, link } = this.under(event);
      if (link >= 0) onLink(link);
      else choose(node);
    });
    picture.addEventListener("pointermove", (event) => {
      const { node, link } = this.under(event);
      picture.classList.toggle("pointing", node >= 0 || link >= 0);
    });
    picture.addEventListener("keydown", (event) => {
      const direction = directions[event.key];
      if (!direction) return;
      event.preventDefault();
      choose(this.nextTowards(direction));
    });
  }

  /** @param {MouseEvent} event */
  under(event) {
    const [p, points] = [pointerIn(this.picture, event), this.points];
    const node = cheapest(points, (q) => distance(p, q), this.radius + 1);
    return { node, link: node >= 0 ? -1 : cheapest(this.drawing.links, ([a, b]) => distanceToSegment(p, points[a], points[b]), 8) };
  }

  /**
   * Returns the nearest node that lies mostly in a direction, or -1.
   * @param {Point} direction
   */
  nextTowards(direction) {
    const from = this.points[this.chosen];
    return cheapest(this.points, (p) => {
      const ahead = (p.x - from.x) * direction.x + (p.y - from.y) * direction.y;
      return ahead > 0 ? distance(p, from) ** 3 / ahead ** 2 : Infinity;
    }, Infinity);
  }

  place() {
    const tallest = clamp(innerHeight - 300, 360, 900);
    const size = `${this.picture.clientWidth} ${tallest}`;
    if (size === this.size) return;
    const { points, height, unit } = fit(this.drawing.nodes, this.picture.clientWidth, tallest, 34);
    const room = Math.sqrt((this.picture.clientWidth * tallest) / points.length);
    // In a crowd there is room for the estimates only.
    const crowded = Math.min(unit, room) < 24;
    const full = Math.max(height, leastHeight);
    for (const p of points) p.y = round(p.y + (full - height) / 2);
    [this.size, this.points, this.radius] = [size, points, round(clamp(Math.min(unit, room) * (crowded ? 0.36 : 0.25), 2, 20))];
    this.picture.classList.toggle("crowded", crowded);
    this.picture.setAttribute("height", String(Math.ceil(full)));
    for (const [circles, scale] of /** @type {[Element[], number][]} */ ([[this.glows, 1.5], [this.rings, 1], [this.cores, 0.42]])) {
      circles.forEach((circle, i) => {
        circle.setAttribute("cx", String(points[i].x));
        circle.setAttribute("cy", String(points[i].y));
        circle.setAttribute("r", String(round(this.radius * scale)));
      });
    }
  }

  /** @param {import("./mesh.js").Frame} frame */
  show(frame) {
    this.place();
    const { points, radius, drawing } = this;
    frame.nodes.forEach(({ means, readings, part }, i) => {
      const estimate = this.palette.of(means);
      paint(this.glows[i], estimate);
      paint(this.rings[i], estimate);
      paint(this.cores[i], part < 0 ? undefined : this.palette.of(readings));
    });
    const cut = new Set(frame.cut);
    const lines = (/** @type {boolean} */ broken) => drawing.links.map(([a, b], i) => (cut.has(i) === broken ? segment(points[a], points[b]) : "")).join("");
    const gaps = frame.cut.map((i) => cross(between(points[drawing.links[i][0]], points[drawing.links[i][1]], 0.5), clamp(radius / 3, 2.5, 5)));
    const where = (/** @type {(sensor: import("./mesh.js").Sensor) => boolean} */ test) => points.filter((_, i) => test(frame.nodes[i]));
    const at = points[this.chosen];
    const reach = 4 * this.labels[this.chosen].length;
    update(this.links, svg("path", { class: "link", d: lines(false) }), svg("path", { class: "link broken", d: lines(true) }));
    update(this.overlay,
      svg("path", { class: "blank", d: where((s) => s.means.every((mean) => mean === null)).map((p) => disc(p, radius)).join("") }),
      svg("path", { class: "lost", d: gaps.join("") + where((s) => s.part < 0).map((p) => cross(p, radius * 0.42)).join("") }),
      svg("circle", { class: "chosen", cx: at.x, cy: at.y, r: radius + 4 }),
      svg("text", { class: "label", x: clamp(at.x, reach, this.picture.clientWidth - reach), y: at.y - radius - 8 }, this.labels[this.chosen]));
  }
}
