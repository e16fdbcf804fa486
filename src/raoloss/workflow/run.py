"""A run's folder, opened for reviewing. A front end needs nothing else."""

import getpass
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key
from raoloss.progress import Progress, silent
from raoloss.review import Review
from raoloss.review.evidence_file import StoredRun, read_run
from raoloss.review.history import History, locate_entries, standing_answers
from raoloss.review.log import AnswerLog, Entry, Heading
from raoloss.tables import Labels
from raoloss.tables.reading import is_image_folder
from raoloss.tables.records import Records
from raoloss.tables.sample import Sample, take_rows
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow import outputs
from raoloss.workflow.answers import GatheredAnswers, is_logged, resumed
from raoloss.workflow.applying import Applied, apply_corrections
from raoloss.workflow.job import Job, data_checksum, job_of, with_columns
from raoloss.workflow.layouts import read_items

if TYPE_CHECKING:
    from raoloss.workflow.results import Results


class Run:
    """The results of `raoloss fit`, `raoloss audit` or `raoloss evaluate`, opened for reviewing.

    Rows are positions in `frame`, and labels are texts. Any number of threads and processes may answer at once.

    Args:
        folder: The --out of that command.
        data: Where the run's data is now, if it has moved.

    Raises:
        InputError: If the folder holds no run, or the data has changed or cannot be found.

    Attributes:
        frame: The columns that may be shown, which are all but the label and those of --ignore. Cells other than
            numbers are texts. With annotators, it has one row for each item. Of a large file, it has the sample.
        scope: Words to put before the data's name if `frame` has only some of its rows, as in "a random sample of ".
        n_rows: The number of rows of `frame`.
        row_numbers: The number in the data of each row of `frame`, counted from 1.
        labels: The data's label column, or the annotators' majority.
        features: What the model saw of each row, or None.
        keys: A digest of each row's ID, or else of its cells, of shape (rows,).
        paths_from: The folder in which the job was run, from which the relative paths of images start. If that is
            gone, it is the current one.
    """

    def __init__(self, folder: str | Path, data: str | Path | None = None) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / outputs.EVIDENCE).is_file():
            raise InputError(f"{folder} holds no run to review. Run raoloss fit DATA --label COLUMN --out {folder}")
        self._stored = stored = read_run(self.folder / outputs.EVIDENCE)
        job = job_of(stored.settings, self.folder)
        self.job = job = replace(job, data=str(Path(data or job.data).absolute()))
        self.check_data()
        label, is_folder = str(job.columns.label), is_image_folder(Path(job.data))
        self.frame, self.features = stored.table.drop(columns=label), stored.features
        if is_folder:
            self.frame["image"] = f"{job.data}/" + self.frame["image"]
        self.labels = _stored_labels(stored, job)
        self.keys, ran_in = stored.keys, Path(stored.settings["paths_from"])
        self.paths_from = ran_in if ran_in.is_dir() else Path.cwd()
        self._records = Records(self.frame, job.columns.id, is_folder, stored.keys)
        self.n_rows, self.row_numbers = self._records.n_rows, self._records.row_numbers
        self.frame, self.scope = self.frame.reset_index(drop=True), stored.settings.get("scope", "")
        self._heading = Heading.of(self._records, self.labels)
        self._log, self._mutex = AnswerLog(self.folder / outputs.LOG, self._heading), threading.RLock()
        if not all(is_logged(sheet, self._log.read()) for sheet in outputs.edited_sheets(self.folder, ())):
            sheets = GatheredAnswers(self.folder, self._records, self.labels, self._all_others())
            sheets.add_sheets()
            sheets.save()
        self._history, self._n_read = History(self.labels), 0
        self._why: dict[int, Any] = {}
        self._last_by = _user()
        self.sync()
        # Rows that were chosen by suspicion get random checks of their own, which say nothing of the whole file.
        self._is_chosen = stored.settings.get("is_chosen", False)
        draws = np.random.default_rng(0).permutation(self.n_rows) if self._is_chosen else stored.draws
        self._review = resumed(stored.evidence, stored.features, draws, self._history)
        self._taught = dict(self._history.answers)

    @property
    def history(self) -> History:
        """Each row's answer and entries, with whatever anyone has logged by now. Later answers do not change it."""
        self.sync()
        return self._history

    @property
    def log_length(self) -> int:
        """It grows whenever anyone answers or undoes."""
        with self._mutex:
            return len(self._log.read())

    @property
    def review(self) -> Review:
        """With the answers of `history`. Read it from one thread, and answer through this class."""
        answers = self.history.answers
        if taken_back := list(self._taught.keys() - answers.keys()):
            self._review.undo(taken_back)
        if new := dict(answers.items() - self._taught.items()):
            self._review.answer(list(new), np.array(list(new.values()), dtype=object))
        self._taught = answers
        return self._review

    def next(self, n: int = 10) -> list[int]:
        """The rows to ask about. Call this, not `review.next`, so that the log says why a row was shown."""
        plan = self.review.plan(n)
        self._why |= {row: "random" if is_check and not self._is_chosen else "suspect" for row, is_check in plan}
        return [row for row, _ in plan]

    def answer(self, answers: Mapping[int, str | None], by: str | None = None, request: str | None = None) -> None:
        """Log answers. They are on the disk when this returns.

        Args:
            answers: For each row, its right label: a class, a new class, or None for "cannot tell".
            by: Who answered. By default it is the name of the system's user.
            request: A name for this call. A row is answered only once for each, so a caller that is unsure whether
                a call arrived can repeat it.
        """
        if any(label is not None and not (isinstance(label, str) and label.strip()) for label in answers.values()):
            raise InputError('An answer is the name of a class, or None for "cannot tell".')
        with self._mutex:
            history = self.history
            if request:
                done = {row for row in answers for entry in history.entries.get(row, ()) if entry.request == request}
                answers = {row: label for row, label in answers.items() if row not in done}
            known = {spelling_key(name): name for name in history.classes}
            names = [
                label and (self.labels.find(label) or known.setdefault(spelling_key(label), label.strip()))
                for label in answers.values()
            ]
            details = [
                {"answer": name, "replaces": row in history.answers, "request": request}
                for row, name in zip(answers, names, strict=True)
            ]
            self._last_by = by or _user()
            self._append("answer", list(answers), details, self._last_by)

    def undo(self, rows: Sequence[int], by: str | None = None, request: str | None = None) -> None:
        """Take back one's own last answer for each of `rows`. Other people's answers, and one's earlier ones, stay.

        Args:
            rows: Positions in `frame`.
            by: Whose answers to take back. By default it is whoever last answered through this object, or else the
                system's user.
            request: If given, only an answer that came with it is taken back.
        """
        self._check_rows(rows)
        with self._mutex:
            by, entries = by or self._last_by, self.history.entries
            last = {row: one for row in rows for one in standing_answers(entries.get(row, ())) if one.by == by}
            rows = [row for row, entry in last.items() if request in (None, entry.request)]
            self._append("undo", rows, [{"undoes": by}] * len(rows), by)

    def retrain(self, progress: Progress = silent) -> "Results":
        """Run the job again with the answers so far. Answering may go on meanwhile. Open a new `Run` afterwards."""
        from raoloss.workflow.auditing import audit_file  # importing these would double the time to open
        from raoloss.workflow.evaluating import evaluate_file
        from raoloss.workflow.fitting import fit_file

        self.sync()
        job = with_columns(self.job, self._stored.settings, list(self._all_others()))
        run_job = audit_file if job.probabilities else evaluate_file if job.model else fit_file
        return run_job(replace(job, paths_from=self.paths_from), progress)

    def apply(self, out: Path, overwrite: bool = False) -> Applied:
        """Write a copy of the data with the answers so far, as `raoloss apply` does.

        Args:
            out: Where to write it.
            overwrite: Whether it may replace a file that is no earlier result of these answers.

        Returns:
            What was changed, and notes for the user.
        """
        self.sync()
        return apply_corrections(self.job.data, str(self.folder), out, None, self.job.reading, overwrite=overwrite)

    def check_data(self) -> None:
        """Raises if the data has moved or changed since the run."""
        _check_data(Path(self.job.data), self._stored.settings["data_sha256"], self.folder)

    def _all_others(self) -> pd.DataFrame:
        """With the columns of --ignore, of which the folder keeps not even the names."""
        self.check_data()
        with self.job.open_data() as whole:
            table = Sample(whole, take_rows(whole, self.row_numbers - 1)) if self.scope else whole
            columns = self.job.columns
            return read_items(table.read(columns.label, *columns.more_labels), columns).all_others

    def _check_rows(self, rows: Sequence[int]) -> None:
        if not all(isinstance(row, int | np.integer) and 0 <= row < len(self.frame) for row in rows):
            raise InputError(f"Rows are positions from 0 to {len(self.frame) - 1}.")

    def _append(self, action: Any, rows: Sequence[int], details: Sequence[dict[str, Any]], by: str) -> None:
        self._check_rows(rows)
        try:
            described = self._records.describe(list(rows), self._stored.draws)
        except FileNotFoundError:  # an image is known by its bytes
            self.check_data()
            raise
        outputs.start_log(self.folder)
        shared: dict[str, Any] = {"heading": self._heading, "action": action, "by": by}
        self._log.append(
            [
                Entry(record=record, given=self.labels.texts[row], why=self._why.get(row, "chosen"), **shared, **more)
                for row, record, more in zip(rows, described, details, strict=True)
            ]
        )

    def sync(self) -> None:
        """Take in the log's new entries. Any that its file has lost are written back."""
        with self._mutex:
            if new := self._log.read()[self._n_read :]:
                rows, *_ = locate_entries(new, self._records, self.labels)
                self._history = self._history.extended(new, rows)
                self._n_read += len(new)


def _stored_labels(stored: StoredRun, job: Job) -> Labels:
    former = stored.settings["former_names"]
    labels = Labels(stored.table[str(job.columns.label)], {}, job.columns.labels, former_names=former)
    if stored.evidence.votes is None:
        return labels
    classes = [labels.value_of(name) for name in stored.evidence.classes.tolist()]
    is_majority = stored.settings["is_majority"]
    return VotedLabels(labels.values, {}, labels.options, classes, is_majority=is_majority, former_names=former)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "reviewer"


def _check_data(path: Path, expected: str | None, folder: Path) -> None:
    again = f"run raoloss fit, audit or evaluate on it as before, with --out {folder}. The answers are kept"
    if expected is None:
        raise InputError(f"The data of this run came through a pipe. Save it as a file, and {again}.")
    if not path.exists():
        raise InputError(
            f"The data of this run is no longer at {path}. Put it back, or name its new place: "
            f"raoloss review {folder} --data FILE. The answers are kept."
        )
    if data_checksum(path) != expected:
        raise InputError(f"{path} has changed since this run. To go on, {again}.")
