// Calls to the process that serves the page.

import { byId, update } from "./dom.js";

/** How many milliseconds to wait for a call that is made once. One that is repeated gives up sooner. */
export const longTimeout = 60_000;
const briefTimeout = 5000;

/** A Refusal is an answer, unlike the other errors of a call. */
export class Refusal extends Error {}

/** SignInNeeded says that the page has no session, or one that has ended. */
export class SignInNeeded extends Error {}

/**
 * Keeps the secret of a session for this tab and this origin alone.
 * @param {string} secret
 */
export function keepSession(secret) {
  sessionStorage.setItem("session", secret);
}

function authorization() {
  try {
    const secret = sessionStorage.getItem("session");
    return secret ? { Authorization: `Bearer ${secret}` } : undefined;
  } catch {
    return undefined; // the browser allows no storage
  }
}

/** @param {string} url @param {RequestInit} options @param {number} wait @returns {Promise<any>} */
async function call(url, options, wait) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), wait);
  try {
    const response = await fetch(url, { ...options, headers: { ...options.headers, ...authorization() }, signal: abort.signal });
    if (response.status === 401) throw new SignInNeeded();
    if (!response.ok) throw new Refusal((await response.text()).trim());
    return await response.json();
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} name @param {Record<string, string>} query */
export function get(name, query = {}, wait = briefTimeout) {
  return call(`api/${name}?${new URLSearchParams(query)}`, {}, wait);
}

/** @param {object} order */
export function post(order, name = "act") {
  return call(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(order) }, longTimeout);
}

/**
 * Says why something failed, or with no error takes that back.
 * @param {unknown} [error]
 */
export function complain(error) {
  byId("refusal").hidden = !error;
  update(byId("refusal"), error instanceof Refusal ? `That did not work: ${error.message}.` : "Synod does not answer. Has it been stopped?");
}

/**
 * Runs a task again and again, but not while the page is out of sight.
 * @param {number} pause in milliseconds @param {() => Promise<void>} task
 */
export async function repeat(pause, task) {
  for (;;) {
    if (!document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
