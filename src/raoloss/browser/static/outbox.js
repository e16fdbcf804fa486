// What the server has yet to confirm. It is in the browser's storage, so it outlives the tab and the server.
// Any tab may send any of it: the server logs a repeated action once.

import { about } from "./server.js";

const PREFIX = `raoloss:${about.run}:`;
const storage = usableStorage();
let clock = 0;

function usableStorage() {
  try {
    return window.localStorage ?? {};
  } catch {
    return {}; // site data is blocked, so this lasts only as long as the tab
  }
}

/** The oldest first. */
export function pending() {
  const names = Object.keys(storage).filter((name) => name.startsWith(PREFIX));
  return names.sort().flatMap((name) => JSON.parse(storage[name] ?? "[]"));
}

/** Each action has its own entry, so that two tabs never write the same one. */
export function add(action) {
  clock = Math.max(clock + 1, Date.now());
  const name = `${PREFIX}${clock}:${crypto.randomUUID()}`;
  storage[name] = JSON.stringify({ ...action, name });
}

export function remove(action) {
  delete storage[action.name];
}
