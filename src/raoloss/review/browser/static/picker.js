// The dialog that searches the classes or tags, or adds one.

import { close } from "./dialogs.js";
import { $, el, fill, own, say } from "./dom.js";
import { classes, review } from "./review.js";
import { described } from "./rows.js";
import { about, readLabel } from "./server.js";

const NOUN = about.widget === "tags" ? "tag" : "class";
const SHORTEST_MISSPELT = 4; // letters
let options = [];
let active = -1;
let onChoice;

const words = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().split(/[\s_\-./:>]+/).filter(Boolean);

/** Whether `text` holds `word` with one letter missing, added, changed or swapped with the next. */
function holdsNearly(text, word) {
  if (word.length < SHORTEST_MISSPELT || /[^\p{L}]/u.test(word)) return false;
  const letters = [...word];
  const slips = letters.flatMap((letter, index) => {
    const [before, next, after] = [letters.slice(0, index).join(""), letters[index + 1] ?? "", letters.slice(index + 2).join("")];
    return [`${before}.?${next}${after}`, `${before}.${letter}${next}${after}`, `${before}${next}${letter}${after}`];
  });
  return new RegExp(slips.join("|"), "u").test(text);
}

/** Lower is better. A name that does not match has none. */
function rank(name, typed) {
  const [text, query] = [words(name).join(" "), words(typed)];
  const tests = [
    name === typed,
    text === query.join(" "),
    text.startsWith(query.join(" ")),
    query.every((word) => text.includes(word)),
    query.every((word) => text.includes(word) || holdsNearly(text, word)),
  ];
  return tests.includes(true) ? tests.indexOf(true) : undefined;
}

export function pickClass(then) {
  onChoice = then;
  $("query").value = "";
  search();
  $("picker").showModal();
}

function search() {
  const typed = $("query").value.trim();
  const ranked = classes().map((name) => ({ name, rank: rank(name, typed) }));
  const matches = ranked.filter((one) => one.rank !== undefined).sort((one, other) => one.rank - other.rank);
  const isNew = typed && !matches.some(({ name }) => name.toLowerCase() === typed.toLowerCase());
  options = isNew ? [...matches, { name: typed, isNew }] : matches;
  const item = (option, index) =>
    el("li", { id: `match-${index}`, role: "option", onclick: () => choose(option) }, option.isNew ? [`Add the ${NOUN} “`, own(typed), "”"] : [own(option.name), described(option.name)]);
  fill("matches", options.map(item));
  say("refusal", "");
  // Enter alone chooses nothing, and a new class takes an arrow key, so that a typing error does not make one.
  activate(words(typed).length || matches[0]?.name === typed ? Math.min(0, matches.length - 1) : -1);
}

function activate(index) {
  $(`match-${active}`)?.removeAttribute("aria-selected");
  active = index;
  const option = $(`match-${index}`);
  option?.setAttribute("aria-selected", "true");
  option?.scrollIntoView({ block: "nearest" });
  $("query").setAttribute("aria-activedescendant", option?.id ?? "");
}

async function choose({ name, isNew }) {
  const [asked, then] = [options, onChoice];
  if (isNew) {
    const label = await readLabel(NOUN === "tag" ? JSON.stringify([name]) : name).catch((error) => say("refusal", error.message));
    if (!label || options !== asked || !$("picker").open) return;
    if (NOUN === "class") name = label;
    review.added.push(name);
  }
  close($("picker"));
  then(name);
}

say("query-name", `Search, or name a new ${NOUN}`);
$("query").oninput = search;
$("query").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined || event.isComposing) return;
  event.preventDefault();
  if (step) activate(Math.max(0, Math.min(options.length - 1, active + step)));
  else if (options[active]) choose(options[active]);
};
