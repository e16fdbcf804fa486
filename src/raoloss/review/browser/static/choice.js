// The widget for one class a row.
//
// A widget is called with the card, and with `give`, which answers it. It fills #widget, and returns the actions of its
// `keys`. It may replace what Enter does with `enter`, and take a class from the search with `pick`.

import { el, fill, keyButton, own } from "./dom.js";
import { areFew, keyed } from "./keys.js";
import { described, currentLabel } from "./rows.js";

export function choice(card, give) {
  const others = card.likeliest.filter((name) => name !== currentLabel(card));
  const wanted = currentLabel(card) === card.given ? others : [card.given, ...others];
  const offered = keyed(areFew ? [] : [...new Set([...card.votes.map((vote) => vote.label), ...wanted])].filter(Boolean));
  const likeliest = areFew && offered.length > 2 && card.likeliest.find((name) => name !== card.given);
  const hint = (name) => (name === card.given ? "given" : name === likeliest && "likeliest other");
  const button = ([name, key]) =>
    keyButton(key, () => give(name), el("span", {}, own(name, "name"), hint(name) && el("i", {}, hint(name)), described(name)));
  fill("widget", el("div", { className: "options" }, offered.map(button)));
  return { keys: Object.fromEntries(offered.map(([name, key]) => [key, () => give(name)])), pick: give };
}
