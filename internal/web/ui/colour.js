// The colours of a mesh's values.

import { clamp, decimal } from "./format.js";

/** @typedef {(number | null)[]} Values One for each quantity; null where there is none. */

const cold = [44, 105, 196];
const warm = [240, 150, 40];

/** A Palette shows three quantities as red, green and blue, and fewer on a ramp. It also writes their values. */
export class Palette {
  /** @param {string[]} quantities @param {Values[]} samples what the colours have to span */
  constructor(quantities, samples) {
    this.literal = quantities.join() === "r,g,b";
    this.ranges = quantities.map((_, q) => {
      let [least, most] = this.literal ? [0, 255] : [Infinity, -Infinity];
      for (const { [q]: value } of samples) {
        if (typeof value === "number") [least, most] = [Math.min(least, value), Math.max(most, value)];
      }
      if (least > most) return { least: 0, most: 1 };
      return least < most ? { least, most } : { least: least - 1, most: most + 1 };
    });
  }

  /** @param {number | null | undefined} value @param {number} q its quantity */
  write(value, q) {
    const { least, most } = this.ranges[q] ?? { least: 0, most: 1 };
    return decimal(value, most - least);
  }

  /**
   * Returns undefined if there is no value at all.
   * @param {Values} values
   */
  of(values) {
    if (!values.some((value) => value !== null)) return undefined;
    const shares = this.ranges.map(({ least, most }, q) => clamp(((values[q] ?? least) - least) / (most - least), 0, 1));
    const channels = shares.length >= 3 ? shares.slice(0, 3).map((share) => 255 * share) : cold.map((c, i) => c + (warm[i] - c) * (shares[0] ?? 0));
    return `rgb(${channels.map(Math.round).join(" ")})`;
  }
}
