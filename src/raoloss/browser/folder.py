"""What the page does for a run's folder alone: it follows a new fit, retrains, and gives the corrected data."""

import tempfile
import threading
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from raoloss.browser.retraining import Retraining
from raoloss.browser.rows import RowDisplay
from raoloss.browser.service import Mark, ReviewService
from raoloss.errors import InputError
from raoloss.shell import quoted
from raoloss.tables.labels.column import clean_labels
from raoloss.tables.reading import is_image_folder
from raoloss.workflow.outputs import LOG, MODEL, SUMMARY, last_summary
from raoloss.workflow.run import Run


class FolderService(ReviewService):
    def __init__(self, run: Run, reviewers: Sequence[str] = (), descriptions: Mapping[Any, str] | None = None) -> None:
        self.run, self._fitted_at, columns = run, _fitted_at(run), run.job.columns
        self.retraining = Retraining(lambda progress: self.run.retrain(progress))
        self.download: Path | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._applying = threading.Lock()
        facts = {
            "data": run.scope + Path(run.job.data).name,
            "label": ", ".join([str(columns.label), *columns.more_labels]),
            "log": str(run.folder.resolve() / LOG),
            "folder": quoted(run.folder),
            "trains": (run.folder / MODEL).exists(),
        }
        super().__init__(run, _display(run), facts, reviewers, descriptions)

    def status(self) -> dict[str, Any]:
        return super().status() | {"retraining": self.retraining.status}

    def rank(self) -> None:
        if (fitted_at := _fitted_at(self.run)) != self._fitted_at:
            run = Run(self.run.folder)
            self._open(run, _display(run))
            self.run, self._fitted_at = run, fitted_at
        super().rank()
        if "models" not in (status := self.opened.ranking.status):
            with self._teaching:
                status["models"] = self.run.about_models()

    def report(self) -> str:
        with self._teaching:
            return self.run.report()

    def read_label(self, typed: str) -> str:
        name, labels = super().read_label(typed), self.run.labels
        if self.run.target.widget != "choice" or name in labels.classes:
            return name
        if is_image_folder(Path(self.run.job.data)) and (name.startswith(".") or set(name) & set('/\\:*?"<>|\0')):
            raise InputError(f"The class {name!r} cannot be the name of a folder.")
        if labels.options.numbered:
            raise InputError("The data has a fixed list of classes. Add the class there first.")
        labels.cells(labels.values, {0: name})  # as `apply` will
        try:
            is_read_back = name in clean_labels(pd.Series([*labels.classes, name] * 2), labels.options).texts
        except InputError:
            is_read_back = False
        if not is_read_back:
            raise InputError(f"The next run would read {name!r} as several classes, or none. Name one class.")
        return name

    def prepare_download(self) -> dict[str, Any]:
        """The corrected data waits in a private folder for the browser to fetch it."""
        with self._applying:
            (run := self.run).check_data()
            scratch = tempfile.TemporaryDirectory(prefix="raoloss-", ignore_cleanup_errors=True)
            copy, version = Path(scratch.name, f"corrected-{Path(run.job.data).name}"), run.log_length
            applied = run.apply(copy)
            self.download = path = _zipped(copy) if copy.is_dir() else copy
            if self._scratch:
                self._scratch.cleanup()
            self._scratch = scratch
            return {"name": path.name, "changed": applied.changes.total(), "notes": applied.notes, "version": version}

    def close(self) -> None:
        self.retraining.stop()
        if self._scratch:
            self._scratch.cleanup()
        super().close()

    def _problem_with(self, row: int, mark: Mark) -> str | None:
        data = Path(self.run.job.data)
        if is_image_folder(data) and not (image := Path(self.run.frame["image"].iloc[row])).exists():
            return f"The image {image.name} is gone."
        return super()._problem_with(row, mark)

    def _take_in(self) -> None:
        self._changed.set()


def _fitted_at(run: Run) -> int:
    """A run writes its summary last."""
    return path.stat().st_mtime_ns if (path := run.folder / SUMMARY).exists() else 0


def _display(run: Run) -> RowDisplay:
    kinds = {column["name"]: column["use"] for column in last_summary(run.folder).get("columns", ())}
    return RowDisplay(run, run.frame, kinds | dict(run.job.columns.types), run.paths_from)


def _zipped(folder: Path) -> Path:
    path = folder.with_name(f"{folder.name}.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:  # data sets often have files dated 1970
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return path
