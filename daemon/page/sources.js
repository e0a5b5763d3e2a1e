// The daemon's own state: its troubles, its accounts, its sources and their dead letters.

import { h } from "./dom.js";
import { count, plural, prose, sum } from "./format.js";
import { badge, card, facts, notice, quiet, table, time } from "./parts.js";
import { figures } from "./terms.js";

/** Each part that does not work, or has a warning, with the message. */
export function troubles({ problems, sources }) {
  const warnings = (source) => warningsOf(source).map((text) => [`source ${source.name}`, text]);
  return [...Object.entries(problems), ...sources.flatMap(warnings)];
}

function warningsOf({ warnings, problem, records }) {
  const rejectsAll = !problem && records.decoded > 0 && records.decoded === sum(Object.values(records.rejected));
  const others = warnings.filter((text) => text !== problem);
  return rejectsAll ? [...others, "every record has been rejected, as its dead letters explain"] : others;
}

export const troubleList = (status) =>
  troubles(status).map(([part, text]) => notice("bad", h("strong", `${part}: `), prose(text)));

export function sources(_, status) {
  const { records, history, dead_letters: letters } = status;
  const terms = Object.entries(records).map(([term, number]) => [term.replace("_", " "), count(number)]);
  const kept = history.start ? ["History is whole from ", time(history.start), "."] : "History holds every event.";
  return [
    troubles(status).length > 0 && card("troubles", "Needs attention", troubleList(status)),
    card("accounts", "What became of every record", figures(terms), quiet(kept)),
    h(
      "div",
      { id: "sources" },
      status.sources.length > 0 ? status.sources.map(source) : card(null, null, quiet("There is no source.")),
    ),
    card("dead-letters", "Dead letters", deadLetters(letters)),
  ];
}

function source(status) {
  const { name, problem, running, caught_up, inputs, lag, records } = status;
  const { rejected, gaps, recent_gaps } = records;
  const reasons = Object.entries(rejected).map(([reason, number]) => `${count(number)} ${reason}`);
  const account = facts([
    ...["decoded", "accepted", "duplicate"].map((term) => [term, count(records[term])]),
    ["rejected", [count(sum(Object.values(rejected))), reasons.length > 0 && ` (${reasons.join(", ")})`]],
    ["skipped", count(records.skipped)],
    ["set aside", count(records.set_aside)],
    ["inputs", count(inputs)],
    ["unread bytes or messages", count(lag)],
    ["truncated files", count(records.truncations)],
    ["gaps", count(gaps)],
    ["newest event", records.newest && time(records.newest)],
  ]);
  const gap = ({ noticed, message }) =>
    notice("warn", "Events may have been lost, as noticed at ", time(noticed), ": ", prose(message));
  const older =
    gaps > recent_gaps.length && quiet(`The log tells of ${plural(gaps - recent_gaps.length, "earlier gap")}.`);
  let state = caught_up ? badge("following", "good") : badge("catching up", "warn");
  if (!running) state = badge(inputs > 0 ? "receiving" : "not running", "");
  if (problem || warningsOf(status).length > 0) state = badge("needs attention", "bad");
  return h("section.card", { key: name }, h("h2", name, " ", state), account, recent_gaps.toReversed().map(gap), older);
}

function deadLetters(letters) {
  if (letters.length === 0) return quiet("No record has been turned away.");
  const columns = [
    ["where", (letter) => [letter.source, h("span.joint", " · "), letter.position], "main"],
    ["reason", (letter) => badge(letter.reason, "warn")],
    ["time", (letter) => time(letter.time)],
    ["cause and record", (letter) => [prose(letter.message), h("pre", letter.record ?? letter.record_hex)], "long"],
  ];
  return [
    quiet(prose("These are the latest of each source. Older ones are in `dead-letters/`, in the data directory.")),
    table(columns, letters, (letter) => [letter.time, letter.position]),
  ];
}
