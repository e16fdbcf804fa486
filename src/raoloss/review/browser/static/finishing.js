// The list of changes, the corrected data, and retraining.

import { browse } from "./browsing.js";
import { $, counted, el, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { heartbeat, on, review, sync } from "./review.js";
import { about, post } from "./server.js";

let downloadedAt = null; // the version of the answers

/** Neither may leave out an answer that is still on its way. */
async function withAllAnswers(path) {
  await sync();
  if (outbox.pending().length) throw new Error("Some answers are not saved yet.");
  return post(path);
}

$("download").onclick = async () => {
  if ($("download").ariaDisabled) return;
  $("download").ariaDisabled = true;
  downloadedAt = null;
  say("downloaded", "Writing the copy, and reading it back…");
  try {
    const { name, changed, notes, version } = await withAllAnswers("corrected");
    el("a", { href: "corrected", download: name }).click();
    say("downloaded", [`${name} has ${counted(changed, "changed label")}. Nothing else differs.`, ...notes].join(" "));
    downloadedAt = version;
  } catch (error) {
    say("downloaded", error.message);
  }
  $("download").ariaDisabled = null;
};

$("see-changes").onclick = () => browse({ show: "changed" });
$("retrain").onclick = () => withAllAnswers("retrain").then(heartbeat, (error) => say("retrained", error.message));

on("status", () => {
  const { version, progress, team, retraining } = review.status;
  const disputes = team.disputed ? ` ${counted(team.disputed, "disputed row")} will stay unchanged until settled.` : "";
  say("changes", `The answers change ${counted(progress.changed, "label")} so far.${disputes}`);
  if (downloadedAt !== null && version > downloadedAt) say("downloaded", "There are new answers since the last download.");
  if (!retraining) return;
  const { state, stage, done, error } = retraining;
  const outcomes = { running: "Working…", done: `Done. The new results are in ${about.folder}.`, failed: `It failed. ${error}` };
  if (outcomes[state]) say("retrained", outcomes[state]);
  $("retrain").ariaDisabled = state === "running" || null;
  $("training").hidden = state !== "running" && state !== "failed";
  $("bar").hidden = state !== "running";
  $("bar").value = done ?? 0;
  say("stage", state === "failed" ? "Retraining failed. See Finish." : `Retraining: ${stage}`);
});

for (const part of document.querySelectorAll(about.folder ? ".in-memory" : ".of-folder")) part.hidden = true;
say("log", about.log);
if (!about.trains) {
  say("retrain-title", "Update the folder");
  say("retrain-about", "This run has no model of its own, so nothing is trained. The answers go into a new sheet and summary.");
  say("retrain", "Update");
}
