// Suspected races: the list, and one suspect with its evidence.

import { address } from "./address.js";
import { ask } from "./data.js";
import { h } from "./dom.js";
import { count, duration, plural, prose, ratio, times } from "./format.js";
import {
  badge,
  card,
  commands,
  daemonUrl,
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
import { figures } from "./terms.js";
import { laneOf, timeline } from "./timeline.js";

const PAGE = 50;
const EVERY_MS = 10_000;
const EXPLANATION =
  "Two executions collide when they run at once, in different cases, on the same entity. A suspect is proven when failures follow its collisions.";

export const isProven = (suspect) => suspect.verdict !== "unproven";

/** What `draw` makes of the suspects, or why there are none. */
export function withSuspects(draw) {
  const answer = ask("suspects", {}, { every: EVERY_MS });
  if (answer.error?.status === 404) return quiet(prose("The plugin `suspects` is off."));
  if (!answer.data && !ask("status").data?.ready) return quiet("weir looks for suspects once it has caught up.");
  return loaded(answer, draw);
}

export function suspects() {
  const columns = [
    ["pair", (found) => link(addressOf(found), pairName(found)), "main"],
    ["on the same", (found) => h("code", found.key)],
    ["verdict", verdict],
    ["victim", (found) => found.victim],
    ["collisions", (found) => count(found.collisions), "number"],
    ["failures", (found) => count(found.failures), "number"],
    ["lift", (found) => found.lift && times(found.lift), "number"],
    ["last seen", (found) => time(found.last_seen)],
  ];
  const page = pageOf(PAGE);
  const list = (all) => [
    all.length === 0
      ? quiet("No two executions have collided.")
      : [table(columns, all.slice(page.offset, page.offset + PAGE), addressOf), pager(page, all.length)],
    searched(),
  ];
  return card("suspects", "Suspects", quiet(EXPLANATION), withSuspects(list));
}

export function suspect({ activity, other, key, victim }) {
  const isNamed = (found) =>
    [activity, other].sort().join() === [found.activity, found.other].sort().join() && found.key === key;
  return withSuspects((all) => {
    // Its verdict may have changed since the address was sent.
    const named = all.filter(isNamed);
    const found = named.find((candidate) => candidate.victim === victim) ?? named[0];
    if (found) return describe(found);
    return card(
      "suspect",
      "No such suspect",
      quiet("These two no longer collide on that key, within the window of suspects."),
    );
  });
}

/** Its name as a link, and what collided and failed. */
export const headline = (found) => [
  h("h3", link(addressOf(found), pairName(found)), " ", verdict(found)),
  sentence(found),
  h("p", h("a.button", { href: addressOf(found) }, "See the evidence, and reproduce it")),
];

/** Up to `limit` of its collisions, each on a timeline. */
export function evidence(found, limit) {
  const collision = (example) => {
    const lane = (party, activity, tone) => {
      // An example does not name the process of its case, so the case is looked up.
      const linked = party.case ? link(address("cases", { search: party.case }), party.case) : "no case";
      return laneOf({ ...party, activity }, tone, linked);
    };
    const lanes = [lane(example.activity, found.activity), lane(example.other, found.other, "other")];
    if (found.verdict === "fails-later" && example.failure) lanes.push(lane(example.failure, found.victim));
    return h("figure", h("figcaption", `${found.key} `, h("code", example.value)), timeline(lanes));
  };
  return h("div", found.examples.slice(0, limit).map(collision));
}

const addressOf = ({ activity, other, key, victim }) => address("suspect", { activity, other, key, victim });
const verdict = (found) => badge(found.verdict, isProven(found) ? "bad" : "");

function sentence(found) {
  const { key, victim, collisions, failures, expected } = found;
  const collided = ["They collided on the same ", h("code", key), ` ${plural(collisions, "time")}. `];
  if (!isProven(found)) return h("p", collided, "No failure is tied to that.");
  const when = found.verdict === "fails-later" ? "Next after those, " : "In those, ";
  const failed = h("strong", `${victim} failed ${plural(failures, "time")}`);
  return h("p", collided, when, failed, `; ${ratio(expected)} would be expected.`);
}

function describe(found) {
  const { activity, other, collisions, failures, expected, lift, lift_low, both_failed } = found;
  const estimates = [
    ["expected", ratio(expected)],
    ["lift", [times(lift), h("small", ` at least ${times(lift_low)}`)]],
  ];
  const gap = ({ activity, table, gap_seconds }) =>
    notice(
      "warn",
      `${activity} reads `,
      h("code", table),
      ` and writes it ${duration(gap_seconds)} later, which is how updates get lost.`,
    );
  return [
    card(
      "suspect",
      [pairName(found), " ", verdict(found)],
      sentence(found),
      2 * both_failed > failures &&
        notice("warn", `In ${count(both_failed)} both failed, so the two may only share a cause.`),
      found.read_then_write.map(gap),
      figures([
        ["collisions", count(collisions)],
        ["failures", count(failures)],
        ...(isProven(found) ? estimates : []),
      ]),
      facts([
        ["first seen", time(found.first_seen)],
        ["last seen", time(found.last_seen)],
      ]),
    ),
    h(
      "div.columns",
      card("collisions", "The latest collisions", evidence(found, Number.POSITIVE_INFINITY)),
      card(
        "next",
        "What to do next",
        h(
          "p",
          "For an HTTP service, record your tests on their way to a test instance, and make the race happen again:",
        ),
        commands(
          "weir record --url TEST_URL -o suite.har",
          "# point your tests at http://127.0.0.1:9348, run them, then Ctrl-C",
          `weir reproduce ${daemonUrl()} --har suite.har --url TEST_URL`,
        ),
        h(
          "p",
          link(address("matrix", { activity, other }), "See the pair in the matrix"),
          ", or ",
          link(address("ranking"), "the tests to run together"),
          ".",
        ),
      ),
    ),
  ];
}

function searched() {
  const { tried, window } = ask("jobs/suspects/keys.json", {}, { every: EVERY_MS }).data ?? {};
  const advice =
    "No attribute names an entity. Log the id of what each activity works on, such as an account or a SKU.";
  const stretch = prose(`This covers the ${window} up to the newest event, as \`plugins.suspects.window\` says. `);
  return tried && quiet(stretch, tried.length > 0 ? `Keys tried: ${tried.join(", ")}.` : advice);
}
