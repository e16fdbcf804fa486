// One row at a time, on the keyboard.

import { choice } from "./choice.js";
import { askNote, zoom } from "./dialogs.js";
import { $, counted, el, fill, fillOrHide, own, say } from "./dom.js";
import { areFew, keyOf } from "./keys.js";
import { number } from "./number.js";
import { pickClass } from "./picker.js";
import { answer, note, on, review, skip, sync, undo, undoable } from "./review.js";
import { briefRow, labels, opinions, pictures, rowName, spelled, currentLabel, wholeRow } from "./rows.js";
import { about, get } from "./server.js";
import { tags } from "./tags.js";

const WIDGET = { choice, number, tags }[about.widget];

let card = null; // only the reviewer replaces it, never a new ranking: a key must not land on an unseen row
let widget = { keys: {} };
let detour = null; // while rows of a list are open instead of the queue's: the `rows` to come, and the view `from` which
let turn = 0; // of the latest wish for another card; a reply to an earlier one is dropped
const trail = []; // the rows that Back leads through, the latest last
let stepsBack = 0;

function show(next) {
  turn += 1;
  card = next ?? null;
  review.onScreen = detour ? null : card;
  widget = { keys: {} };
  $("card").hidden = !card;
  $("no-card").hidden = Boolean(card);
  $("leave").hidden = !detour;
  fillOrHide("context");
  if (!card) return fill("no-card", detour ? "Loading…" : whyNoCard());
  const shown = card;
  $("card").dataset.row = card.row;
  fill("card-title", rowName(card), card.disputed && " · to be settled", card.answer !== undefined && !card.disputed && [" · ", labels(card)]);
  fill("cells", wholeRow(card));
  fillOrHide("opinions", opinions(card));
  $("zoom").hidden = !card.pictures;
  $("keep").disabled = currentLabel(card) === undefined;
  fill("kept", currentLabel(card) === undefined ? (card.disputed ? "Choose, to settle it" : "It has no label yet") : ["Keep ", own(spelled(currentLabel(card)))]);
  widget = WIDGET(card, (label) => card === shown && give(label));
  showContext(shown);
  $("cells").scrollTop = 0;
  if (!$("answer-view").hidden && !document.querySelector("dialog[open]")) focusCard();
}

/** Unless the page is in a notebook whose reader is typing elsewhere. */
export function focusCard() {
  if (window === top || document.hasFocus()) $(card ? "cells" : "answer-view").focus({ preventScroll: true });
}

function whyNoCard() {
  if (!review.hand || review.failures.sync || !review.isDrained) return "Waiting for more rows…";
  if (review.elsewhere) return `The last ${counted(review.elsewhere, "row")} to ask about ${review.elsewhere === 1 ? "is" : "are"} open in other tabs.`;
  return ["No row is left to ask about. ", el("a", { href: "#browse" }, "Browse"), " the answers, or ", el("a", { href: "#finish" }, "finish"), "."];
}

/** It comes apart from the card, so that the next row never waits for it. */
async function showContext(shown) {
  const { against = [], rival, similar = [] } = await get(`context/${shown.row}`).catch(() => ({}));
  if (card !== shown) return;
  const reasons = against.map((text, index) => [index && " · ", own(text)]);
  const row = (one) => el("li", {}, briefRow(one), labels(one));
  fillOrHide(
    "context",
    reasons.length && [el("h2", {}, "What speaks against the label", WIDGET === choice && [", and for ", own(rival)]), el("p", { id: "reasons" }, reasons)],
    similar.length && [el("h2", {}, "Similar rows"), el("ul", { id: "similar", className: "rows" }, similar.map(row))],
  );
}

/** Opens a row as it is now, with everybody's answers. Until it is there, no key answers anything. */
async function reopen(row) {
  show(null);
  const wished = turn;
  await sync();
  const found = await get(`card/${row}`).catch(() => null);
  if (turn !== wished) return;
  if (found) show(found);
  else leave();
}

