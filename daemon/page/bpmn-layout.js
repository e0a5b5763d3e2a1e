// Places the elements of a BPMN file that has no layout: in columns, by their distance from a start.

const SIZES = { task: [100, 64], event: [36, 36], gateway: [50, 50] };
const COLUMN = 150;
const ROW = 100;

/** @returns {import("./bpmn.js").Diagram} */
export function layOut(nodes, flows) {
  // A boundary event is drawn after its activity, and tied to it by a dashed line.
  const tie = ({ host, id }) => ({ tag: "association", name: "", from: host, to: id });
  const ties = nodes.filter((node) => node.host).map(tie);
  const links = [...flows, ...ties];
  const outgoing = Map.groupBy(links, (link) => link.from);
  const successors = (ids) => new Set(ids.flatMap((id) => outgoing.get(id) ?? []).map((link) => link.to));
  const targets = new Set(links.map((link) => link.to));
  const places = new Map();
  let firstRow = 0;
  // What only a loop leads to has no start, and comes last.
  for (const { id } of [...nodes.filter((node) => !targets.has(node.id)), ...nodes]) {
    let height = 0;
    let layer = places.has(id) ? [] : [id];
    for (let column = 0; layer.length > 0; column++) {
      for (const [row, member] of layer.entries()) places.set(member, [column * COLUMN, (firstRow + row) * ROW]);
      height = Math.max(height, layer.length);
      const next = [...successors(layer)].filter((member) => !places.has(member));
      // A join waits for the column after that of its branch.
      const later = successors(next);
      const ready = next.filter((member) => !later.has(member));
      layer = ready.length > 0 ? ready : next;
    }
    firstRow += height;
  }

  const shapes = nodes.map((node) => {
    const [x, y] = places.get(node.id);
    const [width, height] = SIZES[node.kind];
    return { ...node, box: { x: x - width / 2, y: y - height / 2, width, height } };
  });
  const boxes = new Map(shapes.map((shape) => [shape.id, shape.box]));
  const joined = links.filter(({ from, to }) => boxes.has(from) && boxes.has(to));
  const edges = joined.map((flow) => ({ ...flow, points: route(boxes.get(flow.from), boxes.get(flow.to)) }));
  return { shapes, edges, hasLayout: false };
}

function route(from, to) {
  const [fromX, fromY] = [from.x + from.width / 2, from.y + from.height / 2];
  const [toX, toY] = [to.x + to.width / 2, to.y + to.height / 2];
  if (toX - fromX === COLUMN) {
    const turn = toX - COLUMN / 2;
    return [
      [from.x + from.width, fromY],
      [turn, fromY],
      [turn, toY],
      [to.x, toY],
    ];
  }
  // A flow that leads back, or past a column, passes beneath the shapes.
  const below = Math.max(fromY, toY) + ROW / 2;
  return [
    [fromX, from.y + from.height],
    [fromX, below],
    [toX, below],
    [toX, to.y + to.height],
  ];
}
