// A violation on the diagram of its model.

import { adjust, here } from "./address.js";
import { request } from "./api.js";
import { readBpmn } from "./bpmn.js";
import { pathOf } from "./bpmn-path.js";
import { ask, ONCE, refresh } from "./data.js";
import { h, svg } from "./dom.js";
import { instant } from "./format.js";
import { button, card, loaded, notice, quiet } from "./parts.js";

const MARGIN = 40;
const ZOOM_STEP = 1.4;
/** A diagram opens as wide as the page, but no smaller than can be read. */
const LEAST_READABLE = 0.7;
const LINE = 14;
const LETTER = 6.4;
const GATEWAY_SIGNS = {
  exclusiveGateway: "×",
  parallelGateway: "+",
  inclusiveGateway: "○",
  complexGateway: "∗",
  eventBasedGateway: "⬠",
};
const EVENT_SIGNS = {
  timer: "◷",
  message: "✉",
  error: "↯",
  signal: "△",
  escalation: "⋀",
  terminate: "●",
  cancel: "×",
  compensate: "«",
  link: "⇨",
  conditional: "≡",
};

/**
 * The card of a finding of the kind `model`, given the events of its case.
 *
 * The job `models` only hands over the BPMN files. What is marked on them comes from the case, and so is never old.
 */
export function modelCard(finding, events) {
  const job = ask("jobs/models");
  const draw = (models) => {
    const model = models.find(({ name }) => name === finding.rule);
    // The job's last run may be from before a restart or a deployment.
    const ondrawn = !model?.bpmn || job.data?.runs === 0 ? () => runJobOnce(finding.rule) : null;
    if (!model) return h("p.quiet", { ondrawn }, "This model is not among those in force.");
    return h("div", { ondrawn }, model.bpmn?.length > 0 ? bpmn(model, finding, events) : net(model));
  };
  return card("model", "In its model", loaded(ask("jobs/models/models.json", {}, { every: ONCE }), draw));
}

/** The models for whose sake the job has been run. */
const askedFor = new Set();

function runJobOnce(name) {
  if (askedFor.has(name)) return;
  askedFor.add(name);
  // If this fails the last run is shown, and the job's problem is among the daemon's.
  request("jobs/models", { method: "POST" }).then(refresh, () => {});
}

