// Which key stands for which class or tag.

import { classes } from "./review.js";
import { about } from "./server.js";
import { storage } from "./storage.js";

const FEW = 30; // with more, only the likeliest are offered
const DIGITS = [..."123456789"];
const LETTERS = [..."asdfghjklqwertyiopcvbm"]; // N, U, X and Z are commands
const STORED = `raoloss-keys:${about.run}:${JSON.stringify(about.classes)}`;

const isNumber = (name) => /^[-+]?\d+([.,]\d+)?$/.test(name);
const isLetter = (name) => /^[a-z]$/i.test(name);
// Pressing 3 must never save "4", nor pressing A "K".
const spare = (names) => [...(names.some(isNumber) ? [] : DIGITS), ...(names.filter(isLetter).length > 1 ? [] : LETTERS)];

export const areFew = about.classes.length <= FEW;
const lasting = new Map(JSON.parse(storage[STORED] ?? "[]")); // so that a class which was added keeps its key too

function assign(names) {
  const isFree = (key) => ![...lasting.values()].includes(key);
  const fresh = names.filter((name) => !lasting.has(name));
  for (const name of fresh) {
    const key = name.toLowerCase();
    if (["0", ...DIGITS, ...LETTERS].includes(key) && isFree(key)) lasting.set(name, key);
  }
  for (const name of fresh) if (!lasting.has(name)) lasting.set(name, spare(names).find(isFree) ?? "");
  if (fresh.length) storage[STORED] = JSON.stringify([...lasting]);
}

/** The pairs of a name and its key to offer: all, in their lasting places, or else just the `likeliest`. */
export function keyed(likeliest) {
  const names = [...new Set([...classes(), ...likeliest])];
  if (!areFew) return likeliest.map((name, index) => [name, spare(names)[index] ?? ""]);
  assign(names);
  return [...lasting].filter(([name]) => names.includes(name));
}

/** On a layout without Latin letters, or with digits under Shift, a key goes by its place. */
export function keyOf({ key, code }) {
  if (key.length > 1 || /^[a-z\d/]$/i.test(key)) return key.toLowerCase();
  const isTyped = about.widget === "number" && /^[-+.,]$/.test(key);
  const isSymbol = code.startsWith("Key") && !/\p{L}/u.test(key);
  return isTyped || isSymbol ? key : (code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase() ?? key);
}
