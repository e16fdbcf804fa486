"""A review in memory."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.answers import Answers
from raoloss.audit.findings import Evidence, Findings
from raoloss.audit.rate import most_errors
from raoloss.audit.result import LabelAudit
from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.seeds import own_rng
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.insight import Explainer
from raoloss.labels.codes import as_objects, is_missing, to_array
from raoloss.review import queue
from raoloss.review.history import History
from raoloss.review.positions import positions_of

if TYPE_CHECKING:
    from raoloss.review.browser.notebook import ReviewPage

WORTHWHILE_YIELD = 0.1
"""Errors an answer."""


class Review:
    """Asks for the rows most worth an answer, and learns from each answer about all the others.

    The answers fit a Gaussian process classifier on top of the audit's posterior. Rows drawn at random are mixed in,
    and measure the noise rate by prediction-powered inference (Angelopoulos et al. 2023). Where a column shows like
    rows getting other labels, a few of those are asked about, although the model trusts them. Rows with no label
    are asked about too, the closest calls first. They count neither as checks nor as errors.

    Args:
        audit: From an estimator's `audit_`, or `audit_labels`. Its verified rows count as answered.
        X: The audit's rows, of shape (rows, features) or in any other form that the classifier takes. With them, the
            review learns which kinds of row are wrong. Without them, it learns from the scores and labels alone,
            as it does with a PyTorch data set or images in memory, which are only for `show`.
        random_state: Fixes which rows are the random checks. It is a seed, or an array of shape (rows,) with a random
            number for each row. The rows with the lowest numbers are then checked first.
        random_share: The share of the answers to spend on random checks. By default it is a quarter until the rate is
            measured. After that it is small while the suspects yield many errors, and grows as they run out.

    Raises:
        InputError: If `audit` is no `LabelAudit`, or `X` has another number of rows.

    Examples:
        >>> from raoloss import audit_labels
        >>> review = Review(audit_labels(["cat", "dog", "dog"], [[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]]))
        >>> review.answer([2], ["cat"])
        >>> review.errors_found, review.audit.verified.tolist()
        (1, [False, False, True])
    """

    def __init__(
        self, audit: LabelAudit, X: Any = None, random_state: Any = 0, *, random_share: float | None = None
    ) -> None:
        if not isinstance(audit, LabelAudit) or audit.evidence is None:
            raise InputError("audit must be a LabelAudit, such as RobustClassifier.audit_ or one from audit_labels")
        if random_share is not None and not 0 <= random_share <= 1:
            raise InputError(f"random_share must be between 0 and 1, got {random_share}")
        self._shown = None if isinstance(X, Features) else X
        self._page: ReviewPage | None = None
        X = None if _is_only_shown(X) else X
        self._evidence, self._kernel = _with_rows(audit.evidence, X)
        self.target = audit.target
        self.explainer = None if X is None or isinstance(X, Features) else Explainer(X)
        self._first_audit, self._random_share, self._offered = audit, random_share, set[int]()
        self._order = queue.random_order(_draws(random_state, len(self._evidence)), self._evidence.labelled)
        earlier = as_objects(audit.given_label[audit.answers.rows])
        verified = dict(zip(audit.answers.rows.tolist(), earlier, strict=True))
        self._slips, self._first = audit.answers.slips, self._order[:0]
        self._calls: list[dict[int, Any]] = [dict.fromkeys(audit.answers.unsure.tolist()) | verified]

    def next(self, n: int = 10) -> np.ndarray:
        """The positions of the next `n` rows to answer, or of as many as are left. Random checks are mixed in.

        This changes nothing, so a second call gives the same rows.
        """
        return np.array([row for row, _ in self.plan(n)], np.intp)

    def plan(self, n: int) -> list[tuple[int, bool]]:
        """The rows of `next`, each with whether it comes as a random check. A reviewer should not be shown that."""
        if n < 0:
            raise InputError(f"n must not be negative, got {n}")
        first = dict.fromkeys(self._first[~self._asked[self._first]][:n].tolist(), False)
        others = (pair for pair in self._mixed() if pair[0] not in first)
        planned = [*first.items(), *islice(others, n - len(first))]
        self._offered.update(row for row, _ in planned)
        return planned

    def _mixed(self) -> Iterator[tuple[int, bool]]:
        error, labelled = self.audit.error_probability, self._order[~self._asked[self._order]]
        open_rows = np.r_[labelled, np.flatnonzero(self._findings.fillable & ~self._asked)]
        if not len(open_rows):
            return iter(())
        if (share := self._random_share) is None:  # checks measure the given labels, so they follow those rows' share
            share = queue.random_share(error[labelled]) * len(labelled) / len(open_rows) if len(labelled) else 0
        if len(labelled) < len(open_rows):  # a toss-up between two suggestions is like a label with even odds
            error = np.where(self._evidence.labelled, error, self._findings.ambiguity / 2)
        return queue.mix(
            queue.by_priority(error, self._findings.doubt, open_rows),
            self._order,
            self._asked,
            len(self._latest),
            share,
            needed=self.audit.checks_to_measure if self._random_share is None else 0,
            leads=self.explainer.leads(self.audit) if self.explainer else (),
        )

    def answer(self, rows: Any, labels: Any) -> None:
        """Record the right labels of some rows, whether or not they were asked for.

        Args:
            rows: Positions, of shape (answers,); or a pandas `Index` of the rows' names in `audit.to_frame()`. A later
                answer for a row replaces an earlier one.
            labels: The right class, number or list of tags of each. None means "cannot tell". A class that the data
                lacks is added.

        Raises:
            InputError: If a row does not exist, the two differ in length, or plain numbers seem to be names of rows.
        """
        values = self.target.values(labels if pd.api.types.is_list_like(labels) else [labels])
        positions = positions_of(rows, self._first_audit, self._offered, values)
        if values.shape != positions.shape:
            raise InputError(f"labels must have one entry for each of the {len(positions)} rows, got {values.shape}")
        self._add(positions.tolist(), values)

    def follow(self, history: History, since: History | None = None) -> None:
        """For a front end: take in how a log's answers, and the trust in their authors, have changed `since`."""
        known = since.answers if since else {}
        self._slips = history.slips
        self._remove(known.keys() - history.answers.keys())
        if new := {row: label for row, label in history.answers.items() if known.get(row, "") != label}:
            self._add(list(new), self.target.parsed(new.values()))

    def show(
        self,
        X: Any = None,
        *,
        log: str | os.PathLike[str] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        reviewers: Sequence[str] = (),
        host: str = "127.0.0.1",
        port: int | None = None,
    ) -> "ReviewPage":
        """Open the review page, inline in a notebook or at the result's `url`. Its answers land in this review.

        It is served while Python runs, or until the next call. The log's earlier answers on the same data are taken up.

        Args:
            X: The rows to show, by default those of the constructor: a table, texts, paths of images, images, or a
                PyTorch data set whose items are inputs or start with them.
            log: The file for the answers. By default it is in `raoloss-answers/`, and named by a digest of the data.
            descriptions: What each class or tag means.
            reviewers: Names, each of which gets an address of its own in the result's `urls`.
            host: Where to listen. Any other than the default lets other machines in, on plain HTTP.
            port: By default, each log has its own.

        Examples:
            >>> page = review.show(texts)  # doctest: +SKIP
        """
        from raoloss.review.browser.notebook import ReviewPage

        if self._page:
            self._page.close()
        self._page = ReviewPage(self, self._shown if X is None else X, log, descriptions, reviewers, host, port)
        return self._page

    @cached_property
    def snapshot(self) -> "Review":
        """A cheap copy that later answers leave alone, for another thread to read."""
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has no open page."""
        return vars(self) | {"_page": None, "_calls": list(self._calls)}

    def ask_first(self, rows: np.ndarray) -> None:
        """Ask about the rows of a mask before any other, in the order of the random checks."""
        self._first = self._order[rows[self._order]]

    def undo(self, rows: Any = None) -> None:
        """Take back all answers for `rows`, which are as for `answer`. By default, its last call is taken back."""
        if rows is not None:
            self._remove(set(positions_of(rows, self._first_audit, self._offered).tolist()))
        elif len(self._calls) > 1:
            self._calls.pop()
            self._forget_results()
        else:
            raise InputError("There is no answer to undo.")

    @cached_property
    def audit(self) -> LabelAudit:
        """The audit after the answers so far. Its noise rate leaves out the answered rows."""
        return self._findings.audit

    @property
    def errors_found(self) -> int:
        """The answers that changed a label."""
        return self.audit.errors_found

    @property
    def errors_left(self) -> float:
        """The wrong labels to expect among the other rows. It is NaN until `audit.measured`."""
        return float(self.audit.noise_rate * self.audit.unverified.sum())

    def forecast(self, n: int = 50) -> float:
        """The number of wrong labels to expect among the `next` `n` rows. It is NaN until `audit.measured`."""
        return float(np.nansum(self.audit.error_probability[self.next(n)])) if self.audit.measured else np.nan

    def can_stop(self, n: int = 50) -> bool:
        """Whether the random checks show that going on would yield little, or no row is left to ask about.

        That is so if, with 97.5% confidence, at most one in ten of the `next` `n` answers would find an error, or
        fill an empty label with something other than its suggestion.
        """
        if not (n := len(rows := self.next(n))):
            return True
        checks = int(self.audit.verified[self.audit.answers.sample].sum())
        expected = self.forecast(n) + self._findings.doubt[rows[~self._evidence.labelled[rows]]].sum()
        return self.audit.measured and most_errors(expected, n, checks) <= WORTHWHILE_YIELD * n

    def likeliest(self, row: int, n: int) -> list[Any]:
        """Up to `n` labels that the row at the position `row` may have, the likeliest first."""
        return self._findings.choices(row, n)

    def similar(self, row: int, n: int) -> list[int]:
        """The positions of up to `n` rows like `row`, the most alike first. Of a row's copies, one is given."""
        similarity, copies = self._kernel.similarity(row), self._evidence.grouping.copies
        found: list[int] = []
        similarity[row] = 0
        while len(found) < n and similarity[nearest := int(similarity.argmax())] > 0:
            found.append(nearest)
            similarity[copies == copies[nearest]] = 0
        return found

    def __repr__(self) -> str:
        return f"Review({len(self._latest)} answers, {self.errors_found} errors found)"

    @cached_property
    def _latest(self) -> dict[int, Any]:
        return {row: name for call in self._calls for row, name in call.items()}

    @cached_property
    def _asked(self) -> np.ndarray:
        """Whether each row has been answered, if only with "cannot tell"."""
        asked = np.zeros(len(self._evidence), bool)
        asked[list(self._latest)] = True
        return asked

    @cached_property
    def _findings(self) -> Findings:
        told = {row: name for row, name in self._latest.items() if name is not None}
        evidence, labels = self._evidence.with_answers(list(told.values()))
        answers = Answers(
            np.array(list(told), np.intp),
            labels,
            np.union1d(self._first_audit.answers.sample, queue.drawn_sample(self._order, self._asked)),
            np.array([row for row in self._latest if row not in told], np.intp),
            self._slips,
        )
        return evidence.findings(answers, self._kernel)

    def _add(self, rows: list[int], values: np.ndarray) -> None:
        labels = [None if empty else value for value, empty in zip(as_objects(values), is_missing(values), strict=True)]
        self._calls.append(dict(zip(rows, labels, strict=True)))
        self._forget_results()

    def _remove(self, rows: set[int]) -> None:
        if rows:
            self._calls = [{row: label for row, label in call.items() if row not in rows} for call in self._calls]
        self._forget_results()

    def _forget_results(self) -> None:
        for name in ("_latest", "_asked", "_findings", "audit", "snapshot"):
            self.__dict__.pop(name, None)


