// Starts the page, and shows the view that its address names.

import "./answering.js";
import { load } from "./browsing.js";
import "./connection.js";
import { $, counted, el } from "./dom.js";
import "./finishing.js";
import "./progress.js";
import { start } from "./review.js";
import { about } from "./server.js";

const VIEWS = ["answer", "browse", "finish"];

function showView() {
  const current = VIEWS.find((view) => location.hash === `#${view}`) ?? "answer";
  for (const view of VIEWS) {
    $(`${view}-view`).hidden = view !== current;
    document.querySelector(`nav [href="#${view}"]`).ariaCurrent = view === current ? "page" : null;
  }
  $(`${current}-view`).focus({ preventScroll: true });
  scrollTo(0, 0);
  if (current === "browse") load();
}

document.title = `Label review of ${about.data}`;
$("source").append(el("bdi", {}, about.data), " · column ", el("bdi", {}, about.label), ` · ${counted(about.rows, "row")}`);
addEventListener("hashchange", showView);
// A link that kept the focus would take the next Enter.
document.querySelector("nav").onclick = () => document.querySelector(".view:not([hidden])").focus({ preventScroll: true });
// Held down, Enter would press a button again and again, or choose in the dialog that it has just opened.
function ignoreHeldKey(event) {
  if (!event.repeat || !["Enter", "/"].includes(event.key)) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("keydown", ignoreHeldKey, { capture: true });
showView();
start();
