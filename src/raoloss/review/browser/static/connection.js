// Says whether every answer is on the disk and, if not, what to do.

import { browse } from "./browsing.js";
import { $, counted, el, fillOrHide, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { on, review } from "./review.js";
import { labels, rowName } from "./rows.js";
import { about, Refused } from "./server.js";
import { isLasting } from "./storage.js";

const OLD_ADDRESS = 403;
const unsaved = () => outbox.pending().reduce((sum, { marks }) => sum + (marks.length || 1), 0);
const losses = [];

function explain(error) {
  if (error.status === OLD_ADDRESS) return "This address no longer works. Go on at the new one.";
  if (error instanceof Refused) return error.message;
  return `The connection is lost. If the server has stopped, run this again: ${about.restart}`;
}

function fate(count) {
  if (!count) return "Every answer is saved.";
  if (isLasting) return `This browser keeps ${counted(count, "unsaved answer")}, and will then deliver ${count === 1 ? "it" : "them"}.`;
  return `Keep this tab open: the browser's storage is blocked, so ${counted(count, "unsaved answer")} would be lost with it.`;
}

function showConnection() {
  const error = review.failures.heartbeat ?? review.failures.sync;
  const count = unsaved();
  say("saved", !count ? "All saved" : error ? `${count} not saved` : "Saving…");
  say("trouble", error ? `${explain(error)}\n${fate(count)}` : (review.status?.trouble ?? ""));
  $("trouble").hidden = !$("trouble").textContent;
}

function notify(...words) {
  fillOrHide("notice", words, " ", el("button", { className: "link", onclick: () => fillOrHide("notice") }, "Dismiss"));
}

on("connection", showConnection);

on("delivered", ({ lost = [], disputed = [] }) => {
  showConnection();
  if (lost.length) {
    losses.push(...lost);
    notify(`${counted(losses.length, "answer")} could not be saved. ${lost.at(-1)}`);
  }
  const settle = el("button", { className: "link", onclick: () => browse({ show: "disputed" }) }, "Settle it");
  fillOrHide("dispute", disputed.length && [rowName(disputed[0]), " has other answers too, and all are kept: ", labels(disputed[0]), " ", settle]);
});

addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
