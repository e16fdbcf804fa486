// The page's copy of the review, kept in step with the server's. The views read it, and listen to its events.

import * as outbox from "./outbox.js";
import { about, get, newName, post } from "./server.js";

const HEARTBEAT = 1000; // ms
const PATIENCE = 10_000;
const MALFORMED = 400;
const SKIPPED_FOR = 30; // answers
const TAB = newName();

export const review = {
  status: null, // as the server last gave it
  hand: null, // the cards that are lent to this tab
  onScreen: null, // unless it was opened from a list
  isDrained: false, // whether the server had no row for it
  elsewhere: 0, // rows that are lent to other tabs
  recent: [], // this reviewer's latest answers, from any tab
  added: [], // classes from this tab, of which the status may not know yet
  failures: {}, // the error of each kind of request, for as long as it fails
};

const events = new EventTarget();
const given = []; // this tab's answers, which it can undo with no server
const undone = new Set();
const skipped = new Map(); // from a row to the number of answers at which it may come again
const passed = new Set(); // the keys of rows that were answered or skipped while the server was being asked for more

export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
export const classes = () => [...new Set([...(review.status?.classes ?? about.classes), ...review.added])];

/** Runs `work` one call at a time, and once more if it was asked for meanwhile. A failure is kept, not thrown. */
function serial(name, work) {
  let running, asked;
  async function loop() {
    while (asked) {
      asked = false;
      review.failures[name] = await work().catch((error) => error);
      emit("connection");
    }
    running = null;
  }
  return () => {
    asked = true;
    return (running ??= loop());
  };
}

async function deliver() {
  for (let action; (action = outbox.pending()[0]); ) {
    const reply = await post(action.kind, action).catch((error) => {
      if (error.status !== MALFORMED) throw error;
      return { lost: ["The server did not understand it."] }; // sending it again would hold up all the others
    });
    outbox.remove(action);
    emit("delivered", { ...reply, ...action });
  }
}

async function borrow() {
  if (outbox.pending().length) return; // it came just now, and the next round takes it first
  passed.clear();
  for (const [row, until] of skipped) if (until <= given.length) skipped.delete(row);
  const held = [review.onScreen, ...(review.hand ?? [])].filter(Boolean).map(({ row, key }) => ({ row, key }));
  const { cards, elsewhere } = await post("next", { tab: TAB, held, skipped: [...skipped.keys()] });
  Object.assign(review, { hand: cards.filter((card) => !passed.has(card.key)), isDrained: !cards.length, elsewhere });
  emit("hand");
}

const recall = serial("recall", async () => {
  review.recent = (await get("recent")).calls;
  emit("recent");
});

/** Saves what is waiting, and then asks for more rows. */
export const sync = serial("sync", async () => {
  await deliver();
  await borrow();
  recall();
});

export const heartbeat = serial("heartbeat", async () => {
  const status = await get("status", PATIENCE);
  const isReopened = status.opening !== review.status?.opening; // after a restart or a new fit
  review.status = status;
  emit("status");
  // A tab that nobody uses asks for no rows, so its loans lapse.
  if (isReopened || !review.hand?.length || review.failures.sync || review.failures.recall || outbox.pending().length) sync();
});

function send(kind, request, rows) {
  outbox.add({ kind, request, marks: rows.map(({ row, key, seen, label }) => ({ row, key, seen, label })) });
  sync();
  emit("connection");
}

function pass(rows) {
  rows.forEach(({ key }) => passed.add(key));
  review.hand = review.hand?.filter((card) => !passed.has(card.key));
  if (passed.has(review.onScreen?.key)) review.onScreen = null;
}

/** Each of `rows` has its new `label`, which is null for "cannot tell". `card` is what an undo shows again. */
export function answer(rows, card) {
  const call = { request: newName(), count: rows.length, first: { ...rows[0], answer: rows[0].label, votes: [] }, card };
  pass(rows);
  given.push(call);
  send("answer", call.request, rows);
  emit("answered", { ...call, rows });
}

export function note(row, text) {
  send("note", newName(), [{ ...row, label: text }]);
}

export function skip(card) {
  pass([card]);
  skipped.set(card.row, given.length + SKIPPED_FOR);
  sync();
}

/** The answers that Undo would take back, the latest first: this tab's, and then those from before it was loaded. */
export function undoable() {
  const own = new Set(given.map((call) => call.request));
  const calls = [...given.toReversed(), ...review.recent.filter((call) => !own.has(call.request))];
  return calls.filter((call) => !undone.has(call.request));
}

export function undo() {
  const [call] = undoable();
  if (!call) return;
  undone.add(call.request);
  send("undo", call.request, []);
  emit("undone", call);
}

export function start() {
  heartbeat();
  setInterval(heartbeat, HEARTBEAT);
  addEventListener("pagehide", () => post("leave", { tab: TAB }, { keepalive: true }).catch(() => {}));
}
