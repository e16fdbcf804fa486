// Download the corrected data, and retrain.

import { $, counted, el, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { flush, heartbeat, on, review } from "./review.js";
import { about, post } from "./server.js";

/** Neither may leave out an answer that is still on its way. */
async function withAllAnswers(path) {
  await flush();
  if (outbox.pending().length) throw new Error("Some answers are not saved yet.");
  return post(path);
}

$("download").onclick = async () => {
  if ($("download").ariaDisabled) return;
  $("download").ariaDisabled = true;
  say("downloaded", "Writing the copy, and reading it back…");
  try {
    const { name, changed, notes } = await withAllAnswers("corrected");
    el("a", { href: "corrected", download: name }).click();
    say("downloaded", [`${name} has ${counted(changed, "changed label")}. Nothing else differs.`, ...notes].join(" "));
  } catch (error) {
    say("downloaded", error.message);
  }
  $("download").ariaDisabled = null;
};

$("retrain").onclick = () => withAllAnswers("retrain").then(heartbeat, (error) => say("retrained", error.message));

on("status", () => {
  const { state, stage, done, error } = review.retraining;
  const outcomes = { running: "Working…", done: `Done. The new results are in ${about.folder}.`, failed: `It failed. ${error}` };
  if (outcomes[state]) say("retrained", outcomes[state]);
  $("retrain").ariaDisabled = state === "running" || null;
  $("training").hidden = state !== "running" && state !== "failed";
  $("bar").hidden = state !== "running";
  $("bar").value = done ?? 0;
  say("stage", state === "failed" ? "Retraining failed. See Finish." : `Retraining: ${stage}`);
});

if (!about.trains) {
  say("retrain-title", "Update the report");
  say("retrain-about", "This run has no model of its own, so nothing is trained. Your answers go into a new sheet and report.");
  say("retrain", "Update");
}
