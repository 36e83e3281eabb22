// The present event in the page's address, as #event=N, so that a reload or a link returns to it.

/** Browsers refuse a page that changes its address more often than about this. */
const pauseMillis = 350;

export class Place {
  present = 0;
  pausing = false;

  /** @param {(event: number) => void} go is called when the user changes the address */
  constructor(go) {
    addEventListener("hashchange", () => go(this.read() ?? this.present));
  }

  /** Returns the index of the event that the address names, if any. */
  read() {
    const match = /^#event=(\d+)$/.exec(location.hash);
    return match ? Number(match[1]) - 1 : undefined;
  }

  /** @param {number} present */
  keep(present) {
    this.present = present;
    if (this.pausing || present === this.read()) return;
    history.replaceState(null, "", `#event=${present + 1}`);
    this.pausing = true;
    setTimeout(() => {
      this.pausing = false;
      this.keep(this.present);
    }, pauseMillis);
  }
}
