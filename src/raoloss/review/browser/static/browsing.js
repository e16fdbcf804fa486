// The filtered list, where several rows are answered at once, or opened one after another.

import { visit } from "./answering.js";
import { $, counted, el, fill, number, say } from "./dom.js";
import { pickClass } from "./picker.js";
import { answer, classes, on, review, sync, undo } from "./review.js";
import { briefRow, labels, rowName, currentLabel } from "./rows.js";
import { about, get } from "./server.js";
import { storage } from "./storage.js";

const PAGE = 48; // rows
const STORED = `raoloss-filter:${about.run}`;
const filter = $("filter");
let items = []; // they stay in place while the ranking changes, so that a selection means what was seen
let total = 0;
let latestLoad = 0;

const selected = () => items.filter(({ box }) => box.checked).map(({ row }) => row);

/** By default as many rows as are listed, so that the reader keeps their place. */
export async function load(count = Math.max(PAGE, items.length)) {
  const thisLoad = ++latestLoad;
  const query = new URLSearchParams(new FormData(filter));
  storage[STORED] = query.toString();
  $("listed").ariaBusy = true;
  await sync();
  const page = await get(`list?${query}&count=${count}`).catch((error) => say("count", `The list did not load. ${error.message}`));
  if (!page || thisLoad !== latestLoad) return;
  // A selected row stays as it was seen. Otherwise an answer could replace one that arrived with this list.
  const chosen = new Map(items.filter(({ box }) => box.checked).map((item) => [item.row.key + item.row.row, item]));
  items = page.rows.map((row) => chosen.get(row.key + row.row) ?? listItem(row, page.measured));
  total = page.total;
  $("more").hidden = items.length >= total;
  render();
  $("listed").ariaBusy = false;
}

/** Shows the list with these fields of the filter, and the others empty. */
export function browse(wanted) {
  filter.reset();
  for (const [name, value] of Object.entries(wanted)) filter.elements[name].value = value;
  items = [];
  render();
  if (location.hash === "#browse") load();
  location.hash = "browse";
}

function listItem(row, measured) {
  const box = el("input", { type: "checkbox", onchange: showSelection });
  const suspicion = row.suspicion ? `${row.suspicion} ${measured ? "likely wrong" : "suspicion"} ` : "";
  const open = () => visit(items.slice(items.findIndex((item) => item.box === box)).map((item) => item.row.row), "browse");
  const button = el("button", { className: "link", onclick: open }, `Open ${rowName(row).toLowerCase()}`);
  const judged = el("span", { className: "judged" }, labels(row), el("small", {}, suspicion, button));
  return { row, box, element: el("li", {}, el("label", {}, box, briefRow(row), judged)) };
}

function render() {
  fill("listed", items.map(({ element }) => element));
  showSelection();
}

function showSelection() {
  const rows = selected();
  const listed = items.length < total ? `${number(items.length)} of ${counted(total, "row")}` : counted(total, "row");
  say("count", rows.length ? `${number(rows.length)} selected` : total ? `Select ${listed}` : "No row matches");
  $("select-all").checked = rows.length > 0 && rows.length === items.length;
  $("select-all").indeterminate = rows.length > 0 && rows.length < items.length;
  $("bulk-search").disabled = $("bulk-unsure").disabled = !rows.length;
  $("bulk-keep").disabled = !rows.length || rows.some((row) => currentLabel(row) === undefined);
  $("bulk-accept").disabled = !rows.length || rows.some((row) => !row.suggested);
}

function answerSelected(labelOf, rows = selected()) {
  answer(rows.map((row) => ({ ...row, label: labelOf(row) })));
  const count = Math.max(PAGE, items.length);
  const rest = items.filter(({ box }) => !box.checked);
  total -= items.length - rest.length;
  items = rest;
  render();
  $("select-all").focus({ preventScroll: true });
  load(count);
}

function offer(select, names) {
  const all = ["", ...names];
  select.parentElement.hidden = !names.length;
  if (JSON.stringify([...select.options].map((option) => option.value)) === JSON.stringify(all)) return;
  select.replaceChildren(...all.map((name) => new Option(name || "Any", name, false, name === select.value)));
}

function showOptions() {
  offer(filter.elements.given, classes());
  offer(filter.elements.suggested, classes());
  const open = filter.elements.slice.value; // it stays on offer while it is open, even if the answers no longer single it out
  offer(filter.elements.slice, [...new Set([...(review.status?.slices ?? []).map(({ rule }) => rule), open])].filter(Boolean));
}

on("status", showOptions);
on("undone", () => $("browse-view").hidden || load());

showOptions();
for (const [name, value] of new URLSearchParams(storage[STORED])) {
  const field = filter.elements[name];
  if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
}
filter.oninput = () => load(PAGE);
filter.onsubmit = (event) => event.preventDefault();
$("more").onclick = () => load(items.length + PAGE);
$("select-all").onchange = ({ target }) => {
  items.forEach(({ box }) => (box.checked = target.checked));
  showSelection();
};
$("bulk-keep").onclick = () => answerSelected(currentLabel);
$("bulk-accept").onclick = () => answerSelected((row) => row.suggested);
$("bulk-search").hidden = about.widget !== "choice";
$("bulk-search").onclick = () => {
  const rows = selected(); // a new list may arrive while the dialog is open
  pickClass((name) => answerSelected(() => name, rows));
};
$("bulk-unsure").onclick = () => answerSelected(() => null);
$("bulk-undo").onclick = undo;
showSelection();
