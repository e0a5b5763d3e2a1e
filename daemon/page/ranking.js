// The first groups of the latest ranking, and the pairs that have no test.

import { optional } from "./api.js";
import { element, heading, paragraph, show, span, table } from "./dom.js";
import { duration, moment, percent, plural, ratio } from "./format.js";

const SHOWN = 10;
// A ranking can be large, and changes rarely.
const PAUSE_MS = 30_000;
let due = 0;

// The first request makes the daemon rank, which can take a while, so nothing waits for this.
export async function refreshIfDue() {
  if (Date.now() < due) return;
  due = Number.POSITIVE_INFINITY;
  let ranking = null;
  try {
    ranking = await optional("ranking");
    show("groups", ranking ? describe(ranking) : paragraph("quiet", "There is no ranking yet."));
  } finally {
    due = ranking?.groups.length > 0 ? Date.now() + PAUSE_MS : 0;
  }
}

function describe({ created, groups, seconds, covered, notes, uncoverable, changes, catalogue }) {
  const size = `${plural(groups.length, "group")}, covering ${percent(covered)} of the exposure in ${duration(seconds)}`;
  const summary = paragraph("quiet", `Ranked at ${moment(created)}: ${size} of test time. `, changes?.summary);
  const activitiesOf = new Map(catalogue.map((test) => [test.id, test.activities]));
  const member = (id) => {
    const activities = activitiesOf.get(id) ?? [];
    const rest = activities.length > 1 ? ` +${activities.length - 1}` : "";
    const hint = span("quiet", ` ${activities[0] ?? ""}${rest}`);
    return element("div", { title: activities.join(", ") }, id, hint);
  };
  const groupColumns = [
    ["rank", "number", (group) => group.rank],
    ["tests", "tests", (group) => group.tests.map(member)],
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
      heading(`Tests to write, for ${plural(uncoverable.length, "pair")} with none`),
      table(pairColumns, uncoverable.slice(0, SHOWN)),
    ],
  ];
}
