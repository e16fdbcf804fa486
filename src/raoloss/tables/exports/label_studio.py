"""Label Studio's exports, as the converter of `label_studio_sdk` 2.1 writes them.

JSON has a record for each task, with the annotations inside it. JSON-MIN, CSV and TSV have a row for each annotation.
"""

from dataclasses import replace
from typing import Any

from raoloss.cells.names import match_name, name_key
from raoloss.tables.nested import JsonObject, with_value
from raoloss.tables.views import Edits, Export, RowCells, View

_TOOL, _KEY, _ANNOTATOR, _DATA = "Label Studio", "id", "completed_by", "data."
_IN_EVERY_ROW = (_KEY, "annotator", "annotation_id", "lead_time")
_IN_ROWS = {name_key(name) for name in (*_IN_EVERY_ROW, "created_at", "updated_at", "agreement", "history")}


def read_rows(view: View, asked: str | None) -> View | None:
    """JSON-MIN, CSV or TSV. Only a task that nobody has annotated shows which columns are answers: it lacks them."""
    frame = view.frame
    key, annotator, annotation, _ = found = [match_name(frame, name) for name in _IN_EVERY_ROW]
    if not all(found):
        return None
    own = [name for name in frame if name_key(name).partition(".")[0] in _IN_ROWS]
    others = frame.drop(columns=own)
    open_tasks = others[frame[annotation].isna()].dropna(how="all")
    answers = [name for name in others if len(open_tasks) and open_tasks[name].isna().all()]
    return replace(view, export=Export(_TOOL, key, annotator, answers, own))


def read_tasks(view: View, asked: str | None) -> View | None:
    """JSON. Each control of the form becomes a column."""
    stored = view.frame
    field = next((name for name in ("annotations", "completions") if name in stored), None)
    if not field or not any(name.startswith(_DATA) for name in stored):
        return None
    lists = stored[field].dropna()
    is_sound = all(isinstance(own, list) and all(isinstance(one, dict) for one in own) for own in lists)
    if not (is_sound and any(_results(one) for own in lists for one in own)):
        return None
    rows = _by_annotation(view, field)
    controls = {result["from_name"]: result for one in rows.frame[field] for result in _results(one).values()}
    own = [name for name in rows.frame if not name.startswith(_DATA)]
    if asked and not match_name(controls, asked) and match_name(stored, asked):  # the label is the task's own
        return replace(view, export=Export(_TOOL, _KEY, None, [], own))
    truths = frozenset(row for row, annotation in enumerate(rows.frame[field]) if annotation.get("ground_truth"))
    for control in controls.values():
        rows = _with_control(rows, field, control)
    return replace(rows, export=Export(_TOOL, _KEY, _ANNOTATOR, list(controls), own, verified_rows=truths))


def _by_annotation(view: View, field: str) -> View:
    """A row for each annotation that counts, with just that in `field`. A task that has none gets an empty one."""
    lists = [cell or [] for cell in view.frame[field]]
    counted = [
        [at for at, one in enumerate(own) if not (one.get("was_cancelled") or one.get("skipped"))] for own in lists
    ]
    places = [(task, at) for task, own in enumerate(counted) for at in own or [len(lists[task])]]
    annotations: list[JsonObject] = [[*lists[task], {}][at] for task, at in places]
    frame = view.frame.iloc[[task for task, _ in places]].reset_index(drop=True)
    frame = frame.assign(**{field: annotations, _ANNOTATOR: list(map(_annotator, annotations))})
    if _KEY not in frame:
        frame.insert(0, _KEY, [task + 1 for task, _ in places])

    def back(edits: Edits) -> Edits:
        found: dict[str, dict[int, Any]] = {name: {} for name in edits}
        for name, cells in edits.items():
            for row, cell in cells.items():
                task, at = places[row]
                found[name][task] = (
                    with_value(found[name].get(task, lists[task]), (at,), cell) if name == field else cell
                )
        # An import drops the fields that it does not know, except those in a task's data.
        return found | {_DATA + name: found[name] for name in found if "." not in name and name != field}

    n_skipped = sum(map(len, lists)) - sum(map(len, counted))
    return view.derived(frame, back).counting("Annotations that were skipped count as no answer", n_skipped)


def _with_control(view: View, field: str, example: JsonObject) -> View:
    """With the answers to the control that gave the result `example`, without the positions of any regions."""
    name, kind = example["from_name"], example.get("type")

    def values(annotation: JsonObject) -> dict[int, JsonObject]:
        return {at: result["value"] for at, result in _results(annotation).items() if result["from_name"] == name}

    # A control may ask about the whole item and about regions of it. The answers about the item then count alone.
    is_of_items = any(len(value) == 1 for one in view.frame[field] for value in values(one).values())

    def answers(annotation: JsonObject) -> dict[int, JsonObject]:
        own = {at: value for at, value in values(annotation).items() if len(value) == 1 or not is_of_items}
        return {at: {kind: value[kind]} if kind in value else value for at, value in own.items()}

    def write(row: RowCells, new: list[JsonObject]) -> RowCells:
        blank: JsonObject = {key: example.get(key) for key in ("from_name", "to_name", "type")} | {"value": {}}
        results = list(row[field].get("result") or [])
        for at, value in zip(answers(row[field]) or [len(results)], new, strict=False):
            result = [*results, blank][at]
            results[at : at + 1] = [result | {"value": result["value"] | value}]
        return {field: row[field] | {"result": results}}

    # An annotation that chose nothing has no result, and gives no tags. A task without one has no label.
    return view.with_column(name, (list(answers(one).values()) if one else None for one in view.frame[field]), write)


def _results(annotation: JsonObject) -> dict[int, JsonObject]:
    """By their places. A relation between regions is a result too, but of no control."""
    results = {at: one for at, one in enumerate(annotation.get("result") or []) if isinstance(one, dict)}
    return {at: one for at, one in results.items() if "from_name" in one and isinstance(one.get("value"), dict)}


def _annotator(annotation: JsonObject) -> Any:
    user = annotation.get(_ANNOTATOR)
    return user.get("email") or user.get("id") if isinstance(user, dict) else user
