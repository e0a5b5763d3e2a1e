// Executions as bars on one time axis.

import { h } from "./dom.js";
import { duration, instant, moment } from "./format.js";
import { badge, caseLink } from "./parts.js";

/**
 * @typedef {object} Lane
 * @property {any} label
 * @property {string} [start] An instant has none.
 * @property {string} end
 * @property {string} [status] Such as `failed`.
 * @property {string} [tone] The colour of a bar that has not failed.
 */

/**
 * @param {Lane[]} lanes
 * @param {string} [mark] A time to point out.
 */
export function timeline(lanes, mark) {
  const bounds = lanes.map((lane) => [instant(lane.start ?? lane.end), instant(lane.end)]);
  const marked = mark && instant(mark);
  const times = [...bounds.flat(), ...(mark ? [marked] : [])];
  const first = times.reduce((a, b) => Math.min(a, b));
  const last = times.reduce((a, b) => Math.max(a, b));
  const share = (length) => `${((99 * length) / (last - first || 1)).toFixed(2)}%`;

  const rows = lanes.map(({ label, start, status, tone }, index) => {
    const [from, to] = bounds[index];
    const style = `left: ${share(from - first)}; width: ${share(to - from)}`;
    const bar = h("div.bar", { class: status === "failed" ? status : tone, style, title: moment(from) });
    const pointer = mark && h("div.mark", { style: `left: ${share(marked - first)}` });
    const note = status && status !== "ok" && [" ", badge(status, status === "failed" ? "bad" : "")];
    const length = h("span.length", start && duration((to - from) / 1000));
    return h("div.lane", h("span.label", label, note), h("div.track", bar, pointer), length);
  });
  const axis = h("div.axis", h("span", moment(first)), h("span", `+${duration((last - first) / 1000)}`));
  return h("div.timeline", rows, axis);
}

/** The lane of one side of an overlap, with a link to its case. */
export const laneOf = (execution, tone, linked = caseLink(execution)) => ({
  ...execution,
  tone,
  label: [execution.activity, h("span.quiet", " in "), linked],
});