def _draws(random_state: Any, n_rows: int) -> np.ndarray:
    if np.shape(random_state) == (n_rows,):
        return np.asarray(random_state)
    if not isinstance(random_state, int | np.integer):
        random_state = np.random.default_rng(random_state).integers(2**31)
    return own_rng(int(random_state)).random(n_rows)


def _is_only_shown(X: Any) -> bool:
    """Whether it is a data set that gives its items one at a time, or images in memory."""
    kinds = {kind.__module__ for item in (X, *(X[:1] if isinstance(X, list) else ())) for kind in type(item).__mro__}
    return bool(kinds & {"torch.utils.data.dataset", "PIL.Image"}) or getattr(X, "ndim", 0) > 2


def _with_rows(evidence: Evidence, X: Any) -> tuple[Evidence, RowKernel]:
    if X is None:
        return evidence, evidence.kernel()
    if (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(evidence):
        raise InputError(f"X has {n_rows:,} rows, but the audit has {len(evidence):,}")
    if isinstance(X, Features):
        features = X
    elif evidence.read_features:
        features = evidence.read_features(X)
    else:
        from raoloss.classifier.rows import read_rows  # it imports torch, which a stored run can do without

        rows = read_rows(X, evidence.strata, to_array(evidence.target.names if len(evidence.target.names) else [0]))
        evidence, features = replace(evidence, grouping=rows.grouping), rows.features
    return evidence, evidence.kernel(features.dense, features.sparse)
