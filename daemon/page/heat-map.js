// The matrix as a picture. Its cells are the pixels of a canvas, which stays quick with hundreds of activities. Its
// labels are text of one size, which stays in view while the cells scroll.

import { go } from "./address.js";
import { h } from "./dom.js";
import { plural, ratio, times } from "./format.js";

/** Red, green, blue and opacity. The low end is nearly clear, and so suits a light page and a dark one. */
const COLOURS = [
  [240, 180, 60, 40],
  [240, 130, 40, 200],
  [205, 25, 65, 255],
];
/** A matrix that is only a little above chance stays pale. */
const LEAST_TOP_OVER_CHANCE = 4;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * @param {{activities: string[], exposure: number[][], over_chance?: number[][], total: number}} grid
 * @param {string[]} chosen The names of a row and a column.
 * @param {(activity: string, other: string) => string} addressOf
 */
export function heatMap(grid, chosen, addressOf) {
  const { activities, total } = grid;
  const size = activities.length;
  // The grid is asked for apart from the pairs, and so may still be empty when they are not.
  if (size === 0) return null;
  const scale = scaleOf(grid);
  const place = chosen.map((name) => activities.indexOf(name));
  const isPlaced = place.every((index) => index >= 0);
  const within = (index) => Math.max(0, Math.min(size - 1, index));

  const pointedAt = ({ offsetX, offsetY, target }) =>
    [offsetY / target.clientHeight, offsetX / target.clientWidth].map((share) => within(Math.floor(share * size)));
  const addressAt = (cell) => addressOf(...cell.map((index) => activities[index]));
  const onpointermove = (event) => {
    const [row, column] = pointedAt(event);
    event.target.parentNode.title = `${activities[row]} with ${activities[column]}: ${scale.format(scale.cells[row][column])}`;
  };
  const onkeydown = (event) => {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    location.replace(addressAt(isPlaced ? place.map((index, axis) => within(index + MOVES[event.key][axis])) : [0, 0]));
  };
  const onclick = (event) => {
    go(addressAt(pointedAt(event)));
    scrollTo(0, 0);
  };
  const canvas = h("canvas", {
    id: "grid",
    width: size,
    height: size,
    tabindex: 0,
    "aria-label": "Heat map. Arrow keys choose a pair.",
    onclick,
    onkeydown,
    onpointermove,
    ondrawn: (element) => paint(element, scale),
  });
  const labels = (axis) =>
    activities.map((name, index) => h("span", { title: name, class: index === place[axis] && "chosen" }, name));
  const cursor = isPlaced && h("div.cursor", { style: `--row: ${place[0]}; --column: ${place[1]}` });
  const map = h(
    "div.heat-map",
    { style: `--size: ${size}` },
    h("div.corner"),
    h("div.tops", labels(1)),
    h("div.sides", labels(0)),
    h("div.cells", canvas, cursor),
  );
  const ramp = `background: linear-gradient(to right, ${[0, 0.5, 1].map((depth) => css(colour(depth)))})`;
  const shown = `${size < total ? `${size} of ` : ""}${plural(total, "activity", "activities")}`;
  const legend = h(
    "p.quiet",
    { id: "legend" },
    scale.low,
    h("span.ramp", { style: ramp }),
    `${scale.format(scale.top)} · ${shown}`,
  );
  return [h("div.scrolls", map), legend];
}

/** The values, and how deep a colour each gets. */
function scaleOf({ exposure, over_chance }) {
  const highest = (cells) => cells.reduce((most, row) => Math.max(most, ...row), 0);
  if (over_chance) {
    const top = Math.max(LEAST_TOP_OVER_CHANCE, highest(over_chance));
    const depth = (value) => Math.log(Math.max(1, value)) / Math.log(top);
    return { cells: over_chance, top, depth, low: "chance or less", format: (value) => `${times(value)} chance` };
  }
  const top = highest(exposure);
  // The square root keeps the quieter cells apart beside a busy one.
  const depth = (value) => Math.sqrt(value / top);
  return { cells: exposure, top, depth, low: "0", format: (value) => `exposure ${ratio(value)}` };
}

/** What each canvas shows, as painting 250,000 cells at every drawing would be slow. */
const painted = new WeakMap();

function paint(canvas, { cells, depth }) {
  if (painted.get(canvas) === cells) return;
  painted.set(canvas, cells);
  const image = new ImageData(cells.length, cells.length);
  for (const [index, value] of cells.flat().entries()) {
    if (value > 0) image.data.set(colour(depth(value)), 4 * index);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function colour(depth) {
  const [low, middle, high] = COLOURS;
  const [from, to, along] = depth < 0.5 ? [low, middle, 2 * depth] : [middle, high, 2 * depth - 1];
  return from.map((channel, index) => channel + (to[index] - channel) * along);
}

const css = ([red, green, blue, opacity]) => `rgb(${red} ${green} ${blue} / ${opacity / 255})`;
