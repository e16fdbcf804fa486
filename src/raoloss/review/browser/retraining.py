"""Train again in the background, while the review goes on."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from raoloss.errors import InputError
from raoloss.extras import MissingExtraError
from raoloss.progress import Progress
from raoloss.review.browser.failures import explained


class _StoppedError(Exception):
    pass


class Retraining:
    """`status` has a `state`: idle; running, with a `stage` and its share `done`; done; or failed, with an `error`."""

    def __init__(self, work: Callable[[Progress], object]) -> None:
        self.status: dict[str, Any] = {"state": "idle"}
        self._work, self._busy, self._stopping = work, threading.Lock(), False

    def start(self) -> None:
        """Does nothing if it is running."""
        if self._busy.acquire(blocking=False):
            self.status = {"state": "running", "stage": "Starting", "done": 0}
            threading.Thread(target=self._run).start()

    def stop(self) -> None:
        """At its next report of progress. The folder keeps its last whole run."""
        self._stopping = True
        with self._busy:
            pass

    def _run(self) -> None:
        try:
            self._work(self._report)
            self.status = {"state": "done"}
        except Exception as error:  # whatever it is, the page must not wait for ever
            if not isinstance(error, InputError | MissingExtraError | OSError | _StoppedError):
                logging.getLogger(__name__).exception("Retraining failed")
            self.status = {"state": "failed", "error": explained(error)}
        finally:
            self._busy.release()

    def _report(self, stage: str, done: float) -> None:
        if self._stopping:
            raise _StoppedError
        self.status = {"state": "running", "stage": stage, "done": float(done)}
