// What weir's words mean, for showing where they are used.

import { h } from "./dom.js";

export const TERMS = {
  exposure: "How many executions of the other activity an execution meets, on average.",
  "by chance": "The exposure that the two would have if they ran at unrelated times.",
  "over chance": "Exposure divided by its chance. Well above 1×, something makes the two run together.",
  complete: "Overlaps in which one execution contains the other.",
  partial: "Overlaps in which the two only share some time.",
  almost: "Near misses, which count for little.",
  executions: "Runs of the first activity, each with a start and an end.",
  collisions: "Times that the two ran at once, in different cases, on the same value of the key.",
  failures: "Failures in those collisions, or next after them.",
  expected: "How many of those failures there would have been anyway.",
  lift: "How many times more often the activity then fails.",
  decoded: "Read from the sources. It is the sum of the others.",
  applied: "Counted in the matrix.",
  duplicate: "Seen before.",
  rejected: "Unusable, and kept as dead letters.",
  skipped: "Passed over by a preset, or dropped by the filter.",
  "set aside": "Older than history.",
  buffered: "Stored, and not yet counted.",
};

export const SCOPES = {
  "cross-case": "Only overlaps between different cases count.",
  all: "Every overlap counts, even within one case.",
  "same-resource": "Only overlaps between different cases on a shared resource count.",
};

/**
 * Figures, each with its meaning beneath it.
 * @param {[keyof TERMS, string][]} pairs
 */
export function figures(pairs) {
  const figure = ([term, value]) => h("div", h("dt", term), h("dd.value", value), h("dd.quiet", TERMS[term]));
  return h("dl.figures", pairs.map(figure));
}
