// Any case: the search for it, its findings and its steps.

import { address, go } from "./address.js";
import { ask, ONCE, paged, refresh } from "./data.js";
import { h } from "./dom.js";
import { findingTable } from "./findings.js";
import { count, moment, plural } from "./format.js";
import { card, caseLink, facts, link, loaded, notice, pageOf, pager, quiet, table, time } from "./parts.js";
import { timeline } from "./timeline.js";

const PAGE = 50;
/** The most events of a case, and the most cases of a search, that the daemon gives. */
const MOST_EVENTS = 10_000;
const MOST_CASES = 1000;
/** The fields of an event that are no attributes. */
const OWN_FIELDS = "process case activity instance id start end time lifecycle status resource reads".split(" ");

export const askEvents = ({ case: id, process }) => ask("timeline", { case: id, process });

export function cases({ search, case: id, process }) {
  const onsubmit = (event) => {
    event.preventDefault();
    go(address("cases", { search: event.target.elements.lookup.value.trim() }));
    refresh();
  };
  const input = h("input", { id: "lookup", type: "search", required: true, value: search ?? id ?? "" });
  const form = h(
    "form.controls",
    { onsubmit },
    h("label.wide", h("span", "Its id, its business key, or the value of another attribute"), input),
    h("button", "Find"),
  );
  return [card("find", "Look up a case", form), id ? oneCase({ case: id, process }) : search && results(search)];
}

/**
 * The events of a case on a timeline.
 * @param {string} [mark] The time of a finding.
 */
export function steps(events, mark) {
  if (events.length === 0) return quiet("History has no event of this case.");
  // A start that has its end is already part of that end's bar.
  const paired = new Set(events.filter((event) => event.start).map((event) => `${event.start} ${event.activity}`));
  const shown = events.filter((event) => event.lifecycle !== "start" || !paired.has(`${event.time} ${event.activity}`));
  const lane = ({ activity, start, end, time, lifecycle, status }) => ({
    label: activity,
    start,
    end: end ?? time,
    status: status ?? (lifecycle === "complete" ? undefined : lifecycle),
  });
  return [
    events.length >= MOST_EVENTS &&
      notice("warn", `Only the first ${count(MOST_EVENTS)} events of this case are shown.`),
    quiet(plural(shown.length, "step"), mark && [". ", h("span.mark-key"), ` marks the finding, at ${moment(mark)}.`]),
    timeline(shown.map(lane), mark),
  ];
}

function results(search) {
  const columns = [
    ["case", caseLink, "main"],
    ["process", (found) => found.process],
    ["found by", (found) => found.attribute ?? "id"],
    ["last seen", (found) => time(found.time)],
  ];
  const page = pageOf(PAGE);
  // A search reads all of history, so it is not repeated.
  return loaded(ask("cases", { search }, { every: ONCE }), (all) => {
    if (all.length === 1) return oneCase(all[0]);
    if (all.length === 0) {
      return [
        card(
          "results",
          null,
          quiet("History has no case with that id or value. Give it whole, and mind the letter case."),
        ),
        findingsOf({ case: search }, false),
      ];
    }
    const rows = table(columns, all.slice(page.offset, page.offset + PAGE), (found) => [found.process, found.case]);
    const cut = all.length >= MOST_CASES && notice("warn", `The search ended at the first ${count(MOST_CASES)} cases.`);
    return card("results", plural(all.length, "case"), cut, rows, pager(page, all.length));
  });
}

function oneCase({ case: id, process }) {
  const wanted = { case: id, process };
  const draw = (events) => [facts(sharedAttributes(events)), steps(events)];
  const title = [id, process && h("small", ` ${process}`)];
  return [findingsOf(wanted, true), card("case", title, loaded(askEvents(wanted), draw))];
}

function findingsOf(wanted, saysNone) {
  return loaded(ask("findings", { ...wanted, limit: PAGE }, { read: paged }), ({ rows, total }) => {
    if (total === 0) return saysNone && card("case-findings", null, quiet("This case has no finding."));
    const more = total > rows.length && h("p", link(address("findings", wanted), `All ${count(total)}`));
    return card("case-findings", plural(total, "finding"), findingTable(rows), more);
  });
}

/** The attributes that have one value throughout the case. */
function sharedAttributes(events) {
  const attributes = events
    .flatMap(Object.entries)
    .filter(([name]) => !OWN_FIELDS.includes(name))
    .flatMap(dotted);
  const isShared = ([, all]) => all.every(([, value]) => value === all[0][1]);
  return [...Map.groupBy(attributes, ([name]) => name)]
    .filter(isShared)
    .map(([name, [[, value]]]) => [name, String(value)]);
}

/** The plain values in an attribute, each under its dotted name. */
function dotted([name, value]) {
  if (value === null) return [];
  if (typeof value !== "object") return [[name, value]];
  const nameOf = (inner) => (Array.isArray(value) ? name : `${name}.${inner}`);
  return Object.entries(value).flatMap(([inner, item]) => dotted([nameOf(inner), item]));
}
