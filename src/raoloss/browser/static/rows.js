// How a row and its labels look, in a card and in a list.

import { el, number } from "./dom.js";

export const rowName = (row) => `Row ${number(row.number)}`;

// An image itself, so that it takes an image's place in every layout.
const UNREADABLE = `data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg" width="240" height="240" font-family="sans-serif" font-size="26" text-anchor="middle"><rect width="240" height="240" fill="whitesmoke"/><text x="120" y="112">Cannot read</text><text x="120" y="146">the image</text></svg>`;

function picture(src, row) {
  const image = el("img", { src, alt: `The image of ${rowName(row)}` });
  image.onerror = () => Object.assign(image, { onerror: null, src: UNREADABLE, alt: "Cannot read the image" });
  return image;
}

export function wholeRow(row) {
  const texts = row.texts.flatMap(([name, text]) => [
    row.texts.length > 1 && el("small", { dir: "auto" }, name),
    el("p", { dir: "auto" }, text),
  ]);
  const fields = row.fields.map(([name, cell]) =>
    el("div", {}, el("dt", {}, el("bdi", {}, name)), el("dd", {}, el("bdi", {}, cell || "–"))),
  );
  const votes = row.votes.map(([label, count, names]) =>
    el("li", {}, el("bdi", { className: "tag" }, label), el("b", {}, ` ×${number(count)} `), el("bdi", {}, names)),
  );
  return [
    ...row.pictures.map((src) => picture(src, row)),
    ...texts,
    fields.length && el("dl", {}, fields),
    votes.length && el("div", { id: "votes" }, el("small", {}, "Votes"), el("ul", {}, votes)),
  ].filter(Boolean);
}

export function briefRow(row) {
  if (row.pictures.length && !row.texts.length) return picture(row.pictures[0], row);
  const fields = row.fields.flatMap(([name, cell]) => [el("span", {}, el("bdi", {}, name), " ", el("b", { dir: "auto" }, cell)), " "]);
  return el(
    "span",
    { className: "brief" },
    row.pictures.map((src) => picture(src, row)),
    row.texts.map(([, text]) => el("span", { dir: "auto", className: "text" }, text)),
    el("span", { className: "fields" }, fields),
  );
}

/** The given label, and what the reviewer or else the model would change it to. */
export function labels({ given, answer, suggested }) {
  const tag = (className, text) => el("bdi", { className }, text || "no label");
  const to = answer === undefined ? suggested : answer;
  const parts = to && to !== given ? [tag("given", given), " → ", tag("suggested", to)] : [tag("tag", given)];
  const note = answer === null ? "cannot tell" : answer === given ? "kept" : answer && "corrected";
  return el("span", { className: "change" }, parts, note && el("small", { className: note === "corrected" ? "unseen" : "" }, ` ${note}`));
}
