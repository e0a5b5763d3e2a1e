// Finds the way that a case took through a diagram.
//
// A log names tasks, and seldom the gateways and events between them. So each step is joined to the steps before it by
// the shortest ways that pass no other task.

import { tidy } from "./bpmn.js";

const FORKS = ["parallelGateway", "inclusiveGateway", "complexGateway"];

/**
 * @param {import("./bpmn.js").Diagram} diagram
 * @param {string[]} before The activities of the case up to the step, in order.
 * @param {string} step The one that was not allowed.
 * @returns {{taken: Set<string>, wrong?: string}} The ids of the shapes and edges of the path, and that of the step.
 */
export function pathOf(diagram, before, step) {
  const graph = graphOf(diagram);
  const taken = new Set();
  /** Where the case may go on from. */
  const open = new Set(
    diagram.shapes
      .filter((shape) => shape.tag === "startEvent" && !graph.shapes.has(shape.parent))
      .map((shape) => shape.id),
  );

  for (const activity of before) {
    const options = graph.named(activity).map(({ id }) => ({ id, ways: waysTo(id, open, graph) }));
    // Of the shapes that share a name, it is the one that the case could reach.
    const { id, ways } = options.find((option) => option.ways.length > 0) ?? options[0] ?? {};
    if (!id) continue;
    for (const way of ways) {
      for (const part of way) taken.add(part);
      if (!way.some((part) => FORKS.includes(graph.shapes.get(part)?.tag))) open.delete(way[0]);
    }
    taken.add(id);
    open.add(id);
  }
  const candidates = graph.named(step);
  const reached = reachable([...taken], graph);
  return { taken, wrong: (candidates.find(({ id }) => reached.has(id)) ?? candidates[0])?.id };
}

function graphOf({ shapes, edges }) {
  const byId = new Map(shapes.map((shape) => [shape.id, shape]));
  const flows = edges.filter((edge) => edge.tag === "sequenceFlow");
  // A boundary event follows its activity, and an open sub-process leads to its start and follows its end.
  const isInside = (shape, tag) => shape.tag === tag && byId.has(shape.parent);
  const links = [
    ...flows,
    ...shapes.filter((shape) => shape.host).map((shape) => ({ from: shape.host, to: shape.id })),
    ...shapes.filter((shape) => isInside(shape, "startEvent")).map((shape) => ({ from: shape.parent, to: shape.id })),
    ...shapes.filter((shape) => isInside(shape, "endEvent")).map((shape) => ({ from: shape.id, to: shape.parent })),
  ];
  const steps = shapes.filter(
    (shape) => shape.kind !== "note" && !["participant", "lane", "group"].includes(shape.tag),
  );
  const byName = Map.groupBy(steps, (shape) => shape.name);
  const called = (word) => byName.get(word) ?? steps.filter((shape) => shape.id === word);
  // The part after the first slash matches too, as it does in the daemon.
  const named = (activity) =>
    [activity, activity.slice(activity.indexOf("/") + 1)]
      .map((word) => called(tidy(word)))
      .find((found) => found.length > 0) ?? [];
  return {
    shapes: byId,
    named,
    incoming: Map.groupBy(links, (link) => link.to),
    outgoing: Map.groupBy(links, (link) => link.from),
  };
}

/** For each shape in `open` that leads to `target` past no task, the ids along the shortest such way. */
function waysTo(target, open, { shapes, incoming }) {
  const ways = [];
  const onward = new Map([[target, []]]);
  // A map's loop also visits what is added meanwhile, which makes this a search by breadth.
  for (const [id, rest] of onward) {
    for (const link of incoming.get(id) ?? []) {
      const way = [link.from, link.id, ...rest].filter(Boolean);
      if (open.has(link.from)) ways.push(way);
      else if (shapes.get(link.from)?.kind !== "task" && !onward.has(link.from)) onward.set(link.from, way);
    }
  }
  return ways;
}

function reachable(ids, { outgoing }) {
  const reached = new Set(ids);
  for (const id of reached) {
    for (const link of outgoing.get(id) ?? []) reached.add(link.to);
  }
  return reached;
}
