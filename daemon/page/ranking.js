// The ranking: the groups of tests to run together, and the pairs that have no test.

import { address, changed } from "./address.js";
import { download, request } from "./api.js";
import { act, action, ask, ONCE, refresh } from "./data.js";
import { h } from "./dom.js";
import { count, duration, percent, plural, prose, ratio } from "./format.js";
import {
  button,
  card,
  commands,
  facts,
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

const PAGE = 100;

export function ranking({ list }, status) {
  const job = ask("jobs/ranking");
  if (job.error?.status === 404) return card("ranking", "Ranking", quiet(prose("The plugin `prioritise` is off.")));
  return loaded(job, ({ last_success, next_run, running_since, error }) => {
    // A ranking can be large, so it is fetched once for each run. The first request also makes the daemon rank.
    const latest = error && !last_success ? {} : ask("ranking", { run: last_success?.time }, { every: ONCE });
    const isRunning = Boolean(running_since || action("rank").isRunning);
    const rank = () => act("rank", () => request("jobs/ranking", { method: "POST" }).finally(refresh));
    const save = () => act("download", () => download("ranking", "ranking.json"));
    const buttons = h(
      "span.aside.buttons",
      button("rank", isRunning ? "Ranking…" : "Rank again", rank, isRunning),
      button("download", "Download", save, !last_success),
    );
    const failure = error ?? (action("rank").error ?? action("download").error)?.message;
    const nextRun = ["next run", next_run ? time(next_run) : "only when asked"];
    const about = (data) => summary(data, nextRun, status.risk.scopes[0]);
    return [
      card(
        "ranking",
        [buttons, "Tests to run together"],
        failure && notice("bad", "The last attempt failed: ", prose(failure)),
        error && !last_success ? [quiet("There is no ranking yet."), facts([nextRun])] : loaded(latest, about),
      ),
      latest.data && lists(latest.data, list === "untested"),
    ];
  });
}

function summary(ranking, nextRun, firstScope) {
  const { created, made_from, groups, seconds, covered, pairs, covered_pairs, notes, changes } = ranking;
  const size = `${plural(groups.length, "group")} in ${duration(seconds)} of test time`;
  const reach = `${percent(covered)} of the exposure, and ${count(covered_pairs)} of ${plural(pairs, "pair")}`;
  return [
    groups.length > 0 && h("p.reason", `${size}, covering ${reach}.`),
    notes.map((note) => notice("warn", prose(note))),
    facts([
      ["ranked", created && time(created)],
      nextRun,
      ...(made_from ? origin(made_from, firstScope) : []),
      ["strategy", ranking.strategy],
      ["budget", ranking.budget_seconds && duration(ranking.budget_seconds)],
      ["since the run before", changes && prose(changes.summary)],
    ]),
    made_from?.tests_file && commands("weir run-groups ranking.json --repeat 5 --junit races.xml"),
  ];
}

function origin({ scope, window, activities, executions, tests, tests_file }, firstScope) {
  const counted = `${plural(executions, "execution")} of ${plural(activities, "activity that overlaps", "activities that overlap")}`;
  return [
    ["made from", `${counted}; ${scope ?? firstScope}, ${window ? `last ${window}` : "all time"}`],
    [
      "chosen among",
      tests_file
        ? `${plural(tests, "test")} of ${tests_file}`
        : `${plural(tests, "variant")} of logged cases, for want of a test catalogue`,
    ],
  ];
}

function lists({ groups, uncoverable, catalogue }, showsUntested) {
  const activitiesOf = new Map(catalogue.map((test) => [test.id, test.activities]));
  const member = (id) => h("details", h("summary", id), quiet(activitiesOf.get(id)?.join(", ")));
  const groupColumns = [
    ["rank", (group) => group.rank, "number"],
    ["tests", (group) => group.tests.map(member), "main"],
    ["why", (group) => prose(group.reason), "long"],
    ["time", (group) => duration(group.seconds), "number"],
    ["covered so far", (group) => percent(group.covered), "number"],
  ];
  const pairColumns = [
    ["pair", (pair) => link(address("matrix", { activity: pair.activity, other: pair.other }), pairName(pair)), "main"],
    ["no test runs", (pair) => pair.untested?.join(", ")],
    ["exposure", (pair) => ratio(pair.exposure), "number"],
  ];
  const tab = (list, isOpen, label) =>
    h("a", { href: changed({ list, page: null }), "aria-current": isOpen && "page" }, label);
  const tabs = h(
    "nav.tabs",
    tab(null, !showsUntested, plural(groups.length, "group")),
    tab("untested", showsUntested, `${plural(uncoverable.length, "pair")} with no test`),
  );
  const [columns, rows] = showsUntested ? [pairColumns, uncoverable] : [groupColumns, groups];
  const page = pageOf(PAGE);
  const keyOf = (row) => [row.rank, row.activity, row.other];
  const shown = rows.length > 0 && [
    table(columns, rows.slice(page.offset, page.offset + PAGE), keyOf),
    pager(page, rows.length),
  ];
  return card("groups", null, tabs, shown);
}
