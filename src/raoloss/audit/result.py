"""The audit as users read it."""

import html
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.answers import Answers
from raoloss.audit.rate import CHECKS_TO_MEASURE
from raoloss.audit.target import Target
from raoloss.labels.codes import to_array

if TYPE_CHECKING:
    from raoloss.audit.findings import Evidence, Findings


@dataclass(frozen=True, eq=False)
class LabelAudit:
    """Which labels are in doubt. You get one from an estimator's `audit_`, `audit_labels` or `Review.audit`.

    The fields from `given_label` to `verified` have the shape (rows,), in the order of the input. Those after them
    describe the noise as a whole. Each field is explained where it is defined.
    """

    target: Target
    """The kind of label. A label is a class, a float, or a sorted tuple of tags."""
    given_label: np.ndarray
    """The label, or the annotators' majority. For a verified row, the reviewer's answer."""
    suggested_label: np.ndarray
    """The given label or, for a flagged row or an empty label, the likeliest other one. With annotators or soft
    labels, it is the consensus."""
    error_probability: np.ndarray
    """The chance that the given label is wrong: 0 for a verified row, NaN for an empty label."""
    flagged: np.ndarray
    """That chance is above ½. Until answers say otherwise, it takes outcomes of chance for wrong labels. With
    annotators or soft labels, the consensus must also differ from the majority."""
    hard: np.ndarray
    """The model predicts another label, yet not surely enough to flag the row."""
    verified: np.ndarray
    """A reviewer has answered the row."""
    noise_rate: float
    """The share of the unverified labels that are wrong. It is NaN until it is `measured`."""
    noise_rate_interval: tuple[float, float]
    """What cannot be ruled out with 95% confidence. It is 0 to 1 until rows drawn at random have been answered."""
    transition_matrix: Any = None
    """T[true, given], of shape (classes, classes), with rows that sum to 1. Only classes have it."""
    class_prior: Any = None
    """Each true class's share of the rows. Only classes have it."""
    index: pd.Index | None = None
    """The pandas index of the input, if it had one."""
    measured: bool = False
    """Whether enough rows drawn at random have been answered for there to be a `noise_rate`."""
    checks_to_measure: int = CHECKS_TO_MEASURE
    """How many more such answers it takes."""
    predictable: bool = True
    """Whether the features predict the label at all. If not, only a reviewer's answers lead to flags."""
    conflicts: list[np.ndarray] = field(default_factory=list)
    """Each set of copies of one row whose labels differ, as positions."""
    findings: "Findings | None" = None
    """All that the audit was made from, and what a `Review` goes on from."""
    posterior: np.ndarray | None = None
    """With annotators or soft labels, each row's posterior over the shortlist of `evidence.scores`."""

    @property
    def classes(self) -> np.ndarray:
        """The classes, in the order of `transition_matrix` and `class_prior`; or the tags."""
        return to_array(self.target.names)

    @property
    def row_error_probability(self) -> np.ndarray:
        """Of shape (rows,) even where a row has many labels, to rank the rows for review."""
        return self.error_probability

    @property
    def details(self) -> dict[str, np.ndarray]:
        """What else is known of each row, by name, such as the range of a number or the tags in doubt.

        For a row with no class, `suggestion_confidence` is the chance that its `suggested_label` is right. Until the
        rate is `measured`, it is the chance that a label like the given ones would agree.
        """
        return self.findings.details if self.findings else {}

    @property
    def figures(self) -> dict[str, Any]:
        """What else is known of the errors as a whole, by name, such as their typical size."""
        return self.findings.figures if self.findings else {}

    @property
    def remarks(self) -> list[str]:
        """The chief `figures`, in sentences."""
        return self.findings.remarks if self.findings else []

    @property
    def consensus_error(self) -> np.ndarray | None:
        """With annotators or soft labels, the chance that each row's consensus, its `suggested_label`, is wrong.

        It is NaN until it is `measured`, since votes do not show the mistakes that annotators share.
        """
        return self.details.get("consensus_error")

    @property
    def evidence(self) -> "Evidence | None":
        return self.findings.evidence if self.findings else None

    @property
    def answers(self) -> Answers:
        return self.findings.answers if self.findings else Answers()

    @property
    def changed(self) -> np.ndarray:
        """A mask of the rows whose label an answer has shown to be wrong."""
        return self.findings.changed if self.findings else np.zeros(len(self.verified), bool)

    @property
    def unverified(self) -> np.ndarray:
        """A mask of the rows that have a label which nobody has checked."""
        return ~np.isnan(self.error_probability) & ~self.verified

    @property
    def errors_found(self) -> int:
        """The answers that changed a label."""
        return int(self.changed.sum())

    @property
    def original_noise_rate(self) -> float:
        """The share of the labels that were wrong before any was corrected. It is NaN until it is `measured`."""
        return self._of_original_labels(self.noise_rate)

    @property
    def original_noise_rate_interval(self) -> tuple[float, float]:
        """Its 95% interval."""
        low, high = map(self._of_original_labels, self.noise_rate_interval)
        return low, high

    def _of_original_labels(self, rate: float) -> float:
        n_open, n_answered = (
            self.unverified.sum(),
            np.sum(self.verified & self.evidence.labelled) if self.evidence else 0,
        )
        return float((self.errors_found + rate * n_open) / (n_open + n_answered)) if n_open + n_answered else np.nan

    @property
    def annotators(self) -> pd.DataFrame | None:
        """A line for each annotator, or None if the labels came without any.

        The columns are `answers`; the estimated `accuracy`, with the ends of its 95% interval in `accuracy_low` and
        `accuracy_high`; the answers that a reviewer has `checked`; and up to three usual `confusions`, each a named
        tuple (true, given, rows, share). The lines are sorted by `accuracy_low`, so a few lucky answers do not lead.
        """
        return self.findings.annotators if self.findings else None

    def to_frame(self) -> pd.DataFrame:
        """Put the fields that have an entry for each row into a table.

        Returns:
            A frame on the input's index, with the columns `given_label`, `suggested_label`, `error_probability`,
                `flagged`, `hard` and `verified`, and those of `details`.
        """
        names = "given_label", "suggested_label", "error_probability", "flagged", "hard", "verified"
        return pd.DataFrame({name: getattr(self, name) for name in names} | self.details, index=self.index)

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        suspects = (
            frame[frame["flagged"]].nlargest(5, "error_probability").drop(columns=["flagged", "hard", "verified"])
        )
        table = suspects.to_html(float_format="{:.4g}".format) if len(suspects) else ""
        return f'<p class="tex2jax_ignore">{html.escape(repr(self))}</p>{table}'

    def __repr__(self) -> str:
        low, high = self.noise_rate_interval
        is_judged = self.predictable or (self.posterior is not None and self.flagged.any())
        found = f"{self.flagged.sum()} flagged" + ("" if is_judged else ": the columns do not predict the label")
        rate = f"{self.noise_rate:.1%} ({low:.1%} to {high:.1%})" if self.measured else "not measured"
        return f"LabelAudit({len(self.flagged)} rows, {found}, noise rate {rate})"
