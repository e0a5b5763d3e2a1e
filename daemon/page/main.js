// Wires the controls, and keeps the page current while it is in view.

import { ApiError, json, rememberToken } from "./api.js";
import { byId, paragraph, show, span } from "./dom.js";
import * as findings from "./findings.js";
import * as ranking from "./ranking.js";
import * as risk from "./risk.js";
import * as sources from "./sources.js";

const PAUSE_MS = 2000;

async function refresh() {
  const status = await json("status");
  lock(false);
  sources.draw(status);
  risk.configure(status.risk);
  ranking.refreshIfDue();
  await Promise.all([risk.refresh(), findings.refresh()]);
}

function complain(error) {
  if (error.status === 401) return lock(true);
  const isAnswer = error instanceof ApiError;
  show("summary", span("bad", isAnswer ? "● error" : "● no connection"));
  show("notice", paragraph("", isAnswer ? error.message : `weir does not answer (${error.message}). Trying again…`));
}

function lock(isLocked) {
  byId("sign-in").hidden = !isLocked;
  for (const section of document.querySelectorAll("section")) section.hidden = isLocked;
  if (isLocked) show("summary", "Token needed");
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : darkScreen.matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("weir-theme", style.colorScheme);
  risk.heatMap.draw();
}

const darkScreen = matchMedia("(prefers-color-scheme: dark)");
darkScreen.onchange = () => risk.heatMap.draw();
document.documentElement.style.colorScheme = localStorage.getItem("weir-theme") ?? "";
byId("theme").onclick = switchTheme;
byId("risk").oninput = () => Promise.all([risk.refresh(), risk.showPair()]);
byId("findings").oninput = findings.refresh;
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  rememberToken(byId("token").value);
  refresh();
};
addEventListener("unhandledrejection", (event) => complain(event.reason));

do {
  if (!document.hidden) await refresh().catch(complain);
} while (await new Promise((resolve) => setTimeout(resolve, PAUSE_MS, true)));
