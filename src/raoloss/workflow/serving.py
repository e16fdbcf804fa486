"""What the page does for a run's folder alone: it follows a new fit, retrains, and gives the corrected data."""

import tempfile
import threading
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from flask import Flask, Response, abort, send_file

from raoloss.errors import InputError
from raoloss.review.browser.retraining import Retraining
from raoloss.review.browser.rows import RowDisplay
from raoloss.review.browser.service import Mark, Opened, ReviewService
from raoloss.shell import quoted
from raoloss.tables.labels.column import clean_labels
from raoloss.tables.reading import is_image_folder
from raoloss.workflow.outputs import LOG, MODEL, SUMMARY, last_summary
from raoloss.workflow.run import Run

_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class FolderService(ReviewService):
    """A page `is_shared` if other machines can reach it. One with `reviewers` always is."""

    may_be_framed = False

    def __init__(
        self,
        run: Run,
        reviewers: Sequence[str] = (),
        descriptions: Mapping[Any, str] | None = None,
        is_shared: bool = False,
    ) -> None:
        self._is_shared = is_shared or bool(reviewers)
        self.run, self._fitted_at, columns = run, _fitted_at(run), run.job.columns
        self._retraining = Retraining(lambda progress: self.run.retrain(progress))
        self._download: Path | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._applying, self._is_image_folder = threading.Lock(), is_image_folder(Path(run.job.data))
        facts = {
            "data": run.scope + Path(run.job.data).name,
            "label": ", ".join([str(columns.label), *columns.more_labels]),
            "log": str(run.folder.resolve() / LOG),
            "folder": quoted(run.folder),
            "trains": (run.folder / MODEL).exists(),
        }
        super().__init__(run, _display(run), facts, reviewers, descriptions)

    def add_routes(self, app: Flask) -> None:
        app.post("/corrected")(self.prepare_download)

        @app.get("/corrected")
        def corrected() -> Response:
            response = send_file(self._download or abort(404), as_attachment=True)
            response.cache_control.no_store = True
            return response

        @app.get("/report")
        def report() -> Response:
            with self._review_lock:
                return Response(self.run.report(), headers={"Content-Security-Policy": _REPORT_POLICY})

        @app.post("/retrain")
        def retrain() -> dict[str, Any]:
            self._retraining.start()
            return self.status()

    def status(self) -> dict[str, Any]:
        return super().status() | {"retraining": self._retraining.status}

    def rank(self) -> None:
        if (fitted_at := _fitted_at(self.run)) != self._fitted_at:
            run = Run(self.run.folder)
            self._open(run, _display(run))
            self.run, self._fitted_at = run, fitted_at
        super().rank()
        if "models" not in (status := self.opened.ranking.status):
            with self._review_lock:
                status["models"] = self.run.about_models()

    def read_label(self, typed: str) -> str:
        name, labels = super().read_label(typed), self.run.labels
        if self.run.target.widget != "choice" or name in labels.classes:
            return name
        if self._is_image_folder and (name.startswith(".") or set(name) & set('/\\:*?"<>|\0')):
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
            if self._is_shared and run.hides_columns:
                raise InputError("The data may have columns that reviewers are not to see. Get it with raoloss apply.")
            scratch = tempfile.TemporaryDirectory(prefix="raoloss-", ignore_cleanup_errors=True)
            copy, version = Path(scratch.name, f"corrected-{Path(run.job.data).name}"), run.log_length
            applied = run.apply(copy)
            self._download = path = _zipped(copy) if copy.is_dir() else copy
            if self._scratch:
                self._scratch.cleanup()
            self._scratch = scratch
            return {"name": path.name, "changed": applied.changes.total(), "notes": applied.notes, "version": version}

    def close(self) -> None:
        self._retraining.stop()
        if self._scratch:
            self._scratch.cleanup()
        super().close()

    def _row_of(self, opened: Opened, mark: Mark) -> int:
        row = super()._row_of(opened, mark)
        if self._is_image_folder and not (image := Path(opened.session.frame["image"].iloc[row])).exists():
            raise InputError(f"The image {image.name} is gone.")
        return row

    def _update_review(self) -> None:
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
