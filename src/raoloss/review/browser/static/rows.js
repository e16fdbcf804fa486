// How a row and its labels look, in a card and in a list.

import { counted, directionOf, el, number, own } from "./dom.js";
import { about } from "./server.js";

const descriptions = new Map(about.descriptions);

// An image itself, so that it takes an image's place in every layout.
const UNREADABLE = `data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg" width="240" height="240" font-family="sans-serif" font-size="26" text-anchor="middle"><rect width="240" height="240" fill="whitesmoke"/><text x="120" y="112">Cannot read</text><text x="120" y="146">the image</text></svg>`;

// A computed number comes with all of its 16 digits.
const shortened = (cell) => (/^-?\d+\.\d{12,}$/.test(cell) ? `${Number(Number(cell).toPrecision(7))}…` : cell);

export const rowName = (row) => `Row ${number(row.number)}`;
export const described = (name) => descriptions.has(name) && el("small", {}, own(descriptions.get(name)));

/** What Keep keeps: the answer if there is one, and else the given label. A disputed or unlabelled row has neither. */
export const currentLabel = (row) => (row.disputed ? undefined : row.answer === undefined ? row.given || undefined : row.answer);

/** A label in words. Tags that were just chosen are still a JSON list. */
export function spelled(label) {
  if (about.widget === "tags" && label?.startsWith("[")) return JSON.parse(label).join(" | ") || "(none)";
  return label === null ? "cannot tell" : label || "no label";
}

export const pictureAddress = (row, index, size) => `picture/${size}/${row.row}/${index}?${new URLSearchParams({ key: row.key })}`;

export function picture(row, index, size) {
  const image = el("img", { src: pictureAddress(row, index, size), alt: `The image of ${rowName(row)}` });
  image.onerror = () => Object.assign(image, { onerror: null, src: UNREADABLE, alt: "Cannot read the image" });
  return image;
}

export const pictures = (row, size) => Array.from({ length: row.pictures }, (_, index) => picture(row, index, size));

export function wholeRow(row) {
  const texts = row.texts.map(([name, text]) => [row.texts.length > 1 && el("small", {}, own(name)), el("p", { dir: directionOf(text) }, text)]);
  const fields = row.fields.map(([name, cell]) => el("div", {}, el("dt", {}, own(name)), el("dd", {}, own(shortened(cell) || "–"))));
  return [pictures(row, "card"), texts, fields.length && el("dl", {}, fields)];
}

export function briefRow(row) {
  if (row.pictures && !row.texts.length) return picture(row, 0, "list");
  const fields = row.fields.slice(0, 6).map(([name, cell]) => el("span", {}, own(name), " ", el("b", {}, own(shortened(cell)))));
  return el(
    "span",
    { className: "brief" },
    row.pictures && picture(row, 0, "list"),
    row.texts.slice(0, 2).map(([, text]) => el("span", { dir: directionOf(text), className: "text" }, text)),
    el("span", { className: "fields" }, fields),
  );
}

const tag = (label, className = "tag") => own(spelled(label), className);

/** The given label, and what a reviewer or else the model would change it to. */
export function labels({ given, answer, suggested, disputed, votes }) {
  const said = (vote, index) => [index ? ", " : " → ", tag(vote.label, "tag suggested"), el("small", {}, " ", own(vote.by))];
  if (disputed) return el("span", { className: "change" }, tag(given), votes.map(said));
  const to = answer === undefined ? suggested : answer;
  const parts = to && to !== given ? [tag(given, "tag given"), " → ", tag(to, "tag suggested")] : [tag(given)];
  const note = answer === null ? "cannot tell" : answer === given ? "kept" : answer && "corrected";
  const by = about.isTeam && votes.length ? [" by ", own(votes.map((vote) => vote.by).join(", "))] : [];
  return el("span", { className: "change" }, parts, note && el("small", {}, ` ${note}`, by));
}

/** One press of a key or a button. */
export const call = ({ count, first }) => (count === 1 ? [rowName(first), " ", labels(first)] : [counted(count, "row")]);

/** What people have said of a row: the data's annotators, the reviewers, and their notes. */
export function opinions({ annotators, votes, notes }) {
  const list = (title, items) => items.length && [el("h3", {}, title), el("ul", {}, items.map((item) => el("li", {}, item)))];
  return [
    list("Annotators", annotators.map(([label, names]) => [tag(label), el("b", {}, ` ${counted(names.length, "vote")}`), " from ", own(names.join(", "))])),
    list("Answers", votes.map(({ by, label }) => [tag(label), " by ", own(by)])),
    list("Notes", notes.map(([by, text]) => [el("b", {}, own(by)), ": ", own(text)])),
  ];
}
