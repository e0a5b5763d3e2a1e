// Numbers and times as people read them.

export const count = (number) => number.toLocaleString("en");
export const ratio = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });
// It reads 100 only when nothing is missing.
export const percent = (share) => (share < 1 ? `${(100 * Math.min(share, 0.999)).toFixed(1)}%` : "100%");
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;

// Milliseconds since the epoch, keeping the microseconds that Date drops.
export function instant(text) {
  const [, seconds, fraction = ""] = text.match(/^(.*?)(\.\d+)?Z$/);
  return Date.parse(`${seconds}Z`) + 1000 * Number(`0${fraction}`);
}

// In the reader's zone, and without the date if it is today's.
export function moment(time) {
  const date = new Date(typeof time === "string" ? instant(time) : time);
  const [day, clock] = [date.toLocaleDateString("sv"), date.toLocaleTimeString("sv")];
  return day === new Date().toLocaleDateString("sv") ? clock : `${day} ${clock}`;
}

export function duration(seconds) {
  const units = [
    [172_800, 86_400, "d"],
    [7200, 3600, "h"],
    [120, 60, "min"],
    [1, 1, "s"],
    [0, 0.001, "ms"],
  ];
  const [, size, unit] = units.find(([from]) => Math.abs(seconds) >= from);
  return `${ratio(seconds / size)} ${unit}`;
}
