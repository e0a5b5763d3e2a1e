// The heat map, the top pairs, and the pair that is chosen among them.

import { json, latest } from "./api.js";
import { byId, element, facts, heading, link, paragraph, show, span, table } from "./dom.js";
import { count, plural, ratio } from "./format.js";
import { HeatMap } from "./heat-map.js";
import { timeline } from "./timeline.js";

const TOP_PAIRS = 6;

export const heatMap = new HeatMap(choose);
let chosen = null;
let whyEmpty = null;

const matrix = () => ({ scope: byId("scope").value, window: byId("window").value });
const view = () => ({ limit: byId("limit").value, colour: byId("colour").value, search: byId("search").value });

export const refresh = latest(
  () =>
    Promise.all([
      json("risk/grid", { ...matrix(), ...view() }),
      json("risk", { ...matrix(), harmful: 50 }),
      json("risk", { ...matrix(), top: TOP_PAIRS }),
    ]),
  ([grid, harmful, top]) => {
    const first = harmful[0] ?? top[0];
    if (!chosen && first) choose(first.activity, first.other);
    heatMap.update(grid, harmful);
    if (grid.activities.length === 0) show("readout", grid.total > 0 ? "No activity has that in its name." : "");
    show("top", whyEmpty && paragraph("quiet", `The matrix is empty: ${whyEmpty}.`), lists(harmful, top));
  },
);

// Fills the choices of scope and window from the daemon's status, once.
export function configure({ scopes, windows, why_empty }) {
  whyEmpty = why_empty;
  if (byId("scope").length > 0) return;
  byId("scope").append(...scopes.map((scope) => new Option(scope)));
  byId("window").append(new Option("all time", ""), ...windows.map((length) => new Option(`last ${length}`, length)));
}

function choose(activity, other) {
  chosen = [activity, other];
  heatMap.choose(chosen);
  showPair().then(refresh);
}

// Unlike the rest, a pair holds still while it is being read.
export const showPair = latest(
  () => chosen && json("risk/pair", { ...matrix(), activity: chosen[0], other: chosen[1] }),
  (pair) => pair && show("pair", heading(chosen[0], span("quiet", " with "), chosen[1]), describe(pair)),
);

function describe({ cell, examples }) {
  if (!cell) return paragraph("quiet", "These two have not overlapped.");
  const figures = facts([
    ["exposure", ratio(cell.exposure)],
    ["by chance", ratio(cell.chance)],
    ["complete", count(cell.complete)],
    ["partial", count(cell.partial)],
    ["almost", count(cell.almost)],
    ["executions", count(cell.executions)],
  ]);
  const lane = (execution, side) => ({
    ...execution,
    label: `${execution.activity} · ${execution.case ?? "no case"}${execution.status ? ` · ${execution.status}` : ""}`,
    className: execution.status === "failed" ? "failed" : side,
  });
  const drawn = examples.map(([ours, theirs]) => timeline([lane(ours, ""), lane(theirs, "other")]));
  return [figures, lift(cell), drawn];
}

function lift(cell) {
  if (cell.lift === null) return paragraph("quiet", "There are too few failures to tell whether this overlap hurts.");
  const isHarmful = cell.lift_low > 1;
  const evidence = `${ratio(cell.lift_low)} to ${ratio(cell.lift_high)}, from ${plural(cell.failures, "failure")}`;
  return paragraph(
    "",
    element("strong", { className: isHarmful ? "bad" : "" }, `Failure lift ${ratio(cell.lift)}× `),
    span("quiet", `(${evidence}). `),
    isHarmful ? `${cell.activity} fails more often when it meets ${cell.other}.` : "No sign that this overlap hurts.",
  );
}

function lists(harmful, top) {
  const pair = (list) => (cell) => {
    const [names, isChosen] = [
      [cell.activity, cell.other],
      cell.activity === chosen?.[0] && cell.other === chosen?.[1],
    ];
    return link(JSON.stringify([list, names]), names.join(" with "), () => choose(...names), isChosen);
  };
  const lifts = [
    ["Goes with failure", "", pair("harmful")],
    ["lift", "number", (cell) => `${ratio(cell.lift)}×`],
    ["at least", "number", (cell) => `${ratio(cell.lift_low)}×`],
  ];
  const exposures = [
    ["Most exposed", "", pair("top")],
    ["exposure", "number", (cell) => cell.exposure.toFixed(2)],
    ["by chance", "number", (cell) => cell.chance.toFixed(2)],
  ];
  return [
    harmful.length > 0 && [table(lifts, harmful.slice(0, TOP_PAIRS)), element("br")],
    top.length > 0 && table(exposures, top),
  ];
}
