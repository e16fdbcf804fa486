// This reviewer's latest answers, and what Undo would do or has done.

import { visit } from "./answering.js";
import { $, counted, el, fill } from "./dom.js";
import { on, review, undoable } from "./review.js";
import { briefRow, call, labels, rowName } from "./rows.js";

function tell(...words) {
  fill("last-answer", words);
  fill("bulk-last", [...$("last-answer").cloneNode(true).childNodes]);
}

let undoing = null; // the answer that was last taken back, until there is a new one

function showLast() {
  const [last] = undoable();
  $("undo").disabled = $("bulk-undo").disabled = !last;
  if (!undoing) tell(last && ["Last answer: ", call(last)]);
}

on("answered", () => {
  undoing = null;
  showLast();
});

on("undone", (last) => {
  undoing = last;
  tell("Taking back: ", call(last));
  showLast();
});

on("delivered", ({ kind, request, count, first }) => {
  if (kind !== "undo" || request !== undoing?.request) return;
  if (!count) return tell("Nothing was taken back: the row has been answered again since, or this was already undone.");
  const remains = count === 1 && first.votes.length && [". It still has an answer: ", labels(first)];
  tell("Taken back: ", call({ ...undoing, count }), remains);
});

on("recent", () => {
  const focused = document.activeElement.id;
  const button = ({ count, first }) =>
    el(
      "button",
      { id: `recent-${first.row}`, title: `Open ${rowName(first)}`, onclick: () => visit([first.row]) },
      briefRow(first),
      labels(first),
      count > 1 && el("small", {}, `and ${counted(count - 1, "more row")}`),
    );
  const calls = review.recent.filter(({ first }, index) => review.recent.findIndex((one) => one.first.row === first.row) === index);
  $("recent").hidden = !calls.length;
  fill("recent-rows", calls.map((one) => el("li", {}, button(one))));
  if (focused.startsWith("recent-")) $(focused)?.focus();
  showLast();
});
