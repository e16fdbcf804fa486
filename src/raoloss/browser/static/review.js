// The page's copy of the review, kept in step with the server's. The views read it, and listen to `events`.

import * as outbox from "./outbox.js";
import { get, post } from "./server.js";

const HEARTBEAT = 1000; // ms
const PATIENCE = 10_000;
const MALFORMED = 400;

export const events = new EventTarget();
export const review = {
  state: null, // as the server last gave it
  retraining: { state: "idle" },
  failures: {}, // the error of each kind of request, for as long as it fails
  unusable: 0, // answers whose record has left the data
  given: [], // this tab's answers, for undo
};

let unranked = new Set(); // rows, by their copies, that were answered too late for `state` to know

export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** Runs `work` one call at a time, and once more if it was asked for meanwhile. A failure is kept, not thrown. */
function serial(name, work) {
  let running, asked;
  async function loop() {
    while (asked) {
      asked = false;
      review.failures[name] = await work().catch((error) => error);
      emit("status");
    }
    running = null;
  }
  return () => {
    asked = true;
    return (running ??= loop());
  };
}

const refresh = serial("refresh", async () => {
  const unsent = new Set(outbox.pending().flatMap(({ marks }) => marks.map((mark) => mark.row)));
  const note = (event) => event.detail.forEach((row) => unsent.add(row.row));
  events.addEventListener("answered", note);
  review.state = await get("state").finally(() => events.removeEventListener("answered", note));
  unranked = unsent;
  emit("state");
});

export const flush = serial("flush", async () => {
  for (let action; (action = outbox.pending()[0]); ) {
    const { gone } = await post(action.kind, action).catch((error) => {
      if (error.status !== MALFORMED) throw error;
      return { gone: action.marks.length }; // sending it again would hold up all the others
    });
    review.unusable += gone;
    outbox.remove(action);
    emit("status");
    refresh();
  }
});

export const heartbeat = serial("heartbeat", async () => {
  const { version, retraining } = await get("status", PATIENCE);
  review.retraining = retraining;
  if (version !== review.state?.version || unranked.size || review.failures.refresh) refresh();
  flush();
});

export const upcoming = () => review.state?.cards.filter((card) => !unranked.has(card.row)) ?? [];

function send(kind, request, rows) {
  outbox.add({ kind, request, marks: rows.map(({ row, key, answer }) => ({ row, key, label: answer })) });
  flush();
  emit("status");
}

/** Each of `rows` has its `answer`: a class, or null for "cannot tell". */
export function answer(rows, before) {
  const request = crypto.randomUUID();
  send("answer", request, rows);
  review.given.push({ request, rows, before });
  rows.forEach((row) => unranked.add(row.row));
  emit("answered", rows);
}

export function undo() {
  const last = review.given.pop();
  if (!last) return;
  send("undo", last.request, last.rows);
  emit("undone", last);
}

export function start() {
  refresh();
  flush();
  setInterval(heartbeat, HEARTBEAT);
}
