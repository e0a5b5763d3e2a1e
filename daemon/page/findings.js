// Findings: counted, filtered, sorted and paged.

import { address } from "./address.js";
import { ask, ONCE, paged, refresh } from "./data.js";
import { h } from "./dom.js";
import { count, plural, prose, sum } from "./format.js";
import { badge, button, card, choice, field, link, loaded, pageOf, pager, quiet, table, time } from "./parts.js";

const PAGE = 50;
/** The fields by which the daemon keeps counts. */
const COUNTED = ["status", "severity", "kind", "rule", "step", "process"];
const SORTS = [
  ["newest", "newest first"],
  ["oldest", "oldest first"],
  ["severity", "severity"],
  ["rule", "rule and step"],
  ["case", "case"],
];

/** The gravest first. */
export const SEVERITIES = ["critical", "error", "warning", "info"];

export const findingLink = (finding) => link(address("finding", { id: finding.id }), finding.case || "(no case)");

export function findings(parameters) {
  const filters = Object.fromEntries([...COUNTED, "case"].map((name) => [name, parameters[name]]));
  const groups = ask("findings/counts").data;
  const page = pageOf(PAGE);
  // The list holds still while it is read. Only its statuses and its length are followed.
  const list = ask("findings", { ...filters, sort: parameters.sort, ...page }, { every: ONCE, read: paged });
  const totalNow = ask("findings", { ...filters, limit: 0 }, { read: paged }).data?.total;

  const draw = ({ rows, total }) => {
    const change = totalNow - total;
    const news = change > 0 ? `Show ${plural(change, "new finding")}` : "Refresh the list";
    const head = h(
      "div.between",
      h("strong", { id: "total" }, plural(total, "finding")),
      Boolean(change) && button("news", news, refresh),
    );
    if (total === 0) return [head, groups?.length === 0 ? whyNoFindings() : quiet("None matches these filters.")];
    return [head, findingTable(upToDate(rows)), pager(page, total)];
  };
  const controls = h(
    "div.controls",
    COUNTED.map((name) => filter(name, groups ?? [], filters)),
    field("Case", "case", "exact id"),
    choice("Sort", "sort", SORTS),
    Object.values(filters).some(Boolean) && h("a.button", { href: address("findings") }, "Clear"),
  );
  return card("findings", "Findings", controls, h("div", { id: "list" }, loaded(list, draw)));
}

export function findingTable(rows) {
  const columns = [
    ["case", findingLink, "main"],
    ["status", (finding) => badge(finding.status)],
    ["severity", (finding) => badge(finding.severity)],
    ["kind", (finding) => finding.kind],
    ["rule", (finding) => finding.rule],
    ["step", (finding) => finding.step],
    ["process", (finding) => finding.process],
    ["time", (finding) => time(finding.time)],
  ];
  return table(columns, rows, (finding) => finding.id);
}

export function whyNoFindings() {
  return whyUnchecked() || quiet("There are no findings.");
}

/** Why no finding could have come, if that is so. */
export function whyUnchecked() {
  const streams = ask("streams").data;
  if (streams?.length === 0) {
    return quiet(prose("Nothing is being verified. Start weir with `--rules FILE` or `--net FILE`."));
  }
  const isHeld = streams?.every(({ verified }) => verified === 0) && streams.some(({ buffered }) => buffered > 0);
  return (
    isHeld &&
    quiet("Events have come, and none has been checked yet. See the ", link(address("sources"), "sources"), ".")
  );
}

/** The groups that share each value, the largest first. */
export function tally(groups, valueIn) {
  const entry = ([value, members]) => ({ value, members, total: sum(members.map((group) => group.count)) });
  return [...Map.groupBy(groups, valueIn)].map(entry).sort((a, b) => b.total - a.total);
}

/** A choice among the values of a field, each with the number of findings that it would leave. */
function filter(name, groups, filters) {
  const passes = (group) =>
    COUNTED.every((other) => other === name || !filters[other] || group[other] === filters[other]);
  const values = tally(groups.filter(passes), (group) => group[name]).filter(({ value }) => value);
  values.sort((a, b) => a.value.localeCompare(b.value));
  const options = values.map(({ value, total }) => [value, filters.case ? value : `${value} (${count(total)})`]);
  return choice(name, name, [["", "any"], ...options]);
}

function upToDate(rows) {
  if (rows.length === 0) return rows;
  const latest = ask("findings", { ids: rows.map((row) => row.id).join() }).data ?? [];
  return rows.map((row) => latest.find(({ id }) => id === row.id) ?? row);
}
