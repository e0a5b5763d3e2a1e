// What is wrong now: troubles, suspects, overdue cases and open findings.

import { address } from "./address.js";
import { ask, paged } from "./data.js";
import { h } from "./dom.js";
import { findingLink, SEVERITIES, tally, whyNoFindings, whyUnchecked } from "./findings.js";
import { count, plural, sum } from "./format.js";
import { badge, card, commands, link, loaded, quiet, table, time } from "./parts.js";
import { troubleList, troubles } from "./sources.js";
import { evidence, headline, isProven, withSuspects } from "./suspects.js";

const SUSPECTS = 3;
const COLLISIONS = 2;
const ROWS = 8;
const OVERDUE = { kind: "deadline", status: "open" };
const FIRST_EVENT = '{"case":"o-1","activity":"charge","start":"2026-01-05T09:00:07Z","end":"2026-01-05T09:00:09Z"}';

export function overview(_, status) {
  return [
    troubles(status).length > 0 && card("troubles", "Needs attention", troubleList(status)),
    status.records.decoded === 0 && firstSteps(status.sources.length > 0),
    card("suspects", "Suspected races", withSuspects(strongest)),
    h(
      "div.columns",
      card("overdue", "Overdue cases", loaded(ask("findings", { ...OVERDUE, limit: ROWS }, { read: paged }), overdue)),
      card("by-rule", "Open findings by rule and step", loaded(ask("findings/counts"), byRule)),
    ),
  ];
}

function firstSteps(hasSources) {
  const ways = [
    "weir run 'events/*.jsonl'                       # follow files",
    "weir run --kafka localhost:9092 --topic events  # or a topic",
    "weir demo                                       # or look at a simulated shop",
    "",
  ];
  const advice = hasSources
    ? "Nothing has come from the sources. Check their paths or topics, or add a line such as this:"
    : "Give weir somewhere to read from, with one event a line:";
  return card("first-steps", "No events yet", h("p", advice), commands(...(hasSources ? [] : ways), FIRST_EVENT));
}

function strongest(suspects) {
  const proven = suspects.filter(isProven);
  const shown = proven
    .slice(0, SUSPECTS)
    .map((found) => h("article.columns", h("div", headline(found)), evidence(found, COLLISIONS)));
  const more =
    suspects.length > shown.length &&
    link(
      address("suspects"),
      `All suspects: ${count(proven.length)} proven, ${count(suspects.length - proven.length)} unproven`,
    );
  return [proven.length > 0 ? shown : quiet("No failure is tied to a collision."), more && h("p", more)];
}

function overdue({ rows, total }) {
  if (total === 0) return whyUnchecked() || quiet("No case waits for a step past its deadline.");
  const columns = [
    ["case", findingLink, "main"],
    ["late step", (finding) => finding.step],
    ["rule", (finding) => finding.rule],
    ["due", (finding) => time(finding.time)],
  ];
  const all = link(address("findings", OVERDUE), `All ${plural(total, "missed deadline")}`);
  return [table(columns, rows, (finding) => finding.id), total > rows.length && h("p", all)];
}

function byRule(groups) {
  if (groups.length === 0) return whyNoFindings();
  const open = groups.filter((group) => group.status === "open");
  const steps = tally(open, ({ rule, step }) => JSON.stringify([rule, step]));
  const gravity = ({ members }) => Math.min(...members.map((group) => SEVERITIES.indexOf(group.severity)));
  steps.sort((a, b) => gravity(a) - gravity(b));
  const title = ({ members: [{ rule, step }] }) =>
    link(address("findings", { rule, step, status: "open" }), rule, h("span.joint", " · "), step);
  const columns = [
    ["rule and step", title, "main"],
    ["severity", (step) => badge(SEVERITIES[gravity(step)])],
    ["open", ({ total }) => count(total), "number"],
  ];
  const all = link(address("findings"), `All findings: ${count(sum(groups.map((group) => group.count)))}`);
  const rest =
    steps.length > ROWS && h("span.quiet", `${plural(steps.length - ROWS, "more step has", "more steps have")} some. `);
  return [
    steps.length > 0 ? table(columns, steps.slice(0, ROWS), ({ value }) => value) : quiet("None is open."),
    h("p", rest, all),
  ];
}
