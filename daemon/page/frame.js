// What surrounds every view: the navigation, the daemon's state, and the form for the token.

import { address } from "./address.js";
import { ApiError, canSendToken, hasToken, rememberToken } from "./api.js";
import { refresh } from "./data.js";
import { h } from "./dom.js";
import { plural, prose, ZONE } from "./format.js";
import { card, notice, time } from "./parts.js";
import { troubles } from "./sources.js";

const THEME = "weir-theme";
const TABS = ["Overview", "Suspects", "Matrix", "Findings", "Cases", "Ranking", "Sources"];

/**
 * @param {string} tab The one that is open.
 * @param {import("./data.js").Answer} status
 */
export function header(tab, status) {
  const tabs = TABS.map((name) =>
    h("a", { href: address(name.toLowerCase()), "aria-current": name === tab && "page" }, name),
  );
  const [tone, words] = state(status);
  const theme = { id: "theme", type: "button", onclick: switchTheme, "aria-label": "Switch between light and dark" };
  return h(
    "header",
    h("a.brand", { href: address("") }, "weir"),
    h("nav", { "aria-label": "Views" }, tabs),
    h("a", { id: "state", class: tone, href: address("sources") }, words),
    h("span.quiet", { id: "zone" }, `Times in ${ZONE}`),
    h("button", theme, "◐"),
  );
}

/** A warning if the daemon's last answer is not current. */
export function outage({ received, error }) {
  const why = error instanceof ApiError ? prose(error.message) : "it may be stopped, stuck or out of reach";
  const stale = received && [" What you see is from its last answer, at ", time(received), "."];
  const warning = error && error.status !== 401 && notice("bad", "weir does not answer: ", why, ".", stale);
  return h("div", { id: "outage", role: "alert" }, warning);
}

export function signIn() {
  const onsubmit = (event) => {
    event.preventDefault();
    rememberToken(event.target.elements.token.value);
    event.target.reset();
    refresh();
  };
  const why = canSendToken()
    ? "weir refused that token."
    : "That is no token: it has a character such as a curly quote. Paste it without quotes.";
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true, autofocus: true });
  return card(
    "sign-in",
    "This weir asks for its API token",
    h("form.controls", { onsubmit }, h("label", h("span", "Token"), input), h("button", "Open")),
    h("div", { role: "alert" }, hasToken() && notice("bad", why)),
  );
}

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, isDark ? "light" : "dark");
  restoreTheme();
}

function state({ data, error }) {
  if (error) return error.status === 401 ? ["warn", "token needed"] : ["bad", "no answer"];
  if (!data) return ["quiet", "connecting"];
  const { length } = troubles(data);
  if (length > 0) return ["bad", plural(length, "problem")];
  return data.ready ? ["good", "live"] : ["warn", "catching up"];
}
