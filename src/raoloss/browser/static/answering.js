// One row at a time, on the keyboard.

import { $, counted, el, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { pickClass } from "./picker.js";
import { answer, on, review, undo, upcoming } from "./review.js";
import { briefRow, labels, rowName, wholeRow } from "./rows.js";

let card = null; // only the reviewer replaces it, never a new ranking: a key must not land on an unseen row
let labelOfKey = new Map();

export function show(next) {
  card = next ?? null;
  $("card").hidden = !card;
  $("no-card").hidden = Boolean(card);
  $("similar").hidden = !card?.similar.length;
  if (!card) {
    const isDone = !review.state.cards.length && !outbox.pending().length;
    const done = [
      "No row is left to ask about. Any copies of answered rows, and rows without a label, are under ",
      el("a", { href: "#browse" }, "Browse"),
      ". ",
      el("a", { href: "#finish" }, "Download the corrected data."),
    ];
    $("no-card").replaceChildren(...(isDone ? done : ["Waiting for more rows…"]));
    return;
  }
  $("card").dataset.row = card.row;
  $("card-title").replaceChildren(rowName(card), card.answer === undefined ? "" : el("span", {}, " · ", labels(card)));
  $("cells").replaceChildren(...wholeRow(card));
  $("keep").disabled = !card.given;
  say("given", card.given || "(no label)");
  showChoices();
  $("similar-rows").replaceChildren(...card.similar.map((row) => el("li", {}, briefRow(row), labels(row))));
  if ($("answer-view").hidden) return;
  $("card").focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Where the classes are digits, each is its own key. Pressing 1 for "7" would invite slips. */
function showChoices() {
  const { classes } = review.state;
  const areDigits = classes.every((name) => /^\d$/.test(name));
  const choices = card.others.map((name, place) => [areDigits ? name : String(place + 1), name]);
  labelOfKey = new Map(areDigits ? classes.map((name) => [name, name]) : choices);
  $("others").replaceChildren(
    ...choices.map(([key, name]) =>
      el("button", { ariaKeyShortcuts: key, onclick: () => give(name) }, el("kbd", {}, key), " ", el("bdi", {}, name)),
    ),
  );
}

function give(label) {
  if (card && label !== "") answer([{ ...card, answer: label }], card);
}

function showLast() {
  const rows = review.given.at(-1)?.rows ?? [];
  const summary = rows.length === 1 ? [rowName(rows[0]), " ", labels(rows[0])] : [counted(rows.length, "row")];
  $("last-answer").replaceChildren(...(rows.length ? summary : []));
  $("undo").disabled = $("bulk-undo").disabled = !rows.length;
}

on("state", () => {
  if (!card) show(upcoming()[0]);
  for (const row of upcoming().flatMap((next) => [next, ...next.similar])) row.pictures.forEach((src) => el("img", { src }));
});

on("answered", (rows) => {
  showLast();
  if (rows.some((row) => row.row === card?.row)) show(upcoming()[0]);
  // The focus stays on the card, so a screen reader would not notice that it has changed.
  const next = card && !$("answer-view").hidden ? `${rowName(card)}. ${$("cells").innerText} Given: ${card.given}. Or: ${$("others").innerText}` : "";
  say("spoken", `${$("last-answer").textContent}. ${next}`);
});

on("undone", ({ rows, before }) => {
  showLast();
  if (before) show(before);
  say("spoken", `Undone: ${rows.length === 1 ? rowName(rows[0]) : counted(rows.length, "row")}.`);
});

/** It opens even without a row, or the letters of the name would act as keys. */
function search() {
  const seen = card;
  if (review.state) pickClass((name) => card === seen && give(name));
}

const keep = () => give(card?.given);
const unsure = () => give(null);
const ACTIONS = { enter: keep, "/": search, x: unsure, u: undo };

$("keep").onclick = keep;
$("search").onclick = search;
$("unsure").onclick = unsure;
$("undo").onclick = undo;

/** The second half of a double click would answer the next row unread. */
function ignoreSecondClick(event) {
  if (event.detail < 2) return;
  event.stopPropagation();
  $("card").focus({ preventScroll: true });
}
$("choices").addEventListener("click", ignoreSecondClick, { capture: true });

/** On a layout without Latin letters, or with digits under Shift, a key goes by its place. */
function keyOf({ key, code }) {
  const name = key.toLowerCase();
  if (name in ACTIONS || /^[a-z\d]$/.test(name)) return name;
  return code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
}

document.addEventListener("keydown", (event) => {
  if ($("answer-view").hidden || $("picker").open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = keyOf(event);
  const action = labelOfKey.has(key) ? () => give(labelOfKey.get(key)) : ACTIONS[key];
  if (!action || (key === "enter" && event.target.closest("a, button"))) return;
  event.preventDefault();
  if (!event.repeat) action(); // a key that is held down would answer rows unread
});
