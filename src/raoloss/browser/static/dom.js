// Elements are built from nodes and strings, never from markup, so that users' text stays text.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Leaves an unchanged text alone, or a screen reader would announce it again. */
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