function bpmn(model, finding, events) {
  const read = async (reply) => readBpmn(await reply.text(), model.id);
  const files = model.bpmn.map((file) => ask(`jobs/models/${file}`, {}, { every: ONCE, read }));
  const waiting = files.find((file) => !file.data);
  if (waiting) return loaded(waiting);

  const before = stepsBefore(finding, events);
  const marked = files.map(({ data }) => ({ diagram: data, ...pathOf(data, before, finding.step) }));
  // Where a case may follow any of several files, it is drawn on the one that it follows furthest.
  const { diagram, taken, wrong } = marked.reduce((best, next) => (next.taken.size > best.taken.size ? next : best));
  const stateOf = ({ id }) => (id === wrong ? "wrong" : taken.has(id) && "taken");
  const frames = diagram.shapes.filter((shape) => shape.kind === "frame");
  // Boundary events lie on top of their activities.
  const others = diagram.shapes
    .filter((shape) => shape.kind !== "frame")
    .sort((a, b) => Boolean(a.host) - Boolean(b.host));
  const { x, y, width, height } = extentOf(diagram);
  const picture = svg(
    "svg.bpmn",
    { viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": `The model ${model.name}` },
    frames.map((shape) => drawShape(shape, stateOf(shape))),
    diagram.edges.map((edge) => drawEdge(edge, stateOf(edge))),
    others.map((shape) => drawShape(shape, stateOf(shape))),
  );
  const key = [
    h("span.key.taken", "the path of this case"),
    wrong && h("span.key.wrong", "the step that was not allowed"),
  ];
  return [
    zoomable(picture, width, key),
    !wrong && finding.step !== "(end)" && notice("bad", h("code", finding.step), " is not on the diagram."),
    !diagram.hasLayout && quiet("The file has no layout, so this one is weir's."),
  ];
}

/** The activities that began before the finding's step did, each execution once. */
function stepsBefore({ step, time }, events) {
  const startOf = (event) => instant(event.start ?? event.time);
  const executions = new Map(events.map((event) => [`${event.start ?? event.time} ${event.activity}`, event]));
  const begun = [...executions.values()]
    .filter((event) => startOf(event) <= instant(time))
    .sort((a, b) => startOf(a) - startOf(b));
  const own = begun.findLast((event) => event.activity === step);
  return begun.filter((event) => event !== own).map((event) => event.activity);
}

/** A Petri net has no layout of its own, so the job draws it. */
function net(model) {
  const read = async (reply) => {
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(await reply.text())}` });
    return image.decode().then(() => image);
  };
  return loaded(ask(`jobs/models/${model.picture}`, {}, { every: ONCE, read }), ({ src, naturalWidth }) =>
    zoomable(
      h("img.net", { src, alt: `The model ${model.name}` }),
      naturalWidth,
      h("span.key.wrong", "steps at which any open case deviated"),
    ),
  );
}

/** For each frame, what it showed when it was last scrolled to the marked step. */
const centredOn = new WeakMap();

function zoomable(picture, width, key) {
  const { zoom } = here().parameters;
  const fitted = `min(100%, ${1.2 * width}px)`;
  const size =
    Number(zoom) > 0 ? `${zoom * width}px` : zoom === "fit" ? fitted : `max(${LEAST_READABLE * width}px, ${fitted})`;
  const zoomBy = (factor) => () => {
    const now = document.querySelector("#model .sheet").clientWidth / width;
    adjust({ zoom: Math.max(0.02, Math.min(4, now * factor)).toPrecision(2) });
  };
  const ondrawn = (frame) => {
    const target = frame.querySelector(".wrong") ?? [...frame.querySelectorAll(".task.taken")].pop();
    if (!target || centredOn.get(frame) === location.hash) return;
    centredOn.set(frame, location.hash);
    const [outer, inner] = [frame, target].map((element) => element.getBoundingClientRect());
    frame.scrollBy(
      inner.x - outer.x + (inner.width - outer.width) / 2,
      inner.y - outer.y + (inner.height - outer.height) / 2,
    );
  };
  const buttons = [
    button("zoom-out", "Zoom out", zoomBy(1 / ZOOM_STEP)),
    button("zoom-in", "Zoom in", zoomBy(ZOOM_STEP)),
    button("zoom-fit", "Fit", () => adjust({ zoom: "fit" })),
  ];
  return [
    h("div.between", h("span.quiet", key), h("span.buttons", buttons)),
    h("div.scrolls.paper", { tabindex: 0, ondrawn }, h("div.sheet", { style: `width: ${size}` }, picture)),
  ];
}

function extentOf({ shapes, edges }) {
  const boxes = [
    ...shapes.map((shape) => shape.box),
    ...[...shapes, ...edges].map((part) => part.label).filter(Boolean),
  ];
  const corners = ({ x, y, width, height }) => [
    [x, y],
    [x + width, y + height],
  ];
  const points = [...boxes.flatMap(corners), ...edges.flatMap((edge) => edge.points)];
  const extreme = (pick, axis) => points.reduce((most, point) => pick(most, point[axis]), points[0]?.[axis] ?? 0);
  const [x, y] = [0, 1].map((axis) => extreme(Math.min, axis) - MARGIN);
  return { x, y, width: extreme(Math.max, 0) + MARGIN - x, height: extreme(Math.max, 1) + MARGIN - y };
}

function drawShape(shape, state) {
  const { id, name, tag, kind, box } = shape;
  const { x, y, width, height } = box;
  const [cx, cy] = [x + width / 2, y + height / 2];
  const sign = (mark) => mark && svg("text.sign", { x: cx, y: cy }, mark);
  const beside = () => words(name, shape.label ?? { x: cx - 50, y: y + height + 4, width: 100, height: LINE }, true);
  const parts = {
    task: () => [svg("rect", { ...box, rx: 10 }), words(name || id, box)],
    event: () => [
      svg("circle", { cx, cy, r: width / 2 }),
      !["startEvent", "endEvent"].includes(tag) && svg("circle", { cx, cy, r: 0.42 * width }),
      sign(EVENT_SIGNS[shape.trigger]),
      beside(),
    ],
    gateway: () => [
      svg("polygon", { points: [cx, y, x + width, cy, cx, y + height, x, cy] }),
      sign(GATEWAY_SIGNS[tag]),
      beside(),
    ],
    frame: () => [
      svg("rect", { ...box, rx: 4 }),
      ["participant", "lane"].includes(tag) && width > height
        ? svg("text", { transform: `translate(${x + 15} ${cy}) rotate(-90)` }, name)
        : svg("text", { x: cx, y: y + LINE }, name),
    ],
    note: () => [svg("rect", box), tag === "textAnnotation" ? words(name, box) : beside()],
  };
  return svg(
    `g.${kind}`,
    { class: [tag === "endEvent" && "end", state].filter(Boolean).join(" "), "data-id": id },
    svg("title", name || id),
    parts[kind](),
  );
}

function drawEdge({ id, name, tag, points, label }, state) {
  if (points.length < 2) return null;
  const [[fromX, fromY], [toX, toY]] = points.slice(-2);
  const angle = (Math.atan2(toY - fromY, toX - fromX) * 180) / Math.PI;
  const head = svg("path", { d: "M0 0L-9 -4V4Z", transform: `translate(${toX} ${toY}) rotate(${angle})` });
  const line = svg("polyline", { points, "stroke-dasharray": tag !== "sequenceFlow" && "5 5" });
  return svg(
    "g.edge",
    { class: state, "data-id": id },
    line,
    tag !== "association" && head,
    words(name, label ?? besideMiddle(points), true),
  );
}

/** Where the name of an edge goes if the file does not say. */
function besideMiddle(points) {
  const middle = Math.floor(points.length / 2);
  const [[fromX, fromY], [toX, toY]] = points.slice(middle - 1, middle + 1);
  const [x, y] = [(fromX + toX) / 2, (fromY + toY) / 2];
  const isUpright = Math.abs(toY - fromY) > Math.abs(toX - fromX);
  return { x: isUpright ? x - 25 : x - 50, y: y - LINE - 2, width: 100, height: LINE };
}

/** A name in lines that fit the width of `box`, in its middle or else from its top. */
function words(name, { x, y, width, height }, isFromTop = false) {
  const lines = [];
  for (const word of name.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && longer.length * LETTER <= Math.max(width - 8, 80)) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  const top = isFromTop ? y : y + (height - lines.length * LINE) / 2;
  return (
    name &&
    svg(
      "text",
      lines.map((line, index) => svg("tspan", { x: x + width / 2, y: top + (index + 0.5) * LINE }, `${line} `)),
    )
  );
}
