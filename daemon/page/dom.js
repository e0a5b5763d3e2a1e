// Builds elements. Text only ever becomes text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

export const paragraph = (className, ...children) => element("p", { className }, ...children);
export const span = (className, ...children) => element("span", { className }, ...children);
export const heading = (...children) => element("h3", {}, ...children);
export const code = (text) => element("code", {}, text);

// `key` names the button across redraws, so that it keeps the focus.
export function link(key, label, onclick, isChosen = false) {
  const button = element("button", { type: "button", className: "link", onclick }, label);
  button.dataset.key = key;
  button.setAttribute("aria-current", isChosen);
  return button;
}

// Each column is [heading, class, the cell of a row].
export function table(columns, rows) {
  const head = columns.map(([title, className]) => element("th", { className, scope: "col" }, title));
  const cells = (row) => columns.map(([, className, cell]) => element("td", { className }, cell(row)));
  const body = rows.map((row) => element("tr", {}, cells(row)));
  return element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body));
}

export function facts(pairs) {
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", { className: "facts" }, pairs.map(fact));
}

// Replaces what `id` holds, unless nothing changed: a redraw would drop the reader's selection.
export function show(id, ...children) {
  const [target, fresh] = [byId(id), element("div", {}, ...children)];
  if (target.innerHTML === fresh.innerHTML) return;
  const focused = target.contains(document.activeElement) && document.activeElement.dataset.key;
  target.replaceChildren(...fresh.childNodes);
  [...target.querySelectorAll("button")]
    .find((button) => button.dataset.key === focused)
    ?.focus({ preventScroll: true });
}
