// The members of a running cluster, as a ring and as a table.

import { byId, draw, html, sign, svg, update } from "./dom.js";
import { capital, integer, labels, millis } from "./format.js";
import { fit, memberShape, segment } from "./graph.js";

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {string} role
 * @property {string} state
 * @property {number} lag
 * @property {number} round_trip_ns
 * @property {number} skew_ns
 * @property {number} skew_bound_ns
 * @property {boolean} [skewed]
 * @property {number} term
 * @property {string} version
 * @property {boolean} [holds_version]
 * @property {boolean} ours
 * @property {boolean} isolated
 */

/** @param {import("./live.js").Report} report */
export function showMembers(report) {
  showRing(report.members, report.leader);
  update(byId("versions"), report.clusterVersion > 0 && versions(report));
  if (report.members.length === 0) return update(byId("members"), html("caption", { class: "caption" }, "There are none until the cluster has formed."));
  const headings = [capital(report.epochName), "Lag", "Round trip", "Clock"];
  update(byId("members"),
    html("thead", {}, html("tr", {},
      ["Name", "Role", "State"].map((text) => html("th", { class: text.toLowerCase() }, text)),
      headings.map((text) => html("th", { class: "number" }, text)),
      report.controls && html("th", { class: "actions", "aria-label": "Actions" }))),
    html("tbody", {}, report.members.map((m) => html("tr", { "data-name": m.name, "data-role": m.role, "data-state": m.state },
      html("th", { scope: "row" }, m.name),
      html("td", { class: role(m) ? "role" : "role none" }, capital(role(m)) || "–"),
      html("td", {}, sign(m.state === "up" ? "good" : m.state === "stalled" || m.state === "forked" ? "bad" : "warning"), capital(m.state)),
      measures(m).map((text, i) => html("td", { class: text ? "number" : "number none", "data-label": headings[i] },
        i === 3 && m.skewed && sign("warning"), text || "–")),
      report.controls && html("td", { class: "actions" }, m.ours && buttons(m))))));
}

/** @param {import("./live.js").Report} report */
function versions({ members, clusterVersion }) {
  const names = (/** @type {(m: Member) => boolean | undefined} */ test) => members.filter(test).map((m) => m.name).join(", ");
  const holders = names((m) => m.holds_version);
  const builds = [...new Set(members.map((m) => m.version))].map((build) => `${build} on ${names((m) => m.version === build)}`);
  return `Cluster version ${clusterVersion}${holders && `, held by ${holders}`}. Builds: ${builds.join("; ")}.`;
}

/**
 * Nobody knows what a voter that is out of reach is doing.
 * @param {Member} m
 */
function role(m) {
  return m.role === "follower" && m.state !== "up" ? "voter" : m.role;
}

/** @param {Member} m */
function measures(m) {
  const heard = m.state === "up" || m.state === "stalled";
  const timed = heard && m.skew_bound_ns > 0;
  const skew = `${m.skew_ns < 0 ? "−" : "+"}${millis(Math.abs(m.skew_ns) / 1e6)}`;
  return [
    (heard || m.state === "isolated") && integer(m.term),
    heard && integer(m.lag),
    timed && millis(m.round_trip_ns / 1e6),
    timed && (Math.abs(m.skew_ns) <= m.skew_bound_ns ? "in step" : skew),
  ];
}

/** @param {Member} m */
function buttons(m) {
  const verbs = [m.state === "stopped" ? "start" : "stop", m.isolated ? "heal" : "isolate"];
  return html("span", { class: "buttons" }, verbs.map((verb) => html("button", {
    "data-verb": verb, "data-member": m.name, "aria-label": `${capital(verb)} ${m.name}`, class: (verb === "start" || verb === "heal") && "primary",
  }, capital(verb))));
}

/** @param {Member[]} members @param {string} leader */
function showRing(members, leader) {
  const ring = byId("ring");
  if (members.length === 0) return draw(ring, 0);
  const angles = members.map((_, i) => (2 * Math.PI * i) / members.length);
  const { points, height } = fit(angles.map((a) => ({ x: Math.sin(a), y: -Math.cos(a) })), ring.clientWidth, members.length > 3 ? 260 : 210, 44);
  const head = members.findIndex((m) => m.name === leader);
  const spokes = (/** @type {boolean} */ up) =>
    head < 0 ? "" : members.map((m, i) => ((m.state === "up" && members[head].state === "up") === up ? segment(points[head], points[i]) : "")).join("");
  const names = labels(members.map((m) => m.name), 12);
  draw(ring, height,
    svg("path", { class: "spoke", d: spokes(true) }),
    svg("path", { class: "link broken", d: spokes(false) }),
    members.map((m, i) => memberShape(points[i], members.length > 9 ? 15 : 21, {
      name: names[i], caption: m.state !== "up" ? m.state : members.length > 9 ? "" : m.role,
      leads: i === head, down: m.state !== "up", above: Math.cos(angles[i]) > 0.5,
    })));
}
