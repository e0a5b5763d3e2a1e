// The latest findings, and the case and model of the one that is chosen.

import { get, json, latest, optional } from "./api.js";
import { byId, code, element, heading, link, paragraph, show, span, table } from "./dom.js";
import { count, moment } from "./format.js";
import { timeline } from "./timeline.js";

const [SHOWN, LANES] = [100, 200];
const TONES = { open: "bad", resolved: "good", withdrawn: "quiet" };

let chosen = null;
let pictureUrl = "";

export const refresh = latest(
  async () => {
    const filters = { status: byId("status").value, kind: byId("kind").value, case: byId("case").value };
    const [reply, streams] = await Promise.all([get("findings", { ...filters, limit: SHOWN }), json("streams")]);
    return [await reply.json(), Number(reply.headers.get("weir-total-count")), streams];
  },
  ([findings, total, streams]) => {
    if (findings.length === 0) return show("finding-list", whyNone(streams));
    const current = chosen ? findings.find(({ id }) => id === chosen.id) : findings[0];
    if (current && current.status !== chosen?.status) choose(current);
    const columns = [
      ["time", "short", (finding) => moment(finding.time)],
      [
        "case",
        "",
        (finding) => link(finding.id, finding.case, () => choose(finding).then(refresh), finding.id === chosen?.id),
      ],
      ["rule", "", (finding) => finding.rule],
      ["step", "", (finding) => finding.step],
      ["kind", "short", (finding) => finding.kind],
      ["status", "short", (finding) => span(TONES[finding.status], finding.status)],
    ];
    const more = total > findings.length && paragraph("quiet", `The newest ${SHOWN} of ${count(total)}.`);
    show("finding-list", table(columns, findings), more);
  },
);

function whyNone(streams) {
  if (streams.length > 0) return paragraph("quiet", "No findings.");
  const advice = ["Nothing is being verified. Start weir with ", code("--rules FILE"), " or ", code("--net FILE"), "."];
  return paragraph("quiet", advice);
}

function choose(finding) {
  chosen = finding;
  return showChosen();
}

const showChosen = latest(
  () => Promise.all([json("timeline", { case: chosen.case, process: chosen.process }), picture(chosen)]),
  ([events, model]) => {
    const { kind, rule, message, time } = chosen;
    const drawn =
      events.length > 0 ? timeline(lanes(events), time) : paragraph("quiet", "History has no event of this case.");
    const key = events.length > 0 && paragraph("quiet", span("warn", "▎"), `the finding, at ${moment(time)}`);
    show("finding", heading(chosen.case, span("quiet", ` · ${kind} · ${rule}`)), paragraph("", message), drawn, key);

    URL.revokeObjectURL(pictureUrl);
    pictureUrl = model ? URL.createObjectURL(model) : "";
    const figure = element("figure", {}, element("img", { src: pictureUrl, alt: `The model ${rule}` }));
    show("model", model && [heading(rule, span("quiet", " · steps at which cases deviated are red")), figure]);
  },
);

// A start that has its end is already part of that end's bar.
function lanes(events) {
  const paired = new Set(events.filter((event) => event.start).map((event) => `${event.start} ${event.activity}`));
  const isShown = (event) => event.lifecycle !== "start" || !paired.has(`${event.time} ${event.activity}`);
  const lane = ({ activity, start, end, time, lifecycle, status }) => {
    const note = status ?? (lifecycle === "complete" ? undefined : lifecycle);
    return { label: note ? `${activity} · ${note}` : activity, start, end: end ?? time, className: status ?? "" };
  };
  return events.filter(isShown).slice(0, LANES).map(lane);
}

async function picture({ kind, rule }) {
  const models = kind === "model" ? await optional("jobs/models/models.json") : null;
  const model = models?.find(({ name }) => name === rule);
  return model && (await get(`jobs/models/${encodeURIComponent(model.picture)}`)).blob();
}
