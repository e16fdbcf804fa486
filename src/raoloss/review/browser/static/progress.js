// The side of the page: how far the review has come, how the reviewers agree, and where the errors are.

import { browse } from "./browsing.js";
import { counted, el, fill, fillOrHide, number, own, say } from "./dom.js";
import { on, review } from "./review.js";

const link = (text, wanted) => el("button", { className: "link", onclick: () => browse(wanted) }, text);

function showProgress({ answered, found, original, left, sentences, advice }) {
  const figure = (name, value, detail) => el("div", {}, el("dt", {}, name), el("dd", {}, value, detail && el("small", {}, detail)));
  fill(
    "counts",
    figure("Original labels that were wrong", original?.about ?? "Not measured yet", original?.range),
    figure("Answered", number(answered)),
    figure("Errors found", number(found)),
    left && figure("Errors left", `≈ ${left.about}`, left.range),
  );
  fill("verdict", sentences.map((text) => el("p", {}, text)), advice && el("p", {}, el("b", {}, advice)));
  say("tally", `${number(answered)} answered`);
}

/** Of an evaluation: the model's accuracy, or which of two is better. */
function showModels(sentences) {
  fillOrHide("models", sentences.length && [el("h2", {}, "The model"), sentences.map((text) => el("p", {}, text))]);
}

function showTeam({ reviewers, sentences, disputed }) {
  const line = (cells, tag = "td") => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  const lines = reviewers.map(({ name, answers, right }) => line([own(name), number(answers), right]));
  fillOrHide(
    "team",
    (reviewers.length > 1 || disputed) && el("h2", {}, "Reviewers"),
    reviewers.length > 1 && el("table", {}, line(["Name", "Answers", "Right"], "th"), lines),
    reviewers.length > 1 && sentences.map((text) => el("p", {}, text)),
    disputed && el("p", {}, link(`Settle ${counted(disputed, "disputed row")}`, { show: "disputed" })),
  );
}

function showSlices(slices) {
  const item = ({ rule, summary }) => el("li", {}, link(own(rule), { show: "unanswered", slice: rule }), el("small", {}, summary));
  fillOrHide("slices", slices.length && [el("h2", {}, "Where the errors are"), el("ul", { className: "rows" }, slices.map(item))]);
}

const shown = {};

on("status", () => {
  for (const [part, show] of Object.entries({ models: showModels, progress: showProgress, team: showTeam, slices: showSlices })) {
    const text = JSON.stringify(review.status[part]);
    if (!text || text === shown[part]) continue; // or a button would lose the focus
    show(review.status[part]);
    shown[part] = text;
  }
});
