// Starts the page, and shows the view that its address names.

import { focusCard } from "./answering.js";
import { load } from "./browsing.js";
import "./connection.js";
import { $, counted, fill, own, say } from "./dom.js";
import "./finishing.js";
import "./progress.js";
import "./recent.js";
import { on, review, start } from "./review.js";
import { about } from "./server.js";
import { storage } from "./storage.js";

const VIEWS = ["answer", "browse", "progress", "finish"];
const scrolled = {}; // how far each view was scrolled
let current = null;

function showView() {
  scrolled[current] = scrollY;
  current = VIEWS.find((view) => location.hash === `#${view}`) ?? "answer";
  document.body.dataset.view = current;
  for (const view of VIEWS) {
    if (view !== "progress") $(`${view}-view`).hidden = view !== current; // on a wide page, Progress is always beside
    document.querySelector(`nav [href="#${view}"]`).ariaCurrent = view === current ? "page" : null;
  }
  focusView();
  scrollTo(0, current === "browse" ? (scrolled.browse ?? 0) : 0);
  if (current === "browse") load();
}

const focusView = () => (current === "answer" ? focusCard() : $(`${current}-view`).focus({ preventScroll: true }));

function setTheme(theme) {
  document.documentElement.style.colorScheme = storage["raoloss-theme"] = theme;
}

$("theme").onclick = () => {
  const isDark = storage["raoloss-theme"] ? storage["raoloss-theme"] === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
};

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

// Held down, Enter would press a button again and again, or choose in the dialog that it has just opened.
addEventListener("keydown", (event) => event.repeat && ["Enter", "/"].includes(event.key) && ignore(event), { capture: true });
// The second half of a double click would land on the next row, or on whatever was beneath a dialog.
const isSecondClick = ({ detail, target }) => detail > 1 && target.closest("button, a, img, [role=option], #listed label");
for (const name of ["mousedown", "click"]) addEventListener(name, (event) => isSecondClick(event) && ignore(event), { capture: true });
// A button or link that kept the focus after a click would take the next Enter.
addEventListener("click", ({ detail, target }) => {
  if ((detail || target.closest("nav a")) && target.closest("button, nav a") && current === "answer" && !document.querySelector("dialog[open]")) focusView();
});

document.title = `Label review of ${about.data}`;
fill("source", about.isTeam && [own(about.reviewer), " · "], own(about.data), about.label && [" · ", own(about.label)]);
on("status", () => say("size", ` · ${counted(review.status.rows, "row")}`));
setTheme(storage["raoloss-theme"] ?? "");
history.scrollRestoration = "manual";
addEventListener("hashchange", showView);
showView();
start();
