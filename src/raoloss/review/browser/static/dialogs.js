// The small dialogs: a note, and a picture at its full size.

import { $, fill } from "./dom.js";
import { emit } from "./review.js";
import { pictures } from "./rows.js";

/** The focus does not go back to the button that opened it, where the next Enter would open it again. */
export function close(dialog) {
  dialog.close();
  emit("dialog-closed");
}

for (const dialog of document.querySelectorAll("dialog")) {
  const cancel = (event) => {
    event.preventDefault();
    close(dialog);
  };
  dialog.querySelector(".cancel").onclick = cancel;
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && cancel(event));
}

export function askNote(then, text = "") {
  $("note-text").value = text;
  $("note-form").onsubmit = (event) => {
    event.preventDefault();
    close($("note-dialog"));
    if ($("note-text").value.trim()) then($("note-text").value.trim());
  };
  $("note-dialog").showModal();
}

export function zoom(row) {
  fill("zoomed", pictures(row, "full"));
  $("zoom-dialog").showModal();
  $("zoomed").scrollTo(0, 0);
}

$("zoom-dialog").onkeydown = (event) => event.code === "KeyZ" && !event.repeat && close($("zoom-dialog"));
