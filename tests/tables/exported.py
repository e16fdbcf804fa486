"""The same answers, as each labelling tool exports them."""

import csv
import io
import json
import zipfile
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

WORDS = {
    "fruit": ["pear", "plum", "melon", "cherry"],
    "tool": ["saw", "drill", "hammer", "chisel"],
    "bird": ["wren", "heron", "finch", "crow"],
}
CLASSES, PEOPLE = list(WORDS), ["ana", "bo", "cy"]
TIME = "2024-03-05T10:00:00.000000Z"


class Answer(NamedTuple):
    item: int
    text: str
    person: str
    label: str
    counts: bool = True


def made_up(n_items, n_people):
    """Item i is of class i % 3. Everyone mislabels item 0, `cy` every fourth item too, and `bo` skips item 1."""
    rng, answers = np.random.default_rng(0), []
    for item in range(n_items):
        filler = rng.choice(["old", "near", "small", "with", "from", "green", "seen", "über"], 4)
        text = " ".join([*rng.choice(WORDS[CLASSES[item % 3]], 3), *filler])
        for person in PEOPLE[:n_people]:
            is_wrong = item == 0 or (person == "cy" and item % 4 == 0)
            answers.append(Answer(item, text, person, CLASSES[(item + is_wrong) % 3], (item, person) != (1, "bo")))
    return answers


def _csv(rows, names, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, names, **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def _result(label):
    return {"value": {"choices": [label]}, "id": "r1", "from_name": "topic", "to_name": "text", "type": "choices"}


def label_studio_tasks(answers):
    tasks = {}
    for number, answer in enumerate(answers):
        guess = {"id": answer.item, "score": 0.9, "model_version": "v1", "result": [_result(answer.label)]}
        task = {"id": 100 + answer.item, "annotations": [], "drafts": [], "predictions": [guess]}
        task |= {"data": {"text": answer.text}, "meta": {}, "created_at": TIME, "inner_id": answer.item + 1}
        remark = {"value": {"text": [f"remark {number}"]}, "from_name": "why", "to_name": "text", "type": "textarea"}
        tasks.setdefault(answer.item, task | {"project": 7, "agreement": 50.0 + answer.item % 3})["annotations"].append(
            {
                "id": number,
                "completed_by": PEOPLE.index(answer.person) + 1,
                "result": [_result(answer.label), *[remark] * (number % 5 == 0)],
                "was_cancelled": not answer.counts,
                "lead_time": 1.5 + number % 7,
            }
        )
    return json.dumps(list(tasks.values()), separators=(",", ":"))


def _label_studio_rows(answers):
    return [
        {"text": answer.text, "id": 100 + answer.item, "topic": answer.label}
        | {"annotator": PEOPLE.index(answer.person) + 1, "annotation_id": number, "created_at": TIME}
        | {"updated_at": TIME, "lead_time": 1.5 + number % 7, "agreement": 50.0 + answer.item % 3}
        for number, answer in enumerate(answers)
        if answer.counts
    ]


def label_studio_min(answers):
    return json.dumps(_label_studio_rows(answers), indent=2, ensure_ascii=False)


def label_studio_csv(answers):
    rows = _label_studio_rows(answers)
    return _csv(rows, sorted(rows[0]), quoting=csv.QUOTE_NONNUMERIC)


def doccano_files(answers, suffix):
    rows = defaultdict(list)
    for answer in answers:
        label, comments = [answer.label] * answer.counts, ["unsure"] * (answer.item == 2)
        if suffix == "csv":
            label, comments = "#".join(label), "#".join(comments)
        rows[answer.person].append({"id": 100 + answer.item, "text": answer.text, "label": label, "Comments": comments})
    frames = {f"{person}.{suffix}": pd.DataFrame(own) for person, own in rows.items()}
    if suffix == "csv":
        return {name: frame.to_csv(index=False) for name, frame in frames.items()}
    lines = suffix == "jsonl"
    return {name: frame.to_json(orient="records", force_ascii=False, lines=lines) for name, frame in frames.items()}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def _prodigy_task(answer):
    task = {"text": answer.text, "meta": {"score": 0.3 * CLASSES.index(answer.label)}}
    task |= {"_input_hash": 7919 * answer.item - 10**9, "_task_hash": 104729 * answer.item, "_timestamp": 1709632800}
    return task | {"_annotator_id": f"set-{answer.person}", "_session_id": f"set-{answer.person}"}


def prodigy_choice(answers):
    form = {"options": [{"id": name, "text": name} for name in CLASSES], "_view_id": "choice"}
    form |= {"config": {"choice_style": "single"}}
    return _lines(
        _prodigy_task(answer) | form | {"accept": [answer.label], "answer": "accept" if answer.counts else "ignore"}
        for answer in answers
    )


def prodigy_proposals(answers):
    """The annotator accepts or rejects one class at a time."""
    return _lines(
        _prodigy_task(answer) | {"label": answer.label, "answer": "accept" if answer.counts else "reject"}
        for answer in answers
    )


def prodigy_binary(answers):
    return _lines(
        _prodigy_task(answer)
        | {"label": "BIRD", "answer": ("accept" if answer.label == "bird" else "reject") if answer.counts else "ignore"}
        for answer in answers
    )


FORMS = {
    "classifier": lambda label: {"Answer.topic.label": label},
    "radio buttons": lambda label: {f"Answer.topic.{name}": str(name == label).lower() for name in CLASSES},
    "unnamed buttons": lambda label: {f"Answer.{name}.on": str(name == label).lower() for name in CLASSES},
    "one cell": lambda label: {"Answer.taskAnswers": json.dumps([{"topic": {"label": label}, "why": "n/a"}])},
}


def mechanical_turk(answers, form="classifier"):
    """As in its real files, the rows lack the header's last two fields."""
    rows = [
        {"HITId": f"3H{answer.item:04}X", "Title": "Sort the text", "Reward": "$0.02", "AssignmentId": f"3A{number}"}
        | {"WorkerId": f"A{answer.person.upper()}", "AssignmentStatus": "Approved" if answer.counts else "Rejected"}
        | {"SubmitTime": f"Tue Mar 05 10:{number % 60:02}:00 PST 2024", "WorkTimeInSeconds": 3 + number % 11}
        | {"LifetimeApprovalRate": "100% (9/9)", "Input.text": answer.text}
        | FORMS[form](answer.label)
        for number, answer in enumerate(answers)
    ]
    return _csv(rows, list(rows[0]), quoting=csv.QUOTE_ALL).replace("\r\n", ',"Approve","Reject"\r\n', 1)


EXPORTS = {
    "label-studio.json": label_studio_tasks,
    "label-studio-min.json": label_studio_min,
    "label-studio.csv": label_studio_csv,
    "doccano-jsonl.zip": lambda answers: zipped(doccano_files(answers, "jsonl")),
    "doccano-json.zip": lambda answers: zipped(doccano_files(answers, "json")),
    "doccano-csv.zip": lambda answers: zipped(doccano_files(answers, "csv")),
    "doccano-unpacked": lambda answers: doccano_files(answers, "jsonl"),
    "prodigy-choice.jsonl": prodigy_choice,
    "prodigy-proposals.jsonl": prodigy_proposals,
    **{f"turk {form}.csv": lambda answers, form=form: mechanical_turk(answers, form) for form in FORMS},
}


def save(content, path):
    if isinstance(content, dict):
        path.mkdir()
        for name, text in content.items():
            save(text, path / name)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
