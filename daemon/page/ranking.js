// The first groups of the latest ranking, and the pairs that have no test.

import { latest, optional } from "./api.js";
import { heading, paragraph, show, table } from "./dom.js";
import { count, duration, moment, percent, plural, ratio } from "./format.js";

const SHOWN = 10;

export const refresh = latest(
  () => optional("ranking"),
  (ranking) => show("groups", ranking ? describe(ranking) : paragraph("quiet", "There is no ranking yet.")),
);

function describe({ created, groups, seconds, covered, notes, uncoverable, changes }) {
  const size = `${plural(groups.length, "group")} cover ${percent(covered)} of the exposure in ${duration(seconds)}`;
  const summary = paragraph("quiet", `Ranked at ${moment(created)}: ${size} of test time. `, changes?.summary);
  const groupColumns = [
    ["rank", "number", (group) => group.rank],
    ["tests", "", (group) => group.tests.join(", ")],
    ["why", "", (group) => group.reason],
    ["time", "number", (group) => duration(group.seconds)],
    ["covered so far", "number", (group) => percent(group.covered)],
  ];
  const pairColumns = [
    ["pair", "", (pair) => `${pair.activity} with ${pair.other}`],
    ["no test runs", "", (pair) => (pair.untested ?? []).join(", ")],
    ["exposure", "number", (pair) => ratio(pair.exposure)],
  ];
  return [
    summary,
    notes.map((note) => paragraph("warn", note)),
    groups.length > 0 && table(groupColumns, groups.slice(0, SHOWN)),
    uncoverable.length > 0 && [
      heading(`Tests to write: ${count(uncoverable.length)} pairs have none`),
      table(pairColumns, uncoverable.slice(0, SHOWN)),
    ],
  ];
}
