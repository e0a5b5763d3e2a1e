// Numbers, times and the daemon's messages as people read them.

import { h } from "./dom.js";

const WHOLE = new Intl.NumberFormat("en");
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const SCIENTIFIC = new Intl.NumberFormat("en", { maximumSignificantDigits: 2, notation: "scientific" });
const CLOCK = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
const SECONDS = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6 };
const TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z/g;
const PERIOD = /(?<![\w-])(?:\d+(?:ms|us|[wdhms])){2,}(?![\w-])/g;

/** The zone of every time on the page, which is the reader's. */
export const ZONE = CLOCK.resolvedOptions().timeZone;

export const count = (number) => WHOLE.format(number);
export const ratio = (number) => (number > 1e9 || (number > 0 && number < 1e-6) ? SCIENTIFIC : ROUNDED).format(number);
export const times = (number) => `${ratio(number)}×`;
/** It reads 100 only when nothing is missing. */
export const percent = (share) => (share < 1 ? `${(100 * Math.min(share, 0.999)).toFixed(1)}%` : "100%");
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Milliseconds since the epoch, keeping the microseconds that Date drops. */
export function instant(text) {
  const [fraction = ""] = text.match(/\.\d+/) ?? [];
  return Date.parse(text.replace(fraction, "")) + 1000 * Number(`0${fraction}`);
}

/** @param {string | number} time As the API gives it, or in milliseconds. */
export function moment(time) {
  const date = new Date(typeof time === "string" ? instant(time) : time);
  return Number.isNaN(date.getTime()) ? String(time) : CLOCK.format(date);
}

export function duration(seconds) {
  const units = [
    [172_800, SECONDS.d, "d"],
    [7200, SECONDS.h, "h"],
    [120, SECONDS.m, "min"],
    [1, SECONDS.s, "s"],
  ];
  const [, size, unit] = units.find(([from]) => Math.abs(seconds) >= from) ?? [0, SECONDS.ms, "ms"];
  return `${ratio(seconds / size)} ${unit}`;
}

/** A message of the daemon's, with what it has in backticks as code, and its times and durations as on the page. */
export function prose(message) {
  const plain = (text) => text.replace(TIME, moment).replace(PERIOD, (period) => duration(secondsOf(period)));
  return message.split(/`([^`]*)`/).map((part, index) => (index % 2 ? h("code", part) : plain(part)));
}

function secondsOf(period) {
  return sum([...period.matchAll(/(\d+)(\D+)/g)].map(([, number, unit]) => number * SECONDS[unit]));
}
