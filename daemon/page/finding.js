// One finding: how it stands now, its case, and its place in the model.

import { address } from "./address.js";
import { askEvents, steps } from "./cases.js";
import { ask } from "./data.js";
import { modelCard } from "./diagram.js";
import { h } from "./dom.js";
import { prose } from "./format.js";
import { badge, card, caseLink, facts, link, loaded, notice, quiet, time } from "./parts.js";

export function finding({ id }) {
  const missing = card(
    "finding",
    "No such finding",
    quiet(prose("It may have been dropped, as `findings.limit` was reached.")),
  );
  return id ? loaded(ask("findings", { id }), ([found]) => (found ? describe(found) : missing)) : missing;
}

function describe(found) {
  const { rule, step, kind, severity, status, process } = found;
  const events = found.case ? askEvents(found) : { data: [] };
  const about = facts([
    ["case", caseLink(found)],
    ["process", process],
    ["kind", kind],
    ["severity", badge(severity)],
    [kind === "deadline" ? "due" : "time", time(found.time)],
    ["others", link(address("findings", { rule, step }), "at this step")],
  ]);
  const history = found.case ? loaded(events, (all) => steps(all, found.time)) : quiet("Its event belongs to no case.");
  return [
    card("finding", [rule, h("span.joint", " · "), step, " ", badge(status)], standing(found), about),
    kind === "model" && modelCard(found, events.data ?? []),
    card("steps", "The steps of its case", history),
  ];
}

function standing({ status, message }) {
  if (status === "open") return h("p.reason", prose(message));
  if (status === "resolved") return notice("good", "Resolved: ", prose(message));
  // It keeps a message that no longer holds.
  return [
    notice("", "Withdrawn: events that came later show that this was never true."),
    h("details", h("summary", "What was reported"), h("p", prose(message))),
  ];
}
