// Says whether every answer is on the disk and, if not, what to do.

import { $, counted, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { on, review } from "./review.js";
import { about, Refused } from "./server.js";

const OLD_ADDRESS = 403;
const unsaved = () => outbox.pending().reduce((sum, { marks }) => sum + marks.length, 0);

function explain(error) {
  if (error.status === OLD_ADDRESS) return "raoloss review was started again. Go on at the new address that it printed.";
  if (error instanceof Refused) return error.message;
  return `The connection is lost. If the server has stopped, run “raoloss review ${about.folder} --port ${location.port}”.`;
}

function warn(id, text) {
  say(id, text);
  $(id).hidden = !text;
}

on("status", () => {
  const { heartbeat, flush, refresh } = review.failures;
  const error = heartbeat ?? flush ?? refresh;
  const count = unsaved();
  const kept = count ? `This browser keeps ${counted(count, "unsaved answer")}, and will then deliver ${count === 1 ? "it" : "them"}.` : "Every answer is saved.";
  say("saved", !count ? "All saved" : error ? `${count} not saved` : "Saving…");
  warn("trouble", error ? `${explain(error)} ${kept}` : "");
  warn("notice", review.unusable ? `Answers not saved, as their record has changed or left the data: ${review.unusable}.` : "");
});

addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
