"""The arguments of `fit`, `audit` and `evaluate`, which a run keeps so that it can be opened and run again."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from raoloss.progress import Progress, silent
from raoloss.tables import LabelOptions, ReadOptions, TableFile, open_table
from raoloss.tables.formats.folder import visible_files
from raoloss.tables.formats.saved_dataset import STATE, is_saved_dataset
from raoloss.workflow.outputs import checksum

_NOT_STORED = ("out", "corrections", "overwrite", "paths_from", "features", "ignores_others")
_COMMANDS = {"fit": "fitting:fit_file", "audit": "auditing:audit_file", "evaluate": "evaluating:evaluate_file"}


@dataclass(frozen=True)
class ColumnOptions:
    """What the user said about the columns."""

    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    labels: LabelOptions = field(default_factory=LabelOptions)
    group: str | None = None
    annotator: str | None = None
    more_labels: Sequence[str] = ()
    """With `label`, a column for each annotator."""

    @property
    def label_columns(self) -> list[str]:
        return [self.label or "label", *self.more_labels]

    @property
    def named(self) -> list[str]:
        """The columns that are to be used, with the label first. Any of them may be an expression."""
        return [name for name in (*self.label_columns, self.id, self.annotator, self.group, *self.types) if name]


@dataclass(frozen=True)
class Job:
    data: str
    out: Path
    columns: ColumnOptions
    reading: ReadOptions = field(default_factory=ReadOptions)
    probabilities: str | None = None
    """With these, the job is an audit, and trains nothing."""
    model: str | None = None
    """With this, the job is an evaluation of that model, or of that file of predictions."""
    against: str | None = None
    check: bool = False
    test: str | None = None
    test_sheet: str | None = None
    corrections: Sequence[str] = ()
    xlsx: bool = False
    hierarchy: str | None = None
    order: str | None = None
    """The classes from the lowest to the highest, with commas between."""
    encoder: str = "auto"
    finetune: bool = False
    tolerance: float | None = None
    loss: str = "auto"
    class_weight: str | Mapping[str, float] | None = None
    n_jobs: int | None = None
    device: str = "cpu"
    seed: int = 0
    overwrite: bool = False
    paths_from: Path = Path()
    """The folder from which the relative paths of images, and that of a local encoder, start."""
    features: Sequence[str] = ()
    """The columns that a model or an earlier run has used, some of which may be expressions too."""
    ignores_others: bool = False
    """Whether the columns that are neither among these nor named are ignored."""

    @property
    def inputs(self) -> list[str]:
        paths = (self.data, self.probabilities, self.model, self.against, self.test, self.hierarchy, *self.corrections)
        return [path for path in paths if path]

    @property
    def trains(self) -> bool:
        return not (self.probabilities or self.model)

    def open_data(self) -> AbstractContextManager[TableFile]:
        return open_table(self.data, self.reading, expect=[*self.columns.named, *self.features])

    def run(self, progress: Progress = silent) -> Any:
        """Returns the `Results`. Each command's module is imported only when it runs: an audit does without torch."""
        command = "audit" if self.probabilities else "evaluate" if self.model else "fit"
        return resolve_name(f"raoloss.workflow.{_COMMANDS[command]}")(self, progress)


def stored_job(job: Job) -> dict[str, Any]:
    """As plain values, for `job_of`. Its paths hold from any folder, and it names no column that may be ignored."""
    kept = asdict(replace(job, columns=replace(job.columns, ignore=(), group=None)))
    paths = {name: kept[name] for name in ("data", "probabilities", "model", "against", "test", "hierarchy")}
    kept |= {name: str(Path(path).resolve()) for name, path in paths.items() if path and Path(path).exists()}
    return {name: value for name, value in kept.items() if name not in _NOT_STORED}


def job_of(settings: dict[str, Any], out: Path) -> Job:
    """Without its --ignore and --group, which `Run` finds again."""
    kept = settings["job"]
    columns = ColumnOptions(**kept["columns"] | {"labels": LabelOptions(**kept["columns"]["labels"])})
    reading = ReadOptions(**kept["reading"])
    return Job(**kept | {"out": out, "columns": columns, "reading": reading, "features": settings["shown"]})


def data_checksum(path: Path) -> str | None:
    """Of a file's bytes, or of a folder's names and sizes. A pipe has none."""
    if is_saved_dataset(path):  # its state has a fingerprint of the rows, and `datasets` adds caches beside it
        path = path / STATE
    if path.is_dir():
        listed = [(file.relative_to(path).parts, file.stat().st_size) for file in visible_files(path) if file.exists()]
        return hashlib.sha256(ascii(listed).encode()).hexdigest()
    return checksum(path) if path.is_file() else None
