// The key browser. It holds one page of keys, and asks for that again and again.

import { Refusal, complain, get } from "./api.js";
import { byId, control, delegate, fact, html, update } from "./dom.js";
import { bytes, count, integer } from "./format.js";

/** @typedef {{text: string, quoted?: boolean, bytes: number, cut?: boolean}} Shown */
/** @typedef {{bookmark: string, key: Shown, value: Shown, created: number, modified: number, version: number, lease?: string}} Entry */
/** @typedef {{revision: number, count: number, before: number, entries: Entry[], next?: string, partial?: boolean}} Page */

const freshMillis = 3000;

export class KeyBrowser {
  /**
   * The bookmarks at which the pages so far begin, after the first.
   * @type {string[]}
   */
  trail = [];
  /** @type {Page | undefined} */
  page;
  chosen = "";
  /**
   * The store's revision at each look in the last freshMillis.
   * @type {{at: number, revision: number}[]}
   */
  looks = [];
  asked = 0;

  constructor() {
    const turn = (/** @type {string[]} */ trail) => {
      this.trail = trail;
      this.refresh();
    };
    control("prefix").addEventListener("input", () => turn([]));
    byId("earlier").addEventListener("click", () => turn(this.trail.slice(0, -1)));
    byId("later").addEventListener("click", () => {
      const next = this.page?.next;
      if (next && next !== this.trail.at(-1)) turn([...this.trail, next]);
    });
    delegate(byId("key-list"), "click", "bookmark", async (bookmark, row) => {
      this.chosen = bookmark;
      await this.refresh();
      row.scrollIntoView({ block: "nearest" }); // on a phone, the value may have covered it
    });
  }

  async refresh() {
    if (byId("keys").hidden) return;
    const ticket = ++this.asked;
    try {
      /** @type {[Page, Entry | null]} */
      const [page, entry] = await Promise.all([
        get("keys", { prefix: control("prefix").value, from: this.trail.at(-1) ?? "" }),
        this.chosen ? get("value", { at: this.chosen }) : null,
      ]);
      if (ticket !== this.asked) return;
      complain();
      this.page = page;
      this.looks = [...this.looks.filter((look) => look.at > Date.now() - freshMillis), { at: Date.now(), revision: page.revision }];
      this.showPage(page);
      update(byId("entry"), entry ? details(entry) : html("p", { class: "caption" }, this.chosen ? `That key has been deleted${page.partial ? ", or you may no longer read it" : ""}.` : page.count > 0 && "Choose a key to see all of its value."));
    } catch (error) {
      if (error instanceof Refusal) complain(error); // the page as a whole tells of silence
    }
  }

  /** @param {Page} page */
  showPage(page) {
    const paged = page.entries.length > 0 && page.entries.length < page.count;
    const range = paged ? `${integer(page.before + 1)} to ${integer(page.before + page.entries.length)} of ` : "";
    update(byId("key-count"), range + count(page.count, "key"), page.partial && " that you may read", html("small", {}, ` at revision ${integer(page.revision)}`));
    control("earlier").disabled = this.trail.length === 0;
    control("later").disabled = !page.next;
    if (page.entries.length === 0) {
      const why = page.partial ? "There is no key here that you may read."
        : this.trail.length ? "The keys of this page have been deleted."
        : control("prefix").value ? "No key begins like that." : "The store is empty. Try: synod put greeting hello";
      return update(byId("key-list"), html("caption", { class: "caption" }, why));
    }
    update(byId("key-list"),
      html("thead", {}, html("tr", {}, html("th", {}, "Key"), html("th", {}, "Value"), html("th", { class: "number" }, "Revision"))),
      html("tbody", {}, page.entries.map((e) => this.row(e))));
  }

  /** @param {Entry} e */
  row(e) {
    const since = this.looks[0].revision;
    const news = e.created > since ? "new" : e.modified > since && "changed";
    return html("tr", { "data-bookmark": e.bookmark, class: e.bookmark === this.chosen && "chosen" },
      html("td", {}, html("button", { class: "plain", "aria-pressed": String(e.bookmark === this.chosen) }, shown("code", e.key))),
      html("td", { class: "preview" }, shown("code", e.value)),
      html("td", { class: "number" }, news && html("mark", {}, news), integer(e.modified)));
  }
}

/** @param {string} tag @param {Shown} s */
function shown(tag, s) {
  return html(tag, { class: s.quoted && "quoted" }, s.text, s.cut && html("i", {}, "…"), s.bytes === 0 && html("i", {}, "empty"));
}

/** @param {Entry} e */
function details(e) {
  return [
    html("header", {}, html("h2", {}, shown("code", e.key))),
    shown("pre", e.value),
    (e.key.quoted || e.value.quoted) && html("p", { class: "caption" }, "What is in quotes has bytes that cannot be printed, and is written as in Go."),
    e.value.cut && html("p", { class: "caption" }, "This is the start of the value. ", html("code", {}, "synod get"), " has all of it."),
    html("dl", { class: "pairs" },
      fact("Size", bytes(e.value.bytes)),
      fact("Version", integer(e.version)),
      fact("Created", `at revision ${integer(e.created)}`),
      fact("Last changed", `at revision ${integer(e.modified)}`),
      fact("Lease", e.lease ?? "none")),
  ];
}
