// The matrix on a canvas, which stays quick with hundreds of activities.

import { byId, show, span } from "./dom.js";
import { plural, ratio } from "./format.js";

const FONT = "12px system-ui, sans-serif";
const [LARGEST_CELL, SMALLEST_LABELLED, LONGEST_LABEL] = [44, 11, 170];
const LIGHT = [
  [255, 247, 214],
  [250, 145, 60],
  [128, 0, 38],
];
const DARK = [
  [44, 40, 62],
  [196, 72, 70],
  [255, 222, 130],
];
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class HeatMap {
  #canvas = byId("grid");
  #grid = { activities: [], exposure: [], total: 0 };
  #layout = { left: 0, top: 0, side: 1 };
  // Pairs of names, which outlast a change of order.
  #cursor = null;
  #chosen = null;
  #harmful = [];

  constructor(onChoose) {
    const choose = () => this.#cursor && onChoose(...this.#cursor);
    this.#canvas.onpointermove = (event) => this.#point(event);
    this.#canvas.onclick = (event) => this.#point(event) && choose();
    this.#canvas.onfocus = () => this.#move([0, 0]);
    this.#canvas.onkeydown = (event) => {
      if (event.key in MOVES) this.#move(MOVES[event.key].map((step) => (event.shiftKey ? 10 * step : step)));
      else if (event.key === "Enter" || event.key === " ") choose();
      else return;
      event.preventDefault();
    };
    addEventListener("resize", () => this.draw());
  }

  update(grid, harmful) {
    [this.#grid, this.#harmful] = [grid, harmful.map((cell) => [cell.activity, cell.other])];
    this.draw();
  }

  choose(pair) {
    this.#chosen = pair;
    this.draw();
  }

  draw() {
    const { activities, total } = this.#grid;
    const { measure, cells, lowest, leastHighest } = this.#shown();
    this.#canvas.hidden = activities.length === 0;
    if (this.#canvas.hidden) return show("legend");
    const pen = this.#prepare();
    const { color: ink, backgroundColor: blank } = getComputedStyle(document.body);
    const palette = Number(blank.match(/\d+/)[0]) < 128 ? DARK : LIGHT;
    const highest = cells.reduce((most, row) => Math.max(most, ...row), leastHighest);
    const { left, top, side } = this.#layout;
    const gap = side >= SMALLEST_LABELLED ? 1 : 0;

    pen.fillStyle = blank;
    pen.fillRect(left, top, side * activities.length - gap, side * activities.length - gap);
    const shades = Array.from({ length: 64 }, (_, step) => shade(palette, step / 63));
    for (const [row, values] of cells.entries()) {
      for (const [column, value] of values.entries()) {
        if (value === 0) continue;
        // The square root keeps the quieter cells apart beside a busy one.
        pen.fillStyle = shades[Math.round(63 * Math.sqrt(Math.max(0, value - lowest) / (highest - lowest)))];
        pen.fillRect(left + column * side, top + row * side, side - gap, side - gap);
      }
    }
    Object.assign(pen, { fillStyle: ink, strokeStyle: ink });
    if (gap) this.#label(pen);
    this.#annotate(pen);

    const scale = span("scale");
    scale.style.background = `linear-gradient(to right, ${shades[0]}, ${shades[32]}, ${shades[63]})`;
    const shown =
      total > activities.length ? `, for ${activities.length} of ${plural(total, "activity", "activities")}` : "";
    const dots = this.#harmful.length > 0 && span("key", "● goes with failure");
    show("legend", `${measure} of each row to each column${shown}: ${lowest}`, scale, ratio(highest), dots);
  }

  // What is at or below its chance stays pale, and so does a matrix that is only a little above it.
  #shown() {
    const { exposure, over_chance } = this.#grid;
    if (over_chance) return { measure: "Exposure over chance", cells: over_chance, lowest: 1, leastHighest: 3 };
    return { measure: "Exposure", cells: exposure, lowest: 0, leastHighest: Number.MIN_VALUE };
  }

  // Sizes the canvas to its column and the screen's density.
  #prepare() {
    const { activities } = this.#grid;
    const [pen, width] = [this.#canvas.getContext("2d"), byId("map").clientWidth];
    pen.font = FONT;
    const labels = Math.min(LONGEST_LABEL, Math.max(...activities.map((name) => pen.measureText(name).width))) + 8;
    const labelled = Math.min(LARGEST_CELL, Math.floor((width - 1.6 * labels) / activities.length));
    this.#layout =
      labelled >= SMALLEST_LABELLED
        ? { left: labels, top: Math.ceil(0.72 * labels) + 6, side: labelled }
        : { left: 0, top: 0, side: Math.min(SMALLEST_LABELLED - 1, width / activities.length) };
    const height = Math.ceil(this.#layout.top + this.#layout.side * activities.length) + 2;
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.#canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(pen, { font: FONT, textBaseline: "middle" });
  }

  #label(pen) {
    const { left, top, side } = this.#layout;
    for (const [place, name] of this.#grid.activities.entries()) {
      let label = name.slice(0, 80);
      while (pen.measureText(label).width > LONGEST_LABEL) label = `${label.slice(0, -2)}…`;
      pen.textAlign = "right";
      pen.fillText(label, left - 6, top + (place + 0.5) * side);
      pen.save();
      pen.translate(left + (place + 0.5) * side, top - 6);
      pen.rotate(-Math.PI / 4);
      pen.textAlign = "left";
      pen.fillText(label, 0, 0);
      pen.restore();
    }
  }

  #annotate(pen) {
    const { left, top, side } = this.#layout;
    const centre = ([row, column]) => [left + (column + 0.5) * side - 0.5, top + (row + 0.5) * side - 0.5];
    for (const place of this.#harmful.map((pair) => this.#place(pair)).filter(Boolean)) {
      pen.beginPath();
      pen.arc(...centre(place), Math.max(2.5, side / 7), 0, 2 * Math.PI);
      pen.fill();
    }
    for (const [pair, lineWidth] of [
      [this.#cursor, 1],
      [this.#chosen, 2],
    ]) {
      const [place, size] = [this.#place(pair), Math.max(side, 8)];
      pen.lineWidth = lineWidth;
      if (place) pen.strokeRect(...centre(place).map((middle) => middle - size / 2), size, size);
    }
  }

  #place(pair) {
    const place = pair?.map((name) => this.#grid.activities.indexOf(name));
    return place?.every((index) => index >= 0) ? place : null;
  }

  #point({ offsetX, offsetY }) {
    const { left, top, side } = this.#layout;
    return this.#setCursor([Math.floor((offsetY - top) / side), Math.floor((offsetX - left) / side)]);
  }

  #move(steps) {
    const from = this.#place(this.#cursor) ?? this.#place(this.#chosen) ?? [0, 0];
    this.#setCursor(
      from.map((index, axis) => Math.max(0, Math.min(this.#grid.activities.length - 1, index + steps[axis]))),
    );
  }

  #setCursor([row, column]) {
    const { measure, cells } = this.#shown();
    const value = cells[row]?.[column];
    if (value === undefined) return false;
    const [activity, other] = [this.#grid.activities[row], this.#grid.activities[column]];
    show("readout", `${activity} with ${other}: ${measure.toLowerCase()} ${ratio(value)}`);
    if (activity !== this.#cursor?.[0] || other !== this.#cursor?.[1]) {
      this.#cursor = [activity, other];
      this.draw();
    }
    return true;
  }
}

function shade([low, middle, high], depth) {
  const [from, to, along] = depth < 0.5 ? [low, middle, 2 * depth] : [middle, high, 2 * depth - 1];
  return `rgb(${from.map((channel, index) => Math.round(channel + (to[index] - channel) * along))})`;
}
