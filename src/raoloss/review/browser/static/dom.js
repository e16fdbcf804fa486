// Elements are built from nodes and strings, never from markup, so that users' text stays text.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export const fill = (id, ...children) => $(id).replaceChildren(...present(children));

/** Like `fill`, for an element that is hidden while it has nothing to show. */
export function fillOrHide(id, ...children) {
  fill(id, children);
  $(id).hidden = !$(id).hasChildNodes();
}

/** Leaves an unchanged text alone, or a screen reader would announce it again. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/** By most of its words. A browser goes by the first letter, which may be that of a brand's name. */
export function directionOf(text) {
  const words = text.slice(0, 2000).match(/[\p{L}\p{M}]+/gu) ?? [];
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= words.length && words.length ? "rtl" : "ltr";
}

/** A user's text, set off from the direction of the words around it. */
export const own = (text, className = "") => el("bdi", { className, dir: directionOf(text) }, text);

export const keyButton = (key, onclick, ...children) =>
  el("button", { ariaKeyShortcuts: key, onclick }, key && el("kbd", {}, key.toUpperCase()), children);

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
