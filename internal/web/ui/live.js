// The dashboard of a running cluster.

import { SignInNeeded, complain, get, post, repeat } from "./api.js";
import { byId, delegate, fact, headline, html, sign, update } from "./dom.js";
import { bytes, capital, engineName, integer, timeOfDay } from "./format.js";
import { KeyBrowser } from "./keys.js";
import { showMembers } from "./members.js";
import { askToSignIn, showUser } from "./signin.js";
import { showTraffic } from "./traffic.js";

/** @typedef {{level: import("./dom.js").Level, text: string}} Finding */
/**
 * @typedef {object} Report The Go type of that name.
 * @property {string} witness
 * @property {string} engine
 * @property {string} epochName
 * @property {number} term
 * @property {string} leader
 * @property {number} tolerates
 * @property {import("./members.js").Member[]} members
 * @property {number} clusterVersion
 * @property {number} revision
 * @property {number} keys
 * @property {number} bytes
 * @property {number} quota
 * @property {Finding} verdict
 * @property {string} advice
 * @property {Finding[]} findings
 * @property {number} now
 * @property {import("./traffic.js").Sample[]} samples
 * @property {(Finding & {at: number, leader?: boolean})[] | null} events
 * @property {boolean} controls
 * @property {boolean} loaded
 * @property {string} [console]
 * @property {string} [user]
 */

const keptMillis = 300_000;
const keys = new KeyBrowser();

/** @type {Report | undefined} */
let report;
let silent = false;
let signedOut = false;

async function refresh() {
  if (signedOut) return;
  const kept = report?.samples ?? [];
  try {
    /** @type {Report} */
    const fresh = await get("state", { since: String(kept.at(-1)?.at ?? 0) });
    fresh.samples = [...kept, ...fresh.samples].filter((s) => s.at > fresh.now - keptMillis && s.at <= fresh.now);
    [report, silent] = [fresh, false];
  } catch (error) {
    signedOut = error instanceof SignInNeeded;
    silent = !signedOut;
    if (signedOut) askToSignIn(!!report);
  }
  show();
}

function show() {
  const view = location.hash === "#keys" ? "keys" : "cluster";
  for (const name of ["cluster", "keys"]) {
    byId(name).hidden = name !== view || signedOut;
    byId(`to-${name}`).setAttribute("aria-current", name === view ? "page" : "false");
  }
  document.body.classList.toggle("silent", silent);
  if (signedOut) return;
  showVerdict();
  if (!report) return;
  showUser(report.user);
  update(byId("witness"), report.witness && `${engineName(report.engine)} · as ${report.witness} sees it`);
  if (view === "cluster") showCluster(report);
}

function showVerdict() {
  /** @type {Pick<Report, "verdict" | "advice" | "findings"> | undefined} */
  const now = !silent ? report : {
    verdict: { level: "bad", text: `${report?.controls ? "synod dev" : report?.witness ?? "This member"} does not answer` },
    advice: report ? `What you see is from ${timeOfDay(report.now)}. This page keeps trying.` : "This page keeps trying.",
    findings: [],
  };
  if (!now) return;
  document.title = `${now.verdict.text} · Synod`;
  update(byId("verdict"), headline(now.verdict.level, now.verdict.text, now.advice),
    html("ul", { class: "findings inline" }, now.findings.map((f) => html("li", {}, sign(f.level), html("span", {}, f.text)))));
  byId("stale").hidden = !silent && !!report?.leader && report.tolerates >= 0;
  update(byId("stale"), `${now.verdict.text}. These keys may be out of date.`);
}

/** @param {Report} r */
function showCluster(r) {
  update(byId("facts"), r.witness && [
    fact("Leader", r.leader || "none"),
    fact(capital(r.epochName), integer(r.term)),
    fact("Revision", integer(r.revision)),
    fact("Keys", integer(r.keys)),
    fact("Size", bytes(r.bytes), r.quota > 0 && html("small", {}, ` of ${bytes(r.quota)}`)),
  ]);
  update(byId("hint"), r.controls ? r.verdict.level === "good" && r.tolerates > 0 && "Try stopping the leader."
    : r.console && html("a", { href: r.console }, "Stop and isolate members"));
  update(byId("load"), r.controls && (r.loaded || !r.user) && html("button", { "data-verb": r.loaded ? "unload" : "load" }, r.loaded ? "Stop the traffic" : "Make some traffic"));
  update(byId("events"), [...(r.events ?? [])].reverse().map((e) =>
    html("li", {}, html("time", {}, timeOfDay(e.at)), sign(e.level), html("span", {}, e.text))),
    !r.events?.length && html("li", { class: "caption" }, "Nothing has happened yet."));
  showMembers(r);
  showTraffic(r);
}

delegate(byId("cluster"), "click", "verb", (verb, button) => {
  post({ verb, member: button.dataset.member }).then(() => complain(), complain);
});
addEventListener("resize", show);
addEventListener("hashchange", () => {
  show();
  keys.refresh();
});
show();
repeat(400, refresh);
repeat(700, () => keys.refresh());
