"""Label Studio's exports, as the converter of `label_studio_sdk` 2.1 writes them.

JSON has a record for each task, with the annotations inside it. JSON-MIN, CSV and TSV have a row for each annotation.
"""

from typing import Any

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.exports.roles import class_answers, with_roles
from raoloss.tables.nested import with_value
from raoloss.tables.views import Edits, Export, Respelled, Taken, View

_TOOL, _KEY, _ANNOTATOR, _DATA = "Label Studio", "id", "completed_by", "data."
_IN_EVERY_ROW = (_KEY, "annotator", "annotation_id", "lead_time")
_IN_ROWS = (*_IN_EVERY_ROW, "created_at", "updated_at", "agreement", "history")
_TYPES_OF_CLASSES = ("choices", "taxonomy", "rating")

Annotation = dict[str, Any]


def read_rows(records: View, asked: str | None) -> View | None:
    """JSON-MIN, CSV or TSV, which do not say which columns are answers and which are the task's data."""
    view = Respelled(records, _IN_ROWS)
    frame = view.frame
    if not set(_IN_EVERY_ROW) <= set(frame):
        return None
    own = [name for name in frame if name.partition(".")[0] in _IN_ROWS]
    others = [name for name in frame if name not in own]
    # A task that nobody has annotated has its data, and no answers.
    is_open = frame["annotation_id"].isna() & frame[others].notna().any(axis=1)
    possible = [name for name in others if frame[name][is_open].isna().all() and not name.startswith("_data_")]
    answers = _answers_by_order(frame) or [
        name for name in possible if is_open.any() and frame[name][~is_open].notna().all()
    ]
    export = Export(_TOOL, _KEY, "annotator", None, answers, own)
    return with_roles(view, export, asked, others if asked else _answers_by_order(frame) or possible)


def _answers_by_order(frame: pd.DataFrame) -> list[str]:
    """JSON-MIN has a task's data, its ID, the answers and the annotator, in this order. CSV sorts the columns.

    If the data has an `id` too, the task's ID takes its place, and more of the data may follow.
    """
    names = list(frame)
    start, end = names.index(_KEY), names.index("annotator")
    between = frame[names[start + 1 : end] if start else []].items()
    return [name for name, cells in between if cells.isna().any() or len(class_answers(cells, frame[_KEY]))]


def read_tasks(records: View, asked: str | None) -> View | None:
    """JSON."""
    stored = records.frame
    field = next((name for name in ("annotations", "completions") if name in stored), None)
    if not field or not any(name.startswith(_DATA) for name in stored) or not _holds_annotations(stored[field]):
        return None
    tasks = _Annotations(records, field)
    own = [name for name in tasks.frame if not name.startswith(_DATA)]
    if asked and not match_name(tasks.controls, asked) and match_name(stored, asked):
        # The label is the task's own, so there is a row for each task.
        return with_roles(View(records), Export(_TOOL, _KEY, None, None, [], own), asked)
    answers = list(tasks.controls)
    truths = frozenset(row for row, annotation in enumerate(tasks.given) if annotation.get("ground_truth"))
    of_classes = [name for name in answers if tasks.controls[name].get("type") in _TYPES_OF_CLASSES]
    export = Export(_TOOL, _KEY, _ANNOTATOR, None, answers, own, verified_rows=truths)
    return with_roles(tasks, export, asked, answers if asked else of_classes or answers)


class _Annotations(Taken):
    """A row for each annotation, and one for a task that has none. Each control of the form is a column."""

    def __init__(self, source: View, field: str) -> None:
        self._field, self._cells = field, [cell or [] for cell in source.frame[field]]
        counted = ([place for place, one in enumerate(cell) if not _is_skipped(one)] for cell in self._cells)
        self._places = [
            (task, place) for task, places in enumerate(counted) for place in places or [len(self._cells[task])]
        ]
        super().__init__(source, [task for task, _ in self._places])
        self.given: list[Annotation] = [[*self._cells[task], {}][place] for task, place in self._places]
        results = [result for annotation in self.given for result in _results(annotation).values()]
        # A control may ask about the whole item and about regions of it. Only a region's value has a position too.
        self._of_items = {result["from_name"] for result in results if len(result["value"]) == 1}
        self.controls = {result["from_name"]: result for result in results}
        """One result of each control, by the control's name."""
        columns = {_ANNOTATOR: list(map(_annotator, self.given))}
        for name in self.controls:
            columns[name] = [list(self._values(annotation, name).values()) or None for annotation in self.given]
        if _KEY not in self.frame:
            self.frame.insert(0, _KEY, [task + 1 for task in self._rows])
        self.frame = self.frame.assign(**{name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
        if n_skipped := sum(_is_skipped(annotation) for cell in self._cells for annotation in cell):
            self.notes.append(f"Annotations that were skipped count as no answer: {n_skipped:,}.")

    def _values(self, annotation: Annotation, control: str) -> dict[int, Any]:
        """The control's answers, by their places among the annotation's results."""
        own = {place: one["value"] for place, one in _results(annotation).items() if one["from_name"] == control}
        return {place: value for place, value in own.items() if len(value) == 1 or control not in self._of_items}

    def _source_edits(self, edits: Edits) -> Edits:
        found = dict(super()._source_edits({name: edits[name] for name in edits if name not in self.controls}))
        # An import drops the fields that it does not know, except those in a task's data.
        found |= {_DATA + name: found[name] for name in found if "." not in name}
        changed: dict[int, Any] = {}
        for name in self.controls.keys() & edits:
            control = {key: self.controls[name].get(key) for key in ("from_name", "to_name", "type")}
            for row, values in edits[name].items():
                (task, place), results = self._places[row], self.given[row].get("result") or []
                for at, value in zip(self._values(self.given[row], name) or [len(results)], values, strict=True):
                    result = [*results, control][at] | {"value": value}
                    changed[task] = with_value(changed.get(task, self._cells[task]), (place, "result", at), result)
        return found | ({self._field: changed} if changed else {})


def _holds_annotations(column: pd.Series) -> bool:
    cells = column.dropna()
    return all(isinstance(cell, list) and all(isinstance(one, dict) for one in cell) for cell in cells) and any(
        "result" in annotation for cell in cells for annotation in cell
    )


def _is_skipped(annotation: Annotation) -> bool:
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _results(annotation: Annotation) -> dict[int, dict[str, Any]]:
    """By their places. A relation between regions is a result too, but of no control."""
    results = enumerate(annotation.get("result") or [])
    return {
        at: one
        for at, one in results
        if isinstance(one, dict) and "from_name" in one and isinstance(one.get("value"), dict)
    }


def _annotator(annotation: Annotation) -> Any:
    user = annotation.get(_ANNOTATOR)
    return user.get("email") or user.get("id") if isinstance(user, dict) else user
