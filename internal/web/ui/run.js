// A recorded run, and what can be asked of it. Events are known by their index, and
// none comes before one of its causes.

import { Palette } from "./colour.js";
import { labels } from "./format.js";

/** @typedef {{event: number, type: string, text: string, until?: number, doubt?: number}} Mark */
/**
 * @typedef {object} State
 * @property {number} event
 * @property {string} [role]
 * @property {string} [leader]
 * @property {boolean} [unwatched]
 * @property {number} [last]
 * @property {number} [decided]
 * @property {number} [applied]
 * @property {number} [snapshot]
 * @property {[number, number][]} [terms]
 * @property {import("./colour.js").Values} [means]
 */
/**
 * @typedef {import("./graph.js").Drawing & {
 *   workload: string, engine: string, epochName: string, command: string, quantities: string[], words: string[],
 *   extent: "cut short" | "unknown" | "complete", sparse: boolean,
 *   events: Record<"time" | "node" | "peer" | "type" | "kind" | "text" | "term", number[]>,
 *   messages: [number, number][], states: State[], marks: Mark[],
 * }} Recording The Go type of that name.
 */
/** @typedef {Int32Array} Cut How many events of each node it holds. */

/**
 * Returns how many items of a sorted list are at most a limit.
 * @template T @param {ArrayLike<T>} list @param {number} limit @param {(item: T) => number} key
 */
