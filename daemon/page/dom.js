// Builds elements, and brings those on the page in line with them. Text only ever becomes text nodes, so no name can
// turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown", "onpointermove", "onsubmit", "ondrawn"];

/**
 * An element. `tag` may have classes, as in `p.quiet`. Children that are false, null or undefined are left out.
 *
 * Attributes are optional. Besides HTML's there are:
 * - `key`, which tells an element from its siblings between drawings;
 * - `steady`, for a list that neither gains, loses nor moves a row while it is pointed at or has the focus;
 * - `ondrawn`, which is called with the element once it is on the page.
 */
export const h = (tag, ...rest) => build((name) => document.createElement(name), tag, rest);

/** The same in SVG. */
export const svg = (tag, ...rest) => build((name) => document.createElementNS(SVG, name), tag, rest);

/** Makes `children` the content of `target`. Nodes that stay keep their focus, selection and scrolling. */
export function show(target, ...children) {
  const drawn = [];
  patchChildren(target, h("div", ...children), drawn);
  for (const element of drawn) element.ondrawn(element);
}

function build(create, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  const { class: more, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  const className = [...classes, more].filter(Boolean).join(" ");
  for (const [attribute, value] of Object.entries({ ...attributes, class: className || null })) {
    if (HANDLERS.includes(attribute)) element[attribute] = value;
    else if (isGiven(value)) setAttribute(element, attribute, value === true ? "" : value);
  }
  for (const child of rest.flat(Number.POSITIVE_INFINITY)) {
    if (isGiven(child) && child !== "") element.append(child);
  }
  return element;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

function setAttribute(element, name, value) {
  // The content security policy refuses a style as an attribute.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const identity = (node) => `${node.nodeName} ${node.getAttribute?.("key") ?? node.id ?? ""}`;

function patchChildren(old, fresh, drawn) {
  const unused = Map.groupBy([...old.childNodes].reverse(), identity);
  const holdsStill = old.hasAttribute("steady") && old.matches(":hover, :focus-within");
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = unused.get(identity(node))?.pop();
    if (kept) patch(kept, node, drawn);
    else if (!holdsStill) collectDrawn(node, drawn);
    return kept ?? node;
  });
  if (holdsStill) return;
  for (const node of [...unused.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function patch(old, fresh, drawn) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const hasNewValue = old.getAttribute("value") !== fresh.getAttribute("value");
  // Whether details are open is the reader's choice.
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  for (const name of HANDLERS) {
    if (old[name] || fresh[name]) old[name] = fresh[name];
  }
  const { value } = fresh;
  patchChildren(old, fresh, drawn);
  // A field follows the address when that changes, and otherwise keeps what is being typed.
  const follows = old.matches("select") || (old.matches("input") && hasNewValue);
  if (follows && old.value !== value) old.value = value;
  if (old.ondrawn) drawn.push(old);
}

function collectDrawn(node, drawn) {
  for (const child of node.children ?? []) collectDrawn(child, drawn);
  if (node.ondrawn) drawn.push(node);
}
