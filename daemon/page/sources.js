// The daemon's own state: its summary, problems, sources and dead letters.

import { code, element, heading, paragraph, show, span, table } from "./dom.js";
import { count, moment, plural } from "./format.js";

const LETTERS = 10;
const FIRST_STEPS = `weir run 'events/*.jsonl'                       # follow files
weir run --kafka localhost:9092 --topic events  # or a topic
weir demo                                       # or look at a simulated shop`;
const FIRST_EVENT = '{"case":"o-1","activity":"charge","start":"2026-01-05T09:00:07Z","end":"2026-01-05T09:00:09Z"}';

export function draw({ ready, problems, records, sources, dead_letters: letters }) {
  const troubles = Object.entries(problems);
  const [tone, state] =
    troubles.length > 0
      ? ["bad", plural(troubles.length, "problem")]
      : ready
        ? ["good", "live"]
        : ["warn", "catching up"];
  show("summary", span(tone, `● ${state}`), ` · ${plural(records.decoded, "record")}`);

  const listed = troubles.map(([part, problem]) => paragraph("", element("strong", {}, `${part}: `), problem));
  show("notice", listed, records.decoded === 0 && gettingStarted(sources.length > 0));
  show("source-list", sources.length > 0 ? table(SOURCE_COLUMNS, sources) : paragraph("quiet", "There are none."));
  show(
    "dead-letters",
    letters.length > 0 && [heading("Latest dead letters"), table(LETTER_COLUMNS, letters.slice(0, LETTERS))],
  );
}

function gettingStarted(hasSources) {
  const advice = hasSources
    ? "Nothing has come from the sources below. Check their paths or topics, or add a line such as this:"
    : "Give weir somewhere to read from, with one event a line:";
  const example = hasSources ? FIRST_EVENT : `${FIRST_STEPS}\n\n${FIRST_EVENT}`;
  return [heading("No events yet"), paragraph("", advice), element("pre", {}, code(example))];
}

function health({ problem, running, caught_up }) {
  if (problem) return span("bad", problem);
  if (!running) return span("quiet", "not polled");
  return caught_up ? span("good", "following") : span("warn", "catching up");
}

const SOURCE_COLUMNS = [
  ["source", "", (source) => source.name],
  ["state", "", health],
  ["inputs", "number", (source) => count(source.inputs)],
  ["lag", "number", (source) => count(source.lag)],
  ["records", "number", ({ records }) => count(records.decoded)],
  ["duplicates", "number", ({ records }) => count(records.duplicate)],
  ["rejected", "number", ({ records }) => count(Object.values(records.rejected).reduce((sum, some) => sum + some, 0))],
  ["set aside", "number", ({ records }) => count(records.set_aside)],
  ["gaps", "number", ({ records }) => count(records.gaps)],
  ["newest event", "number", ({ records }) => (records.newest ? moment(records.newest) : "")],
];

const LETTER_COLUMNS = [
  ["time", "short", (letter) => moment(letter.time)],
  ["position", "", (letter) => letter.position],
  ["reason", "short", (letter) => letter.reason],
  ["cause", "", (letter) => letter.message],
  ["record", "", (letter) => code((letter.record ?? letter.record_hex).slice(0, 200))],
];
