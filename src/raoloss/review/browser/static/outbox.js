// What the server has yet to confirm. Any tab of this reviewer may send any of it: a repeated action is logged once.

import { about, newName } from "./server.js";
import { storage } from "./storage.js";

const PREFIX = `raoloss:${about.run}:`;
let clock = 0;

/** The oldest first. */
export function pending() {
  const names = Object.keys(storage).filter((name) => name.startsWith(PREFIX));
  return names.sort().flatMap((name) => JSON.parse(storage[name] ?? "[]"));
}

/** Each action has its own entry, so that two tabs never write the same one. */
export function add(action) {
  clock = Math.max(clock + 1, Date.now());
  const name = `${PREFIX}${clock}:${newName()}`;
  storage[name] = JSON.stringify({ ...action, name });
}

export function remove(action) {
  delete storage[action.name];
}
