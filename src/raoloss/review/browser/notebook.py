"""The page of a review in memory, served from a thread of the user's own process."""

import hashlib
import html
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from raoloss.review.browser.rows import RowDisplay
from raoloss.review.browser.server import Server
from raoloss.review.browser.service import ReviewService
from raoloss.review.browser.user_rows import read_user_rows
from raoloss.review.session import Session

if TYPE_CHECKING:
    from raoloss.review.review import Review

_LOGS = Path("raoloss-answers")


class ReviewPage:
    """The open page of a review, from `Review.show`. As the last value of a notebook's cell, it appears inline.

    Attributes:
        url: The page's address. With several reviewers, it is the first one's.
        urls: Each reviewer's address, by name.
        log: The file that keeps the answers.
    """

    def __init__(
        self,
        review: "Review",
        X: Any,
        log: str | os.PathLike[str] | None,
        descriptions: Mapping[Any, str] | None,
        reviewers: Sequence[str],
        host: str,
        port: int | None,
    ) -> None:
        evidence = review.snapshot.audit.evidence
        assert evidence is not None, "a review's audit has its evidence"
        rows = read_user_rows(X, len(evidence))
        # Other data may have the same labels, so without rows the model's judgement of them must be the same too.
        content = evidence.findings().audit.error_probability.tobytes() if X is None else rows.digest
        digest = hashlib.sha256(content + ascii(review.target.texts(evidence.given).tolist()).encode()).hexdigest()
        self.log = Path(log or _LOGS / f"{digest[:16]}.jsonl").absolute()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        # The log knows a row by its position and by all the data, so other data takes up none of its answers.
        session = Session.in_memory(review, pd.DataFrame({"data": digest, "position": range(len(evidence))}), self.log)
        display = RowDisplay(session, rows.frame, rows.kinds, Path.cwd(), rows.pictures)
        facts = {"data": "a review in Python", "label": "", "log": str(self.log), "restart": "review.show()"}
        self._server = Server(ReviewService(session, display, facts, reviewers, descriptions), self.log, host, port)
        self.urls = self._server.addresses
        self.url = next(iter(self.urls.values()))
        self._thread = threading.Thread(target=self._server.serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving the page. The answers stay in the review and in the log."""
        if self._thread.is_alive():
            self._server.stop()
            self._thread.join()

    def __repr__(self) -> str:
        return f"ReviewPage({self.url})"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="Label review" style="width: 100%; height: 640px; border: 0"></iframe>'
            f'<a href="{url}" target="_blank">Open in a new tab</a>'
        )
