// Executions as bars on one time axis.

import { element, span } from "./dom.js";
import { duration, instant, moment } from "./format.js";

// Each lane is {label, start, end, className}, with no start for an instant. `mark` is a time to point out.
export function timeline(lanes, mark = null) {
  const bounds = lanes.map((lane) => [instant(lane.start ?? lane.end), instant(lane.end)]);
  const times = [...bounds.flat(), ...(mark ? [instant(mark)] : [])];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const share = (length) => `${((99.5 * length) / (last - first || 1)).toFixed(2)}%`;

  const placed = (className, [from, to], title = "") => {
    const bar = element("div", { className, title });
    Object.assign(bar.style, { left: share(from - first), width: share(to - from) });
    return bar;
  };
  const rows = lanes.map(({ label, className }, index) => {
    const [from, to] = bounds[index];
    const bar = placed(`bar ${className}`, [from, to], `${moment(from)}, for ${duration((to - from) / 1000)}`);
    const pointer = mark && placed("mark", [instant(mark), instant(mark)]);
    return [element("span", { title: label }, label), element("div", { className: "lane" }, bar, pointer)];
  });
  const axis = element("div", { className: "axis" }, span("", moment(first)), `+${duration((last - first) / 1000)}`);
  return element("div", { className: "timeline" }, rows, axis);
}
