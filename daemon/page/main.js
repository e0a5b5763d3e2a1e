// Draws the view that the address names.

import { address, here } from "./address.js";
import { cases } from "./cases.js";
import { ask, isLoading, keepDrawn } from "./data.js";
import { h, show } from "./dom.js";
import { finding } from "./finding.js";
import { findings } from "./findings.js";
import { header, outage, restoreTheme, signIn } from "./frame.js";
import { matrix } from "./matrix.js";
import { overview } from "./overview.js";
import { card, link, loaded } from "./parts.js";
import { ranking } from "./ranking.js";
import { sources } from "./sources.js";
import { suspect, suspects } from "./suspects.js";

/** A daemon that takes longer to give its status is taken not to answer. */
const TIMEOUT_MS = 8000;

/** By name: its tab, and the function that draws it from its parameters and the daemon's status. */
const VIEWS = new Map([
  ["", ["Overview", overview]],
  ["overview", ["Overview", overview]],
  ["suspects", ["Suspects", suspects]],
  ["suspect", ["Suspects", suspect]],
  ["matrix", ["Matrix", matrix]],
  ["findings", ["Findings", findings]],
  ["finding", ["Findings", finding]],
  ["cases", ["Cases", cases]],
  ["ranking", ["Ranking", ranking]],
  ["sources", ["Sources", sources]],
]);

const unknown = () => card("unknown", "There is no such view", link(address(""), "Go to the overview"));

function draw() {
  const { view, parameters } = here();
  const [tab, drawView] = VIEWS.get(view) ?? ["Not found", unknown];
  const status = ask("status", {}, { timeout: TIMEOUT_MS });
  const content =
    status.error?.status === 401 ? signIn() : loaded({ data: status.data }, (data) => drawView(parameters, data));
  const main = h("main", { key: view, "aria-busy": String(isLoading()) }, outage(status), content);
  document.title = `${tab} · weir`;
  show(document.body, header(tab, status), main);
}

restoreTheme();
const redraw = keepDrawn(draw);
addEventListener("hashchange", redraw);
// A link to another view or page starts at its top. Back and Forward leave the scrolling to the browser.
addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#']");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (target && isPlain) setTimeout(() => scrollTo(0, 0));
});
