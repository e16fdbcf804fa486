"""Tokens in their sentences. BIO tags are judged as entities, and I-X is suggested only after B-X or I-X.

`starts` marks each sentence's first token.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.result import LabelAudit


def ranked_by_entity(audit: LabelAudit, probabilities: np.ndarray, starts: np.ndarray) -> LabelAudit:
    """The audit with its error probabilities dealt out anew, by how far the model disputes a token and its entity.

    Rules and annotators err alike at every mention of a name, so a noise matrix tells how many tags are wrong better
    than it tells which.
    """
    evidence = audit.evidence
    assert isinstance(evidence, ClassEvidence)
    scores = evidence.scores
    disputes = np.nan_to_num(1 - probabilities[np.arange(len(scores)), scores.labels].astype(float))
    spans = np.cumsum(~_continues(audit.given_label, starts)) - 1
    disputes += (np.bincount(spans, disputes) / np.bincount(spans))[spans]
    # Tokens that are disputed alike share the chance in the middle of their ranks.
    error = np.sort(audit.error_probability)[pd.Series(disputes).rank().to_numpy(int) - 1]
    others = np.where(scores.is_given, 0, evidence.posterior + 1e-12 * evidence.prior)
    posterior = np.where(scores.is_given, 1 - error, others * error / others.sum(axis=0))
    return replace(evidence, posterior=posterior).findings().audit


def entities(tokens: pd.DataFrame) -> pd.DataFrame:
    """A line for each stretch of `ShapedAudit.to_frame()` that is an entity as given, or as suggested."""
    starts = tokens["row"].diff().ne(0).to_numpy()
    given, suggested = tokens["given_label"].to_numpy(), tokens["suggested_label"].to_numpy()
    spans = np.cumsum(~(_continues(given, starts) | _continues(suggested, starts)))
    is_named = (given != "O") | (suggested != "O")
    found = tokens[is_named].groupby(spans[is_named])
    table = found.agg(
        row=("row", "first"),
        start=("position", "first"),
        end=("position", "last"),
        given_label=("given_label", tuple),
        suggested_label=("suggested_label", tuple),
        error_probability=("error_probability", "max"),
        flagged=("flagged", "any"),
    )
    return table.assign(end=table["end"] + 1).reset_index(drop=True)


def _continues(tags: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each tag is an I-X that follows a B-X or an I-X."""
    codes, names = pd.factorize(tags)
    is_inside = np.array([str(name).startswith("I-") for name in names])
    kinds = pd.factorize(np.array([str(name)[1:] for name in names]))[0][codes]
    return is_inside[codes] & (kinds == np.roll(kinds, 1)) & ~starts


def valid_suggestions(audit: LabelAudit, starts: np.ndarray) -> np.ndarray:
    """The audit's suggestions, with each invalid sentence replaced by its likeliest valid one.

    Labels in any other scheme than BIO keep their suggestions.
    """
    names = [str(name) for name in audit.classes]
    is_bio = all(name == "O" or name[:2] in ("B-", "I-") for name in names)
    if not is_bio or not isinstance(audit.evidence, ClassEvidence):
        return audit.suggested_label
    # The last row is for the start of a sentence.
    allowed = np.array([[new[0] != "I" or old[1:] == new[1:] for new in names] for old in [*names, "O"]])
    given, suggested = map(pd.Index(audit.classes).get_indexer, (audit.given_label, audit.suggested_label))

    def invalid(tags: np.ndarray) -> np.ndarray:
        return ~allowed[np.where(starts, -1, np.roll(tags, 1)), tags]

    if invalid(given).sum() >= np.array([name[0] == "B" for name in names])[given].sum():
        return audit.suggested_label  # most spans begin with I-, as they do in the older IOB1
    posterior, broken = audit.evidence.scores.by_class(audit.evidence.posterior).T + 1e-9, invalid(suggested)
    posterior[audit.flagged, given[audit.flagged]] = 1e-30  # a flagged tag must change, with its entity if need be
    for start, end in pairwise([*np.flatnonzero(starts), len(starts)]):
        if broken[start:end].any():
            suggested[start:end] = _viterbi(np.log(posterior[start:end]), np.where(allowed, 0, -np.inf))
    return audit.classes[suggested]


def _viterbi(log_posterior: np.ndarray, log_allowed: np.ndarray) -> list[int]:
    best, origins = log_allowed[-1] + log_posterior[0], []
    for token in log_posterior[1:]:
        ways = best[:, None] + log_allowed[:-1]
        origins.append(ways.argmax(axis=0))
        best = ways.max(axis=0) + token
    path = [best.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return path[::-1]
