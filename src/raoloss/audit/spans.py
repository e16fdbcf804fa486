"""Keep the suggestions for BIO tags valid: I-X may follow only B-X or I-X."""

from itertools import pairwise

import numpy as np
import pandas as pd

from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.result import LabelAudit


def valid_suggestions(audit: LabelAudit, starts: np.ndarray) -> np.ndarray:
    """The audit's suggestions, with each invalid sentence replaced by its likeliest valid one.

    `starts` marks each sentence's first token. Labels in any other scheme than BIO keep their suggestions.
    """
    names = [str(name) for name in audit.classes]
    if not isinstance(audit.evidence, ClassEvidence) or not all(
        name == "O" or name[:2] in ("B-", "I-") for name in names
    ):
        return audit.suggested_label
    # The last row is for the start of a sentence.
    allowed = np.array([[new[0] != "I" or old[1:] == new[1:] for new in names] for old in [*names, "O"]])
    given, suggested = map(pd.Index(audit.classes).get_indexer, (audit.given_label, audit.suggested_label))

    def invalid(tags: np.ndarray) -> np.ndarray:
        return ~allowed[np.where(starts, -1, np.roll(tags, 1)), tags]

    if invalid(given).sum() >= np.array([name[0] == "B" for name in names])[given].sum():
        return audit.suggested_label  # most spans begin with I-, as they do in the older IOB1
    posterior = audit.evidence.scores.by_class(audit.evidence.posterior).T + 1e-6
    tokens, error = np.arange(len(given)), audit.error_probability.clip(1e-6, 1 - 1e-6)
    posterior[tokens, given] = 0
    posterior *= (error / posterior.sum(axis=1))[:, None]
    posterior[tokens, given] = 1 - error
    broken = invalid(suggested)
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
