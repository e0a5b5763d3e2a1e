// The matrix: its pairs in order, a heat map, and one pair with its evidence.

import { changed } from "./address.js";
import { ask } from "./data.js";
import { h } from "./dom.js";
import { count, plural, prose, ratio, times } from "./format.js";
import { heatMap } from "./heat-map.js";
import {
  badge,
  card,
  choice,
  field,
  link,
  loaded,
  notice,
  pageOf,
  pager,
  pairName,
  quiet,
  table,
  time,
} from "./parts.js";
import { figures, SCOPES, TERMS } from "./terms.js";
import { laneOf, timeline } from "./timeline.js";

const PAGE = 20;
const HARMFUL = 10;
const SIZES = ["20", "50", "100", "500"];
const SLOWLY = { every: 5000 };
const EVIDENCE = {
  sure: ["above chance", "bad", "is too far above to be luck, which an unmarked pair may be"],
  rare: ["rare", "", "has too few executions to judge, and comes last"],
};

export function matrix(parameters, { risk }) {
  const { scope = risk.scopes[0], window, sort = "chance", search, size = SIZES[0], activity, other } = parameters;
  const selection = { scope, window };
  const page = pageOf(PAGE);
  const ranked = ask("risk/pairs", { ...selection, sort, search, ...page }, SLOWLY);
  const grid = ask("risk/grid", { ...selection, sort, search, limit: size }, SLOWLY);
  const addressOf = (activity, other) => changed({ scope, activity, other });
  const measure = [`Exposure: ${TERMS.exposure} `, sort === "chance" && `Over chance: ${TERMS["over chance"]}`];
  const harmful = ask("risk", { ...selection, harmful: HARMFUL }, SLOWLY).data ?? [];

  const controls = h(
    "div.controls",
    field("Activity", "search", "show its partners"),
    choice("By", "sort", [
      ["chance", "exposure over chance"],
      ["exposure", "raw exposure"],
    ]),
    choice(
      "Scope",
      "scope",
      risk.scopes.map((name) => [name, name]),
    ),
    choice("Window", "window", [["", "all time"], ...risk.windows.map((length) => [length, `last ${length}`])]),
    choice(
      "On the map",
      "size",
      SIZES.map((number) => [number, `${number} activities`]),
    ),
  );
  const content = (data) => {
    if (data.why_empty) return card("empty", "The matrix is empty", h("p.reason", prose(data.why_empty), "."));
    if (data.total === 0) return card("empty", null, quiet("No activity that overlaps has that in its name."));
    return h(
      "div.columns",
      h(
        "div",
        !search && harmful.length > 0 && failing(harmful, addressOf),
        card("pairs", "Pairs", pairs(data, page, addressOf)),
      ),
      card(
        "map",
        "Heat map",
        loaded(grid, (cells) => heatMap(cells, [activity, other], addressOf)),
      ),
    );
  };
  return [
    card("matrix", "Which activities run at the same time", controls, quiet(measure, " ", SCOPES[scope])),
    activity && other && pair({ ...selection, activity, other }),
    loaded(ranked, content),
  ];
}

const overChance = (cell) => (cell.chance > 0 ? times(cell.exposure / cell.chance) : "–");

function failing(cells, addressOf) {
  const columns = [
    ["pair", (cell) => link(addressOf(cell.activity, cell.other), pairName(cell)), "main"],
    ["fails as often", (cell) => times(cell.lift), "number"],
    ["at least", (cell) => times(cell.lift_low), "number"],
  ];
  return card(
    "harmful",
    "Overlaps that most surely go with failure",
    table(columns, cells, (cell) => [cell.activity, cell.other]),
  );
}

function pairs({ pairs, total, truncated, window_end }, page, addressOf) {
  const title = ({ cell, evidence }) => [
    link(addressOf(cell.activity, cell.other), pairName(cell)),
    evidence in EVIDENCE && [" ", badge(...EVIDENCE[evidence])],
  ];
  const columns = [
    ["pair", title, "main"],
    ["over chance", ({ cell }) => overChance(cell), "number"],
    ["exposure", ({ cell }) => ratio(cell.exposure), "number"],
  ];
  const marks = Object.entries(EVIDENCE).filter(([name]) => pairs.some(({ evidence }) => evidence === name));
  return [
    window_end && quiet("The window counts back from the newest event, at ", time(window_end), "."),
    truncated && notice("warn", "History does not reach back over the whole of this window."),
    table(columns, pairs, ({ cell }) => [cell.activity, cell.other]),
    pager(page, total),
    marks.map(([, [word, tone, meaning]]) => quiet(badge(word, tone), ` ${meaning}.`)),
  ];
}

function pair(wanted) {
  const { scope, window, activity, other } = wanted;
  const buttons = h(
    "span.aside.buttons",
    activity !== other && h("a.button", { href: changed({ activity: other, other: activity }) }, "From the other side"),
    h("a.button", { href: changed({ activity: null, other: null }) }, "Close"),
  );
  const describe = ({ cell, examples }) => {
    if (!cell) return quiet("These two have not overlapped in this scope and window.");
    const numbers = figures([
      ["over chance", overChance(cell)],
      ["exposure", ratio(cell.exposure)],
      ["by chance", ratio(cell.chance)],
      ...["complete", "partial", "almost", "executions"].map((name) => [name, count(cell[name])]),
    ]);
    const drawn = examples.map(([ours, theirs]) => h("figure", timeline([laneOf(ours), laneOf(theirs, "other")])));
    return h("div.columns", h("div", numbers), h("div", lift(cell), drawn));
  };
  return card(
    "pair",
    [buttons, pairName(wanted), h("small", ` ${scope}, ${window ? `last ${window}` : "all time"}`)],
    loaded(ask("risk/pair", wanted, SLOWLY), describe),
  );
}

function lift({ activity, other, lift, lift_low, lift_high, failures }) {
  if (lift === null) return quiet("There are too few failures to tell whether this overlap hurts.");
  const evidence = `${times(lift_low)} to ${times(lift_high)}, from ${plural(failures, "failure")}`;
  if (lift_low <= 1) return quiet(`There is no sign that this overlap hurts: its failure lift is ${evidence}.`);
  return notice(
    "bad",
    h("strong", `${activity} fails ${times(lift)} as often`),
    ` when it meets ${other} (${evidence}).`,
  );
}
