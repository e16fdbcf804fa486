// The dialog that searches the classes, or adds one.

import { $, el } from "./dom.js";
import { review } from "./review.js";

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let options = [];
let active = 0;
let onChoice;

export function pickClass(then) {
  onChoice = then;
  $("query").value = "";
  search();
  $("picker").showModal();
}

function search() {
  const typed = $("query").value.trim();
  const query = plain(typed);
  const words = query.split(/[\s_]+/);
  const rank = (name) => (name === typed ? 0 : plain(name) === query ? 1 : plain(name).startsWith(query) ? 2 : 3);
  const matches = review.state.classes.filter((name) => words.every((word) => plain(name).includes(word)));
  options = matches.sort((one, other) => rank(one) - rank(other)).map((name) => ({ name, text: name }));
  if (typed && !matches.some((name) => name.toLowerCase() === typed.toLowerCase())) {
    options.push({ name: typed, text: `Add the class “${typed}”` });
  }
  $("matches").replaceChildren(
    ...options.map(({ name, text }, place) =>
      el("li", { id: `match-${place}`, role: "option", dir: "auto", onclick: () => choose(name) }, text),
    ),
  );
  activate(matches.length ? 0 : -1); // a new class takes an arrow key, so that a typing error does not make one
}

function activate(place) {
  $(`match-${active}`)?.removeAttribute("aria-selected");
  active = place;
  const option = $(`match-${place}`);
  option?.setAttribute("aria-selected", "true");
  option?.scrollIntoView({ block: "nearest" });
  $("query").setAttribute("aria-activedescendant", option?.id ?? "");
}

function choose(name) {
  $("picker").close();
  onChoice(name);
}

$("query").oninput = search;
$("query").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation(); // or this Enter would also keep the next row
  if (step) activate(Math.max(0, Math.min(options.length - 1, active + step)));
  else if (options[active]) choose(options[active].name);
};
$("cancel").onclick = () => $("picker").close();
