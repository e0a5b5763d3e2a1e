// Reads a BPMN file as shapes and edges, placed as its modeller placed them.

import { layOut } from "./bpmn-layout.js";

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 *
 * @typedef {object} Shape
 * @property {string} id
 * @property {string} name
 * @property {string} tag Such as `userTask`.
 * @property {"task" | "event" | "gateway" | "frame" | "note"} kind A frame is a pool, a lane or an open sub-process.
 * @property {Box} box
 * @property {Box} [label] Where its name goes.
 * @property {string} [parent] The id of what it is in.
 * @property {string} [host] For a boundary event, the id of its activity.
 * @property {string} [trigger] For an event, such as `timer`.
 *
 * @typedef {{id: string, name: string, tag: string, from: string, to: string, points: number[][], label?: Box}} Edge
 * @typedef {{shapes: Shape[], edges: Edge[], hasLayout: boolean}} Diagram
 */

const CONTAINERS = ["subProcess", "transaction", "adHocSubProcess"];
/** Between the planes of a file, such as those of collapsed sub-processes, which are drawn one below another. */
const PLANE_GAP = 80;

/** A name on one line, as the daemon compares it. */
export const tidy = (name) => name.normalize().trim().replace(/\s+/g, " ");

/**
 * @param {string} text
 * @param {string} process The id of the process to draw, if the file has no layout.
 * @returns {Diagram}
 */
export function readBpmn(text, process) {
  // A document of its own, which runs no script and is never put on the page.
  const file = new DOMParser().parseFromString(text, "application/xml");
  const planes = all(file, "BPMNPlane");
  const placed = planes.flatMap((plane) => all(plane, "BPMNShape")).map(reference);
  const elements = new Map([...file.querySelectorAll("[id]")].map((element) => [element.id, element]));
  const inside = [...(elements.get(process)?.querySelectorAll("[id]") ?? [])];
  if (inside.some((element) => placed.includes(element.id))) return fromPlanes(planes, elements);
  const nodes = inside.filter((element) => kindOf(element) !== "note" && kindOf(element) !== "frame");
  return layOut(nodes.map(shapeOf), inside.filter((element) => element.localName === "sequenceFlow").map(edgeOf));
}

function fromPlanes(planes, elements) {
  const diagram = { shapes: [], edges: [], hasLayout: true };
  let bottom = 0;
  for (const plane of planes) {
    const known = (name) => all(plane, name).filter((drawn) => elements.has(reference(drawn)));
    const shapes = known("BPMNShape").filter((drawn) => boxOf(drawn, 0));
    const down = bottom - Math.min(...shapes.map((drawn) => boxOf(drawn, 0).y));
    if (shapes.length === 0) continue;
    const labelOf = (drawn) => boxOf(all(drawn, "BPMNLabel")[0], down);
    for (const drawn of shapes) {
      const shape = { ...shapeOf(elements.get(reference(drawn))), box: boxOf(drawn, down), label: labelOf(drawn) };
      const holdsShapes = () => shapes.some((inner) => elements.get(reference(inner)).parentNode.id === shape.id);
      if (CONTAINERS.includes(shape.tag) && holdsShapes()) shape.kind = "frame";
      diagram.shapes.push(shape);
      bottom = Math.max(bottom, shape.box.y + shape.box.height + PLANE_GAP);
    }
    for (const drawn of known("BPMNEdge")) {
      const points = all(drawn, "waypoint").map((point) => [number(point, "x"), number(point, "y") + down]);
      diagram.edges.push({ ...edgeOf(elements.get(reference(drawn))), points, label: labelOf(drawn) });
    }
  }
  return diagram;
}

const all = (parent, name) => [...parent.getElementsByTagNameNS("*", name)];
const number = (element, name) => Number(element.getAttribute(name)) || 0;
const unprefixed = (element, name) => element.getAttribute(name)?.trim().split(":").pop();
const reference = (drawn) => unprefixed(drawn, "bpmnElement");
const named = (element) => ({ id: element.id, tag: element.localName, name: tidy(element.getAttribute("name") ?? "") });
const edgeOf = (element) => ({
  ...named(element),
  from: unprefixed(element, "sourceRef"),
  to: unprefixed(element, "targetRef"),
});

function boxOf(drawn, down) {
  const bounds = [...(drawn?.children ?? [])].find((child) => child.localName === "Bounds");
  if (!bounds) return undefined;
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => number(bounds, name));
  return { x, y: y + down, width: Math.max(0, width), height: Math.max(0, height) };
}

function kindOf({ localName: tag }) {
  if (/^(task|callActivity|.*Task)$/.test(tag) || CONTAINERS.includes(tag)) return "task";
  if (tag.endsWith("Event")) return "event";
  if (tag.endsWith("Gateway")) return "gateway";
  return ["participant", "lane", "group"].includes(tag) ? "frame" : "note";
}

function shapeOf(element) {
  const definition = [...element.children].find((child) => child.localName.endsWith("EventDefinition"));
  const shape = {
    ...named(element),
    kind: kindOf(element),
    parent: element.parentNode.id,
    host: unprefixed(element, "attachedToRef"),
    trigger: definition?.localName.replace("EventDefinition", ""),
  };
  return shape.tag === "textAnnotation" ? { ...shape, name: tidy(element.textContent) } : shape;
}
