// The widget for a number. Typing one fills the field, and Enter saves it.

import { $, el, fill, keyButton, own } from "./dom.js";
import { currentLabel } from "./rows.js";
import { readLabel } from "./server.js";

const KEYS = [..."sdf"];

export function number(card, give) {
  const field = el("input", { id: "value", inputMode: "decimal", autocomplete: "off", placeholder: "Type the right value" });
  const problem = el("p", { className: "problem", role: "alert" });
  const offered = card.likeliest.filter((value) => value !== currentLabel(card)).slice(0, KEYS.length);
  const shown = [$("keep").disabled, ...$("kept").childNodes];

  async function save() {
    field.readOnly = true;
    await readLabel(field.value).then(give, (error) => (problem.textContent = error.message));
    field.readOnly = false;
  }

  const enter = () => (field.value.trim() ? save() : give(currentLabel(card)));
  field.oninput = () => {
    const typed = field.value.trim();
    $("keep").disabled = !typed && shown[0];
    fill("kept", typed ? ["Save ", own(typed), card.given && el("i", {}, `instead of ${card.given}`)] : shown.slice(1));
    problem.textContent = "";
  };
  field.onkeydown = (event) => {
    if (event.key === "Enter" && !field.readOnly) enter();
    if (event.key !== "Escape") return;
    field.value = "";
    field.oninput();
    $("cells").focus({ preventScroll: true });
  };

  const { low, high, looks_like: looksLike } = card.details;
  fill(
    "widget",
    el("label", {}, el("span", { className: "unseen" }, "The right value"), field),
    problem,
    offered.map((value, index) => keyButton(KEYS[index], () => give(value), el("span", {}, own(value, "name"), el("i", {}, "suggested")))),
    low && el("p", { className: "hint" }, `The model expects ${low} to ${high}.`),
    looksLike && el("p", { className: "hint" }, "The given value looks like ", el("b", {}, looksLike), "."),
  );
  const begin = (key) => () => {
    field.focus();
    field.value += key;
    field.oninput();
  };
  const typing = [..."0123456789-+.,"].map((key) => [key, begin(key)]);
  return { keys: Object.fromEntries([...typing, ...offered.map((value, index) => [KEYS[index], () => give(value)])]), enter };
}
