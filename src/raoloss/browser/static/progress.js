// The side of the page: how far the review has come, and its latest answers.

import { show } from "./answering.js";
import { $, el, number } from "./dom.js";
import { on, review } from "./review.js";
import { briefRow, labels, rowName } from "./rows.js";
import { get } from "./server.js";

function showProgress({ answered, found, left, verdict, advice }) {
  const figure = (name, ...value) => el("div", {}, el("dt", {}, name), el("dd", {}, ...value));
  $("counts").replaceChildren(
    figure("Answered", number(answered)),
    figure("Errors found", number(found)),
    figure("Errors left", ...(left ? [`≈ ${left.about}`, el("small", {}, left.range)] : ["?", el("small", {}, "not measured")])),
  );
  if (!left && verdict.length === 1) $("counts").lastChild.remove(); // every label is verified
  $("verdict").replaceChildren(el("p", {}, verdict.join(" ")), advice ? el("p", {}, el("b", {}, advice)) : "");
}

async function reopen(row) {
  const card = await get(`card/${row.row}`).catch(() => null); // the page already says that the connection is lost
  if (!card) return;
  show(card);
  location.hash = "answer";
}

function showRecent(rows) {
  const focused = document.activeElement.id;
  const button = (row) =>
    el("button", { id: `recent-${row.row}`, title: `Change the answer of ${rowName(row)}`, onclick: () => reopen(row) }, briefRow(row), labels(row));
  $("recent").hidden = !rows.length;
  $("recent-rows").replaceChildren(...rows.map((row) => el("li", {}, button(row))));
  if (focused.startsWith("recent-")) $(focused)?.focus();
}

on("state", () => {
  showProgress(review.state.progress);
  showRecent(review.state.recent);
});