export function upTo(list, limit, key = Number) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(list[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Run {
  /** @type {string[][]} */
  shortened = [];

  /** @param {Recording} data */
  constructor(data) {
    const { time, node } = data.events;
    this.data = data;
    this.palette = new Palette(data.quantities, data.states.map((s) => s.means ?? []));
    this.length = time.length;
    this.node = node;
    /**
     * Each node's events.
     * @type {number[][]}
     */
    this.eventsOf = data.nodes.map(() => []);
    /**
     * Each node's events of type start and end, unless they are a gear's.
     * @type {number[][]}
     */
    this.lives = data.nodes.map(() => []);
    /** @type {State[][]} */
    this.statesOf = data.nodes.map(() => []);
    this.number = new Int32Array(this.length);
    /** Counts the distinct times so far. A replay goes by these, as a message takes a thousandth of a timeout. */
    this.beat = new Int32Array(this.length);
    for (let i = 0; i < this.length; i++) {
      this.beat[i] = i && this.beat[i - 1] + Number(time[i] !== time[i - 1]);
      if (node[i] < 0) continue;
      this.number[i] = this.eventsOf[node[i]].push(i);
      if (["start", "end"].includes(this.type(i)) && this.kind(i) !== "gear") this.lives[node[i]].push(i);
    }
    for (const state of data.states) this.statesOf[node[state.event]].push(state);
    /** The first receipt of each send, and the send of each receipt; or -1. */
    this.receipt = new Int32Array(this.length).fill(-1);
    this.origin = new Int32Array(this.length).fill(-1);
    for (const [send, receipt] of data.messages) {
      if (this.receipt[send] < 0) this.receipt[send] = receipt;
      this.origin[receipt] = send;
    }
  }

  /** @param {number} i */
  type(i) {
    return this.data.words[this.data.events.type[i]];
  }

  /** @param {number} i */
  kind(i) {
    return this.data.words[this.data.events.kind[i]];
  }

  /** @param {number} i */
  text(i) {
    return this.data.words[this.data.events.text[i]];
  }

  /**
   * Returns the nodes' names, shortened.
   * @param {number} most @returns {string[]}
   */
  labels(most) {
    return (this.shortened[most] ??= labels(this.data.nodes.map((n) => n.name), most));
  }

  /**
   * Returns NODE:NUMBER, as synod trace has it.
   * @param {number} i
   */
  name(i) {
    return this.node[i] < 0 ? "" : `${this.data.nodes[this.node[i]].name}:${this.number[i]}`;
  }

  /** @param {number} i */
  describe(i) {
    const [type, kind, text] = [this.type(i), this.kind(i), this.text(i)];
    const peer = this.data.nodes[this.data.events.peer[i]]?.name ?? "another node";
    const state = this.node[i] < 0 ? undefined : this.stateAt(this.node[i], i);
    const detail = text && `: ${text}`;
    if (type === "send") return `sends ${kind || "a message"} to ${peer}${detail}`;
    if (type === "receive") return `receives ${kind || "a message"} from ${peer}${detail}`;
    if (state?.event === i && state.role) return `is ${state.role}${state.last ? `, with ${state.decided ?? 0} of ${Math.max(state.last, state.decided ?? 0)} slots decided` : ""}`;
    if (type === "estimate") return `estimates ${(state?.means ?? []).map((mean, q) => this.palette.write(mean, q)).join(", ") || "nothing"}`;
    if (type === "violation") return `violation of ${kind}${detail}`;
    if (type === "fault") return `fault: ${text || kind}`;
    if (type === "heal") return `end of a fault${(text || kind) && `: ${text || kind}`}`;
    if (kind === "gear") return `${type === "start" ? "starts" : "finishes"} gear ${text}`;
    const verb = new Map([["start", "starts"], ["end", "ends"], ["log", "logs"], ["call", "is called to"], ["return", "answers a call"]]).get(type);
    return `${verb ?? type}${kind && ` ${kind}`}${detail}`;
  }

  /** @param {number} node @param {number} i @returns {State | undefined} */
  stateAt(node, i) {
    return this.statesOf[node][upTo(this.statesOf[node], i, (s) => s.event) - 1];
  }

  /**
   * Says why a node is not running, or nothing if it is.
   * @param {number} node @param {number} i
   */
  absence(node, i) {
    const lives = this.lives[node];
    const latest = lives[upTo(lives, i) - 1];
    if (latest === undefined) return lives.length > 0 && this.type(lives[0]) === "start" ? "not started" : "";
    return this.type(latest) === "end" ? "down" : "";
  }

  /**
   * Returns the cut of all that has happened by an event.
   * @param {number} i @returns {Cut}
   */
  cutAt(i) {
    return Int32Array.from(this.eventsOf, (events) => upTo(events, i));
  }

  /** @param {Cut} cut @param {number} i */
  holds(cut, i) {
    return this.number[i] <= cut[this.node[i]];
  }

  /**
   * Returns the least consistent cut that holds a cut. One pass backwards is enough,
   * since a send precedes its receipt.
   * @param {Cut} cut @returns {Cut}
   */
  closure(cut) {
    const closed = cut.slice();
    for (let m = this.data.messages.length - 1; m >= 0; m--) {
      const [send, receipt] = this.data.messages[m];
      if (this.holds(closed, receipt) && !this.holds(closed, send)) closed[this.node[send]] = this.number[send];
    }
    return closed;
  }

  /**
   * Returns the causal past of an event, which is its vector clock.
   * @param {number} i @returns {Cut}
   */
  past(i) {
    const own = new Int32Array(this.eventsOf.length);
    if (this.node[i] >= 0) own[this.node[i]] = this.number[i];
    return this.closure(own);
  }

  /**
   * Returns the messages that cross a cut: those that break it, and those in flight.
   * @param {Cut} cut
   */
  crossings(cut) {
    const crossing = this.data.messages.filter(([send, receipt]) => this.holds(cut, send) !== this.holds(cut, receipt));
    return { breaking: crossing.filter(([send]) => !this.holds(cut, send)), inFlight: crossing.filter(([send]) => this.holds(cut, send)) };
  }

  /**
   * Returns a node and those nearest to it, in order, or all if they are few.
   * @param {number} centre @param {number} most
   */
  around(centre, most) {
    if (this.eventsOf.length <= most) return this.eventsOf.map((_, node) => node);
    const near = new Set([centre]);
    for (const node of near) {
      for (const [a, b] of this.data.links) if (near.size < most && (a === node || b === node)) near.add(a + b - node);
    }
    return [...near].sort((a, b) => a - b);
  }
}
