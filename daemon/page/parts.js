// What the views are made of.

import { address, adjust, changed, go, here } from "./address.js";
import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { count, moment, prose } from "./format.js";

export const card = (id, title, ...children) => h("section.card", { id }, title && h("h2", title), children);
export const quiet = (...children) => h("p.quiet", children);
export const link = (href, ...children) => h("a", { href }, children);
export const badge = (word, tone = word) => h("span.badge", { class: tone }, word);
export const time = (when) => h("time", moment(when));
export const notice = (tone, ...children) => h("p.notice", { class: tone }, children);
export const pairName = ({ activity, other }) => [activity, h("span.joint", " with "), other];

export const button = (id, label, onclick, disabled = false) =>
  h("button", { id, type: "button", onclick, disabled }, label);

/** A link to a case, for anything with its `case` and `process`. */
export const caseLink = ({ case: id, process }) =>
  id ? link(address("cases", { case: id, process }), id) : h("span.quiet", "no case");

/**
 * What `draw` makes of an answer's data, or why there is none.
 * @param {import("./data.js").Answer} answer
 */
export function loaded({ data, error }, draw) {
  // That the daemon does not answer is said once, at the top of the page.
  const refusal = error instanceof ApiError && notice("bad", prose(error.message));
  if (data !== undefined) return [refusal, draw(data)];
  return refusal || h("p.quiet", { key: "waiting" }, error ? "This cannot be loaded now." : "Loading…");
}

/**
 * A table, whose rows become cards on a narrow screen.
 * @param {[string, (row: any) => any, string?][]} columns The heading, a row's cell, and a class.
 * @param {(row: any) => any} keyOf What tells a row from the others.
 */
export function table(columns, rows, keyOf) {
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const cells = (row) => columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row)));
  const body = rows.map((row) => h("tr", { key: JSON.stringify(keyOf(row)) }, cells(row)));
  // Other parameters make another list, which must not be held to the rows of this one.
  const { activity, other, ...listed } = here().parameters;
  return h("table", h("thead", h("tr", head)), h("tbody", { key: JSON.stringify(listed), steady: true }, body));
}

/** @param {[string, any][]} pairs Names and values. Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/**
 * A choice of the parameter `name`.
 * @param {[string, string][]} options Values and labels, the default first.
 */
export function choice(label, name, options) {
  const chosen = here().parameters[name] ?? options[0][0];
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  const onchange = (event) => go(changed({ [name]: event.target.value, page: null }));
  const items = all.map(([value, text]) => h("option", { key: value, value, selected: value === chosen }, text));
  return h("label", { key: name }, h("span", label), h("select", { id: name, onchange }, items));
}

/** A field for the parameter `name`, which follows each letter. */
export function field(label, name, placeholder) {
  const value = here().parameters[name] ?? "";
  const oninput = (event) => adjust({ [name]: event.target.value, page: null });
  return h(
    "label",
    { key: name },
    h("span", label),
    h("input", { id: name, type: "search", value, placeholder, oninput }),
  );
}

/** The rows that the parameter `page` asks for. */
export function pageOf(limit) {
  const page = Math.max(1, Number.parseInt(here().parameters.page, 10) || 1);
  return { limit, offset: (page - 1) * limit };
}

/** Says which of `total` rows are shown, and links to the others. */
export function pager({ limit, offset }, total) {
  const page = offset / limit + 1;
  const last = Math.max(1, Math.ceil(total / limit));
  const step = (label, to) =>
    to >= 1 && to <= last && to !== page
      ? h("a.button", { key: label, rel: label.toLowerCase(), href: changed({ page: to }) }, label)
      : h("span.button", { key: label, "aria-disabled": "true" }, label);
  const shown = offset < total ? `${count(offset + 1)}–${count(Math.min(total, offset + limit))}` : "None";
  const steps = [step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", last)];
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${shown} of ${count(total)}`),
    (last > 1 || page > 1) && steps,
  );
}

/** Commands to copy. */
export const commands = (...lines) => h("pre", h("code", lines.join("\n")));

/** The address of this daemon, with any prefix of a proxy's. */
export const daemonUrl = () => location.origin + location.pathname.replace(/\/$/, "");
