"""How good each annotator is, by the posterior of the true classes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from raoloss.audit.scores import Scores
from raoloss.labels.codes import MISSING, as_objects
from raoloss.labels.votes import Votes

_PRIOR_VOTES = 5  # fixed, since estimated accuracies are more alike than true ones, and would ask for too many
_LEANING = 3.0  # the factor by which the odds that a vote is right may be off, in all rows alike
_MOST_CONFUSIONS = 3
_FEWEST_CONFUSED = 2  # rows


class Confusion(NamedTuple):
    """A mistake that an annotator makes again and again."""

    true: Any
    given: Any
    rows: int
    """The rows whose consensus is `true`, and which the annotator labelled `given`."""
    share: float
    """Of all the annotator's rows with that consensus."""


def score_annotators(
    votes: Votes,
    classes: np.ndarray,
    scores: Scores,
    posterior: np.ndarray,
    answers: np.ndarray,
    measured: bool,
    predictable: bool,
) -> pd.DataFrame:
    """`LabelAudit.annotators`.

    Args:
        votes: What the annotators said.
        classes: The name of each class number.
        scores: The model's out-of-fold scores.
        posterior: The posterior of the true classes, over the shortlists of `scores`.
        answers: For each row, the class that a reviewer gave it, or MISSING.
        measured: Whether random checks have held `posterior` to account.
        predictable: Whether the model knows enough to confirm a vote.
    """
    checked = answers[votes.rows] != MISSING
    right = (posterior[:, votes.rows] * (scores.classes[:, votes.rows] == votes.labels)).sum(axis=0, dtype=float)
    right = np.where(checked, answers[votes.rows] == votes.labels, right.clip(0, 1))

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(votes.annotators, votes.weights * values, votes.n_annotators)

    counts = total(1.0)
    accuracy = _shrunk(total(right), counts)
    # Doubt about a row's true class takes that share from the information in its votes (Louis 1982).
    known = counts - total(right * (1 - right)) / (accuracy * (1 - accuracy))
    known = known.clip(0.25 * counts)
    # The posterior may lean one way on all doubtful rows at once, which more votes do not average out.
    bounds = [_with_odds(right, 1 / _LEANING), _with_odds(right, _LEANING)]
    if not measured:  # where only the model disputes a vote, nothing shows whether the row is hard or the vote wrong
        confirmed = predictable & (scores.predicted[votes.rows] == votes.labels)
        alone = ~checked & ~votes.has_several[votes.rows]
        bounds[0] *= ~alone | confirmed
        bounds[1] += alone * np.mean(~confirmed)  # the usual share of disputes may all be the model's mistakes
    least, most = ((total(bound) / counts.clip(1e-9)).clip(max=1) for bound in bounds)
    low = stats.beta.ppf(0.025, least * known + 0.5, (1 - least) * known + 1)
    high = stats.beta.ppf(0.975, most * known + 1, (1 - most) * known + 0.5)
    consensus = np.where(answers == MISSING, scores.likeliest(posterior), answers)
    columns = {
        "answers": counts.round().astype(int),
        "accuracy": accuracy,
        "accuracy_low": np.minimum(low, accuracy),
        "accuracy_high": np.maximum(high, accuracy),
        "checked": total(checked).round().astype(int),
        "confusions": _confusions(votes, consensus, as_objects(classes)),
    }
    table = pd.DataFrame(columns, pd.Index(votes.names, name="annotator"))
    return table[counts > 0].sort_values("accuracy_low", ascending=False, kind="stable")


def _with_odds(shares: np.ndarray, factor: float) -> np.ndarray:
    return factor * shares / (factor * shares + 1 - shares)


def _shrunk(right: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Posterior means, under a beta prior that is centred on the usual annotator."""
    usual = np.average(right / counts.clip(1e-9), weights=counts / (counts + 20))
    usual = (usual * counts.sum() + 1) / (counts.sum() + 2)  # never quite 0 or 1
    return (right + _PRIOR_VOTES * usual) / (counts + _PRIOR_VOTES)


def _confusions(votes: Votes, consensus: np.ndarray, classes: list[Any]) -> list[list[Confusion]]:
    """Each annotator's commonest mistakes."""
    lines = pd.DataFrame({"annotator": votes.annotators, "true": consensus[votes.rows], "given": votes.labels})
    cells = lines.groupby(["annotator", "true", "given"]).size().rename("rows").reset_index()
    cells["share"] = cells["rows"] / cells.groupby(["annotator", "true"])["rows"].transform("sum")
    cells = cells[(cells["true"] != cells["given"]) & (cells["rows"] >= _FEWEST_CONFUSED)]
    commonest = cells.sort_values(["rows", "share"], ascending=False).groupby("annotator").head(_MOST_CONFUSIONS)
    found: list[list[Confusion]] = [[] for _ in range(votes.n_annotators)]
    for annotator, true, given, rows, share in commonest.itertuples(index=False):
        found[annotator].append(Confusion(classes[true], classes[given], rows, share))
    return found
