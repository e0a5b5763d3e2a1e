// The daemon's replies, kept by request.
//
// A view keeps nothing. Each time it is drawn it asks for what its address needs, so it cannot show the answer to
// another question. What the last drawing asked for is kept fresh.

import { query } from "./address.js";
import { request } from "./api.js";

/** For `every`: it is fetched once, and holds still. */
export const ONCE = Number.POSITIVE_INFINITY;
const EVERY_MS = 2000;
/** A request rests this many times as long as it took, so that an open page cannot slow the daemon much. */
const REST = 5;
/** How long a reply that no view shows is kept, so that Back finds its list as it was. */
const KEPT_MS = 60_000;

/**
 * @typedef {object} Answer It has no field until the first reply.
 * @property {any} [data] The last good reply.
 * @property {number} [received] When that came, in milliseconds.
 * @property {Error} [error] Why the last request failed, if it did.
 */

const entries = new Map();
/** By name, each action that is under way or has failed. */
const actions = new Map();
let drawing = 0;
let onChange = () => {};

/**
 * @param {string} path
 * @param {import("./address.js").Parameters} parameters
 * @param {{every?: number, timeout?: number, read?: (reply: Response) => Promise<any>}} options
 * @returns {Answer}
 */
export function ask(path, parameters = {}, options = {}) {
  const url = path + query(parameters);
  if (!entries.has(url)) entries.set(url, { url, options, answer: {}, due: 0 });
  const entry = Object.assign(entries.get(url), { drawing, askedAt: Date.now() });
  return entry.answer;
}

/** For `read`: a page of a list, with the length of the whole. */
export const paged = async (reply) => ({
  rows: await reply.json(),
  total: Number(reply.headers.get("weir-total-count")),
});

/** Calls `draw` now and whenever an answer changes. Gives the function that does so. */
export function keepDrawn(draw) {
  onChange = () => {
    drawing += 1;
    draw();
    fetchDue();
  };
  setInterval(() => document.hidden || fetchDue(), 250);
  onChange();
  return onChange;
}

/** Whether something that is shown has yet to get its first reply. */
export const isLoading = () =>
  [...entries.values()].some((entry) => entry.drawing === drawing && Object.keys(entry.answer).length === 0);

/** Fetches everything again, even what holds still. */
export function refresh() {
  for (const entry of entries.values()) {
    cancel(entry);
    entry.due = 0;
  }
  onChange();
}

/** Does `work`, of which {@link action} tells meanwhile. */
export async function act(name, work) {
  actions.set(name, { isRunning: true });
  onChange();
  try {
    await work();
    actions.delete(name);
  } catch (error) {
    actions.set(name, { error });
  }
  onChange();
}

/** @returns {{isRunning?: boolean, error?: Error}} */
export const action = (name) => actions.get(name) ?? {};

function fetchDue() {
  for (const entry of entries.values()) {
    if (entry.drawing === drawing) {
      entry.askedAt = Date.now();
      if (!entry.pending && entry.due <= Date.now()) load(entry);
    } else {
      // A browser has few connections to a server, and the next view needs them.
      cancel(entry);
      if (entry.askedAt < Date.now() - KEPT_MS) entries.delete(entry.url);
    }
  }
}

function cancel(entry) {
  entry.pending?.abort();
  entry.pending = null;
}

async function load(entry) {
  const { every = EVERY_MS, timeout, read = (reply) => reply.json() } = entry.options;
  const began = Date.now();
  const pending = new AbortController();
  const signal = timeout ? AbortSignal.any([pending.signal, AbortSignal.timeout(timeout)]) : pending.signal;
  entry.pending = pending;
  const answer = await request(entry.url, { signal })
    .then(read)
    .then(
      (data) => ({ data, received: Date.now() }),
      (error) => ({ ...entry.answer, error }),
    );
  if (pending.signal.aborted) return;
  const rest = answer.error ? EVERY_MS : Math.max(every, timeout ? 0 : REST * (Date.now() - began));
  Object.assign(entry, { answer, pending: null, due: Date.now() + rest });
  onChange();
}
