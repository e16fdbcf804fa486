"""Label Studio's exports, as the converter of `label_studio_sdk` 2.1 writes them.

JSON has a record for each task, with the annotations inside it. JSON-MIN, CSV and TSV have a row for each annotation.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.exports.roles import class_answers, with_roles
from raoloss.tables.nested import with_value
from raoloss.tables.views import Edits, Respelled, View

_TOOL, _KEY, _ANNOTATOR = "Label Studio", "id", "completed_by"
_IN_EVERY_ROW = (_KEY, "annotator", "annotation_id", "lead_time")
_IN_ROWS = (*_IN_EVERY_ROW, "created_at", "updated_at", "agreement", "history")
_TYPES_OF_CLASSES = ("choices", "taxonomy", "rating")

Annotation = dict[str, Any]


def read_rows(stored: pd.DataFrame, asked: str | None) -> View | None:
    """JSON-MIN, CSV or TSV."""
    view = Respelled(stored, _IN_ROWS)
    stored = view.frame
    if not set(_IN_EVERY_ROW) <= set(stored):
        return None
    own = [name for name in stored if name.partition(".")[0] in _IN_ROWS]
    others = [name for name in stored if name not in own]
    return with_roles(
        view,
        _TOOL,
        key=_KEY,
        annotator="annotator",
        answers=(answers := _answers_by_order(stored)),
        bookkeeping=own,
        asked=asked,
        candidates=answers if answers and not asked else others,
    )


def _answers_by_order(stored: pd.DataFrame) -> list[str]:
    """JSON-MIN has a task's data, its ID, the answers and the annotator, in this order. CSV sorts the columns.

    If the data has an `id` too, the task's ID takes its place, and more of the data may follow.
    """
    names = list(stored)
    start, end = names.index(_KEY), names.index("annotator")
    if not 0 < start < end:
        return []
    between = stored[names[start + 1 : end]].items()
    return [name for name, cells in between if cells.isna().any() or len(class_answers(cells, stored[_KEY]))]


def read_tasks(stored: pd.DataFrame, asked: str | None) -> View | None:
    """JSON."""
    field = next((name for name in ("annotations", "completions") if name in stored), None)
    if not field or not any(name.startswith("data.") for name in stored) or not _holds_annotations(stored[field]):
        return None
    tasks = _Tasks(stored, field)
    own = [name for name in tasks.frame if not name.startswith("data.")]
    if asked and not match_name(tasks.controls, asked) and match_name(stored, asked):
        view, answers = View(stored), []  # the label is the task's own, so there is a row for each task
    else:
        view, answers = tasks, list(tasks.controls)
    of_classes = [name for name in answers if tasks.controls[name].get("type") in _TYPES_OF_CLASSES]
    return with_roles(
        view,
        _TOOL,
        key=_KEY,
        annotator=_ANNOTATOR,
        answers=answers,
        bookkeeping=own,
        asked=asked,
        candidates=answers if asked else of_classes or answers,
    )


class _Tasks(View):
    """A row for each annotation, and one for a task that has none. Each control of the form is a column."""

    def __init__(self, source: pd.DataFrame, field: str) -> None:
        super().__init__(source)
        self._field, self._annotations = field, [cell or [] for cell in source[field]]
        self._places: list[tuple[int, int | None]] = []
        for task, annotations in enumerate(self._annotations):
            places = [place for place, annotation in enumerate(annotations) if not _is_skipped(annotation)]
            self._places += [(task, place) for place in places] or [(task, None)]
        given: list[Annotation] = [
            {} if place is None else self._annotations[task][place] for task, place in self._places
        ]
        self.controls = {result["from_name"]: result for annotation in given for result in _results(annotation)}
        """One result of each control, by the control's name."""
        columns = {_ANNOTATOR: [_annotator(annotation) for annotation in given]}
        for name in self.controls:
            columns[name] = [[result.get("value") for result in _results(one, name)] or None for one in given]
        frame = source.iloc[[task for task, _ in self._places]].reset_index(drop=True)
        if _KEY not in frame:
            frame.insert(0, _KEY, [task + 1 for task, _ in self._places])
        self.frame = frame.assign(**{name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
        if n_skipped := sum(_is_skipped(annotation) for cell in self._annotations for annotation in cell):
            self.notes.append(f"Annotations that were skipped count as no answer: {n_skipped:,}.")

    def _source_edits(self, edits: Edits) -> Edits:
        found: dict[str, dict[int, Any]] = defaultdict(dict)
        for name, cells in edits.items():
            for row, cell in cells.items():
                task, place = self._places[row]
                if name in self.controls:
                    annotations = found[self._field].get(task, self._annotations[task])
                    found[self._field][task] = self._with_values(annotations, place, name, cell)
                else:
                    found[name].setdefault(task, cell)
        return found

    def _with_values(self, annotations: list[Annotation], place: int | None, name: str, values: list[Any]) -> Any:
        if place is None:
            annotations, place = [*annotations, {"result": []}], len(annotations)
        results, remaining = annotations[place].get("result") or [], list(values)
        kept = [
            result | {"value": remaining.pop(0)} if result.get("from_name") == name else result
            for result in results
            if remaining or result.get("from_name") != name
        ]
        control = {key: self.controls[name].get(key) for key in ("from_name", "to_name", "type")}
        return with_value(annotations, (place, "result"), kept + [control | {"value": value} for value in remaining])


def _holds_annotations(column: pd.Series) -> bool:
    cells = column.dropna()
    return all(isinstance(cell, list) and all(isinstance(one, dict) for one in cell) for cell in cells) and any(
        "result" in annotation for cell in cells for annotation in cell
    )


def _is_skipped(annotation: Annotation) -> bool:
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _results(annotation: Annotation, control: str | None = None) -> Iterator[dict[str, Any]]:
    """A relation between regions is a result too, but of no control."""
    results = (result for result in annotation.get("result") or [] if isinstance(result, dict))
    return (result for result in results if "from_name" in result and control in (None, result["from_name"]))


def _annotator(annotation: Annotation) -> Any:
    user = annotation.get(_ANNOTATOR)
    return user.get("email") or user.get("id") if isinstance(user, dict) else user
