// The address is the page's one state: `#/VIEW?PARAMETERS`. Every view is drawn from it.

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

/** @returns {{view: string, parameters: Record<string, string>}} */
export function here() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * The parameters that have a value, with their `?`.
 * @param {Parameters} parameters
 */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/** @param {Parameters} parameters */
export const address = (view, parameters = {}) => `#/${view}${query(parameters)}`;

/** The present address with some parameters changed. */
export function changed(changes) {
  const { view, parameters } = here();
  return address(view, { ...parameters, ...changes });
}

/** Goes to an address, as a link does. */
export function go(target) {
  location.hash = target;
}

/** Changes parameters and leaves no step for Back, as suits each letter of a search. */
export function adjust(changes) {
  location.replace(changed(changes));
}
