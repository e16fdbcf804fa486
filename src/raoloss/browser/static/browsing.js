// The filtered list, where several rows are answered at once.

import { $, counted, el, number, say } from "./dom.js";
import { pickClass } from "./picker.js";
import { answer, flush, on, review, undo } from "./review.js";
import { briefRow, labels, rowName } from "./rows.js";
import { get } from "./server.js";

const filter = $("filter");
let items = []; // they stay in place while the ranking changes, so that a selection means what was seen
let total = 0;
let latestLoad = 0;

const selected = () => items.filter(({ box }) => box.checked).map(({ row }) => row);

export async function load(start = 0) {
  const thisLoad = ++latestLoad;
  const query = new URLSearchParams([...new FormData(filter), ["start", start]]);
  $("listed").ariaBusy = true;
  await flush();
  const page = await get(`list?${query}`).catch((error) => say("count", `The list did not load. ${error.message}`));
  if (!page || thisLoad !== latestLoad) return;
  const kept = start ? items : [];
  const fresh = page.rows.filter(({ row }) => !kept.some((item) => item.row.row === row));
  const chosen = new Set(selected().map(({ row }) => row)); // perhaps while the list was loading
  items = [...kept, ...fresh.map((row) => listItem(row, page.measured, chosen.has(row.row)))];
  total = page.total;
  $("more").onclick = () => load(start + page.rows.length);
  $("more").hidden = start + page.rows.length >= total;
  say("suggested-title", filter.elements.show.value === "answered" ? "Answer" : "Suggested label");
  render();
  $("listed").ariaBusy = false;
}

function listItem(row, measured, checked) {
  const box = el("input", { type: "checkbox", checked, onchange: showSelection });
  const suspicion = row.suspicion ? ` · ${row.suspicion} ${measured ? "likely wrong" : "suspicion"}` : "";
  const judged = el("span", { className: "judged" }, labels(row), el("small", {}, rowName(row), suspicion));
  return { row, box, element: el("li", {}, el("label", {}, box, briefRow(row), judged)) };
}

function render() {
  $("listed").replaceChildren(...items.map(({ element }) => element));
  showSelection();
}

function showSelection() {
  const rows = selected();
  const listed = items.length < total ? `${number(items.length)} of ${counted(total, "row")}` : counted(total, "row");
  say("count", rows.length ? `${number(rows.length)} selected` : total ? `Select ${listed}` : `No ${filter.elements.show.value} row matches`);
  $("select-all").checked = rows.length > 0 && rows.length === items.length;
  $("select-all").indeterminate = rows.length > 0 && rows.length < items.length;
  $("bulk-search").disabled = $("bulk-unsure").disabled = !rows.length;
  $("bulk-keep").disabled = !rows.length || rows.some((row) => !row.given);
  $("bulk-accept").disabled = !rows.length || rows.some((row) => !row.suggested);
}

function answerSelected(labelOf, rows = selected()) {
  answer(rows.map((row) => ({ ...row, answer: labelOf(row) })));
  const rest = items.filter(({ box }) => !box.checked);
  total -= items.length - rest.length;
  items = rest;
  render();
  $("select-all").focus({ preventScroll: true });
  load();
}

on("state", () => {
  const names = ["", ...review.state.classes];
  for (const select of [filter.elements.given, filter.elements.suggested]) {
    if (JSON.stringify([...select.options].map((option) => option.value)) === JSON.stringify(names)) continue;
    select.replaceChildren(...names.map((name) => new Option(name || "Any", name, false, name === select.value)));
  }
});
on("undone", () => $("browse-view").hidden || load());

filter.oninput = () => load();
filter.onsubmit = (event) => event.preventDefault();
$("select-all").onchange = ({ target }) => {
  items.forEach(({ box }) => (box.checked = target.checked));
  showSelection();
};
$("bulk-keep").onclick = () => answerSelected((row) => row.given);
$("bulk-accept").onclick = () => answerSelected((row) => row.suggested);
$("bulk-search").onclick = () => {
  const rows = selected(); // a new list may arrive while the dialog is open
  pickClass((name) => answerSelected(() => name, rows));
};
$("bulk-unsure").onclick = () => answerSelected(() => null);
$("bulk-undo").onclick = undo;
showSelection();
