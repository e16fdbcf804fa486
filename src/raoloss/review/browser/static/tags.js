// The widget for several tags a row. A key turns a tag on or off, and Enter saves the set.

import { $, el, fill, keyButton, own } from "./dom.js";
import { areFew, keyed } from "./keys.js";
import { described, spelled, currentLabel } from "./rows.js";

export function tags(card, give) {
  const chosen = new Set(card.names);
  const listed = new Set([...card.names, ...card.doubted]);
  const keys = {};
  const label = () => JSON.stringify([...chosen].sort());
  const isChanged = () => chosen.size !== card.names.length || card.names.some((name) => !chosen.has(name));
  const isKept = () => !isChanged() && currentLabel(card) !== undefined;

  function toggle(name) {
    if (!chosen.delete(name)) chosen.add(name);
    listed.add(name);
    show();
    $("cells").focus({ preventScroll: true }); // so that Enter saves
  }

  function button([name, key]) {
    keys[key] = () => toggle(name);
    const isAsGiven = card.answer === undefined && chosen.has(name) === card.names.includes(name);
    const doubt = isAsGiven && card.doubted.includes(name) && el("i", { className: "doubt" }, chosen.has(name) ? "wrong?" : "missing?");
    const toggler = keyButton(key, () => toggle(name), el("span", {}, own(name, "name"), doubt, described(name)));
    return Object.assign(toggler, { ariaPressed: String(chosen.has(name)) });
  }

  function show() {
    fill("widget", el("div", { className: "options" }, keyed(areFew ? [...chosen] : [...listed]).map(button)));
    $("keep").disabled = false;
    fill("kept", isKept() ? "Keep " : "Save ", own(spelled(isKept() ? currentLabel(card) : label())));
  }

  show();
  return { keys, pick: toggle, enter: () => give(isKept() ? currentLabel(card) : label()) };
}