/** Goes through `rows` instead of the queue, and then back to the view `from`. */
export function visit(rows, from = "answer") {
  detour = { rows: rows.slice(1), from };
  reopen(rows[0]);
  location.hash = "answer";
}

function leave() {
  const from = detour?.from;
  detour = null;
  stepsBack = 0;
  show(review.hand?.[0]);
  if (from) location.hash = from;
}

function advance() {
  if (card && !stepsBack) trail.push(card.row);
  stepsBack = Math.max(0, stepsBack - 1);
  if (detour?.rows.length) reopen(detour.rows.shift());
  else leave();
}

function give(label) {
  if (!card || label === undefined) return;
  answer([{ ...card, label }], card);
  advance();
  // The focus stays on the card, so a screen reader would not notice that it has changed.
  say("spoken", `${$("last-answer").textContent}. ${card ? `${rowName(card)}. ${$("cells").innerText} ${$("kept").textContent}?` : ""}`);
}

function back() {
  if (!trail.length) trail.push(...undoable().map((call) => call.first.row).reverse());
  if (stepsBack >= trail.length) return;
  const later = detour ? [card?.row, ...detour.rows].filter((row) => row !== undefined) : [];
  stepsBack += 1;
  visit([trail.at(-stepsBack), ...later], detour?.from);
}

function skipCard() {
  if (!card) return;
  if (!detour) skip(card);
  advance();
}

/** A dialog opens even without a row, or the letters that are typed next would act as keys. */
function search() {
  const { pick } = widget;
  if (about.widget !== "number") pickClass((name) => pick?.(name));
}

function addNote() {
  const noted = card;
  askNote((text) => {
    if (!noted) return;
    note(noted, text);
    noted.notes = [...noted.notes.filter(([by]) => by !== about.reviewer), [about.reviewer, text]];
    if (card === noted) fillOrHide("opinions", opinions(card));
  }, noted?.notes.find(([by]) => by === about.reviewer)?.[1]);
}

const ACTIONS = {
  keep: ["enter", () => card && (widget.enter ? widget.enter() : give(currentLabel(card)))],
  search: ["/", search],
  unsure: ["x", () => give(null)],
  undo: ["u", undo],
  back: ["arrowleft", back],
  skip: ["arrowright", skipCard],
  note: ["n", addNote],
  zoom: ["z", () => card?.pictures && zoom(card)],
  leave: ["escape", () => detour && leave()],
};
const COMMANDS = new Map(Object.values(ACTIONS));
for (const [id, [, action]] of Object.entries(ACTIONS)) $(id).onclick = action;
$("cells").onclick = ({ target }) => target.matches("img") && zoom(card);
$("search").hidden = about.widget === "number";
say("search-name", `${areFew ? "Add a" : "Other"} ${about.widget === "tags" ? "tag" : "class"}`);

document.addEventListener("keydown", (event) => {
  if ($("answer-view").hidden || event.target.closest("dialog, input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = keyOf(event);
  const action = Object.hasOwn(widget.keys, key) ? widget.keys[key] : COMMANDS.get(key);
  if (!action || (key === "enter" && event.target.closest("a, button"))) return;
  event.preventDefault();
  if (!event.repeat) action(); // a key that is held down would answer rows unread
});

on("hand", () => {
  if (!card && !detour) show(review.hand[0]);
  review.hand.forEach((next) => pictures(next, "card"));
});

on("answered", ({ rows, card: answered }) => {
  if (answered || !rows.some(({ row }) => row === card?.row)) return;
  detour = null; // the row on the card was answered in Browse
  leave();
});

on("undone", (call) => {
  if ($("answer-view").hidden || call.count > 1) return;
  if (trail.at(-1) === call.first.row) trail.pop();
  stepsBack = 0;
  if (!call.card) return visit([call.first.row]);
  if (detour && card) detour.rows.unshift(card.row);
  show(call.card);
});

on("dialog-closed", () => $("answer-view").hidden || focusCard());
