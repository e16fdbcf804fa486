"""A run's folder, opened for reviewing. A front end needs nothing else."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from raoloss.errors import InputError
from raoloss.insight import Explainer
from raoloss.progress import Progress, silent
from raoloss.review.changes import list_changes, notes_on_team
from raoloss.review.evidence_file import StoredRun, read_run
from raoloss.review.history import History
from raoloss.review.session import Session
from raoloss.shell import quoted
from raoloss.tables import Labels
from raoloss.tables.identity.records import Records
from raoloss.tables.labels.kinds import labels_again
from raoloss.tables.labels.votes import VotedLabels
from raoloss.tables.reading import is_image_folder
from raoloss.tables.sample import Sample, take_rows
from raoloss.workflow import outputs
from raoloss.workflow.answers import GatheredAnswers, is_logged, resumed
from raoloss.workflow.applying import Applied, apply_corrections
from raoloss.workflow.evaluation.comparison import differing
from raoloss.workflow.job import Job, data_checksum, job_of
from raoloss.workflow.reading.columns import as_in_run
from raoloss.workflow.reading.data import LabelledData, labelled_data
from raoloss.workflow.reading.for_model import with_image_paths

if TYPE_CHECKING:
    from raoloss.workflow.writing.results import Results


class Run(Session):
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
        hides_columns: Whether the data has columns that `frame` lacks, but for the labels. A run of 0.3 may have.
        features: What the model saw of each row, or None.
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
        frame, self.features = stored.table.drop(columns=label), stored.features
        if is_folder:
            frame["image"] = f"{job.data}/" + frame["image"]
        records = Records(frame, job.columns.id, is_folder, stored.keys)
        super().__init__(records, _stored_labels(stored, job), stored.draws, self.folder / outputs.LOG)
        ran_in, self.scope = Path(stored.settings["paths_from"]), stored.settings["scope"]
        self.hides_columns = stored.settings["hides_columns"]
        self.paths_from = ran_in if ran_in.is_dir() else Path.cwd()
        if not all(is_logged(sheet, self._log.read()) for sheet in outputs.edited_sheets(self.folder, ())):
            sheets = GatheredAnswers(self.folder, records, self.labels, self._data().all_others)
            sheets.add_sheets()
            sheets.save()
        # Rows that were chosen by suspicion get random checks of their own, which say nothing of the whole file.
        self.are_checks_random = not stored.settings.get("is_chosen")
        draws = stored.draws if self.are_checks_random else np.random.default_rng(0).permutation(self.n_rows)
        self._review = resumed(stored.evidence, stored.features, draws, History(self.labels))
        uses = {column["name"]: column["use"] for column in outputs.last_summary(self.folder).get("columns", ())}
        kinds = uses | dict(job.columns.types)
        notation = {"decimal": job.columns.decimal, "date_order": job.columns.date_order}
        self._review.explainer = Explainer(frame, kinds, self.features, **notation)
        if stored.predicted is not None:
            self._review.ask_first(differing(stored.predicted))
        self.sync()

    def about_models(self) -> list[str]:
        """Of an evaluation: sentences on the model's accuracy, or on which of two is better, by the answers so far."""
        from raoloss.workflow.evaluation.scoring import reviewed_figures  # slow to import

        if (predicted := self._stored.predicted) is None:
            return []
        return reviewed_figures(self.review.audit, predicted, self._draws)["about_test"]

    def report(self) -> str:
        """The report on the labels with the answers so far, as HTML. It reads `review`."""
        from raoloss.report.page import render_report  # slow to import

        review, history, id_column = self.review, self._followed, self.job.columns.id
        lasting = self._stored.settings["report"]
        return render_report(
            review.audit,
            with_image_paths(self.frame, lasting["column_types"], self.paths_from),
            **lasting | {"notes": [*lasting["notes"], *notes_on_team(history, self.row_numbers)]},
            ids=self.frame[id_column] if id_column else None,
            row_numbers=self.row_numbers,
            lead=[*outputs.last_summary(self.folder).get("check", {}).get("about", ()), *self.about_models()],
            next_step=f"go on with raoloss review {quoted(self.folder)}, or get the corrected data from raoloss apply.",
            slices=review.explainer.slices(review.audit) if review.explainer else (),
            changes=list_changes(history, self._records),
            reviewers=history.reviewers,
        )

    def retrain(self, progress: Progress = silent) -> "Results":
        """Run the job again with the answers so far. Answering may go on meanwhile. Open a new `Run` afterwards."""
        self.sync()
        data, group = self._data(), self._stored.settings["group"]
        group = None if group is None else data.all_others.columns[group]
        columns = replace(self.job.columns, ignore=data.columns.ignore, group=group)
        return replace(self.job, columns=columns, paths_from=self.paths_from).run(progress)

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
        path, expected = Path(self.job.data), self._stored.settings["data_sha256"]
        again = f"run raoloss fit, audit or evaluate on it as before, with --out {self.folder}. The answers are kept"
        if expected is None:
            raise InputError(f"The data of this run came through a pipe. Save it as a file, and {again}.")
        if not path.exists():
            raise InputError(
                f"The data of this run is no longer at {path}. Put it back, or name its new place: "
                f"raoloss review {quoted(self.folder)} --data FILE. The answers are kept."
            )
        if data_checksum(path) != expected:
            raise InputError(f"{path} has changed since this run. To go on, {again}.")

    def _data(self) -> LabelledData:
        """With the columns of --ignore, of which the folder keeps not even the names."""
        self.check_data()
        with self.job.open_data() as whole:
            table = Sample(whole, take_rows(whole, self.row_numbers - 1)) if self.scope else whole
            frame = table.read(*self.job.columns.label_columns)
        return labelled_data(table, frame, as_in_run(self.job, table, frame))

    def _append(self, action: Any, details: Mapping[int, dict[str, Any]], by: str) -> None:
        outputs.start_log(self.folder)
        try:
            super()._append(action, details, by)
        except FileNotFoundError:  # an image is known by its bytes
            self.check_data()
            raise


def _stored_labels(stored: StoredRun, job: Job) -> Labels:
    former, values = stored.settings["former_names"], stored.table[str(job.columns.label)]
    labels = labels_again(values, job.columns.labels, stored.settings["notation"])
    labels = replace(labels, former_names=former, target=stored.evidence.target)
    if stored.evidence.votes is None:
        return labels
    classes = [labels.value_of(name) for name in stored.evidence.target.names]
    is_majority = stored.settings["is_majority"]
    return VotedLabels(labels.values, {}, labels.options, classes, is_majority=is_majority, former_names=former)
