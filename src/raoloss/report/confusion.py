"""Which classes the wrong labels are in, and which they belong to."""

from functools import partial

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.labels.codes import encode

_MOST_IN_HEAT_MAP = 16


def noise_by_label(audit: LabelAudit) -> pd.DataFrame:
    """For each label, the rows that carry it and are not verified, and the share wrong or, if unmeasured, flagged."""
    judged = audit.unverified
    total = partial(np.bincount, encode(audit.given_label[judged], audit.classes)[1], minlength=len(audit.classes))
    table = pd.DataFrame(
        {
            "name": audit.classes,
            "rows": total(),
            "wrong": total(audit.error_probability[judged]),
            "flagged": total(audit.flagged[judged]).astype(int),
        }
    ).query("rows > 0")
    return table.assign(share=table["wrong" if audit.measured else "flagged"] / table["rows"]).sort_values(
        "share", ascending=False, kind="stable"
    )


def heat_map(audit: LabelAudit) -> pd.DataFrame:
    """[true, given]: the transition matrix in percent or, until it is measured, counts of flags."""
    size = len(audit.classes)
    if audit.measured:
        numbers = 100 * audit.transition_matrix
        errors = audit.class_prior[:, None] * numbers * (1 - np.eye(size))
    else:
        true = encode(audit.suggested_label[audit.flagged], audit.classes)[1]
        given = encode(audit.given_label[audit.flagged], audit.classes)[1]
        numbers = errors = np.bincount(true * size + given, minlength=size**2).reshape(size, size)
    shown = np.arange(size)
    if size > _MOST_IN_HEAT_MAP:  # the two classes of the most confused pair, then those of the next pair
        pairs = np.argsort(-(errors + errors.T), axis=None, kind="stable")
        shown = pd.unique(np.column_stack(np.divmod(pairs, size)).ravel())[:_MOST_IN_HEAT_MAP]
    return pd.DataFrame(numbers[np.ix_(shown, shown)].round().astype(int), columns=audit.classes[shown])
