"""Values that an expression names: found, written back, and suggested."""

import json
import re

import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.tables import clean_labels, open_table
from raoloss.tables.labels.wrapped import wrapped_labels

NAMES = ["owl", "wren", "owl", "wren", "crow", "crow"]


def chat(name, row):
    """The question is at times the same as the answer, and must not be taken for it."""
    turns = [("user", name if row % 2 == 0 else f"call {row}"), ("bot", name)]
    return {"turns": [{"role": role, "content": content} for role, content in turns]}


RECORDS = {
    "turns[1].content": chat,
    "Turns[-1].content": chat,
    "turns[?role == 'bot'].content": chat,
    "reply.body.choices[0].text": lambda name, row: {"reply": {"body": {"choices": [{"text": name, "n": row}]}}},
    '"my votes"[0]."class-name"': lambda name, row: {"my votes": [{"class-name": name, "by": "ann"}]},
    "marks[*].name": lambda name, row: {"marks": [{"at": at, "name": name} for at in range(1 + row % 3)]},
    "max_by(ranked, &score).name": lambda name, row: {
        "ranked": [{"name": "owl", "score": 0.25}, {"name": name, "score": 0.75}]
    },
}


def write(records, path):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record, separators=(" , ", ":")) + "\n" for record in records))
    elif path.suffix == ".parquet":
        pd.DataFrame(records).to_parquet(path)
    else:  # with the lists as Python or as JSON spells them
        spelled = repr if path.suffix == ".csv" else json.dumps
        frame = pd.json_normalize(records).map(lambda cell: spelled(cell) if isinstance(cell, list) else cell)
        frame.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
    return path


def corrected(path, expression, changes):
    """The classes that the file has, and a copy with the changes."""
    with open_table(path, expect=[expression]) as table:
        frame = table.read(expression)
        cells = wrapped_labels(frame[expression], changes)
        table.copy_with(expression, cells, copy := path.with_stem("copy"))
        assert table.changes_in(copy, expression).keys() == changes.keys()
        assert list(frame) == list(next(table.chunks())) == ["x", expression]
    return clean_labels(frame[expression]).texts.tolist(), copy


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "tsv"])
@pytest.mark.parametrize("expression", RECORDS)
def test_a_correction_goes_where_the_expression_found_the_label(tmp_path, expression, suffix):
    records = [{"x": row} | RECORDS[expression](name, row) for row, name in enumerate(NAMES)]
    found, copy = corrected(write(records, tmp_path / f"data.{suffix}"), expression, {2: "crow"})
    assert found == NAMES
    records[2] = {"x": 2} | RECORDS[expression]("crow", 2)
    if "turns" in records[2]:
        records[2]["turns"][0]["content"] = "owl"
    right = write(records, tmp_path / f"right.{suffix}")
    if suffix == "parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(copy), pd.read_parquet(right))
    else:
        assert copy.read_text() == right.read_text()


@pytest.mark.parametrize("empty", [{}, {"votes": None}, {"votes": []}, {"votes": [{}]}, {"votes": [{"name": None}]}])
def test_a_row_without_a_label_gets_one_and_nothing_of_another_row(tmp_path, empty):
    records = [{"x": 0} | empty, *({"x": 1, "votes": [{"by": "ann", "name": name}]} for name in NAMES)]
    found, copy = corrected(write(records, tmp_path / "data.jsonl"), "votes[0].name", {0: "owl"})
    assert found == ["", *NAMES]
    assert json.loads(copy.read_text().splitlines()[0]) == {"x": 0, "votes": [{"name": "owl"}]}


def test_a_record_of_ids_is_not_taken_for_votes():
    column = pd.Series([{"class_id": row % 3, "user_id": 1 + row % 2} for row in range(12)], name="vote")
    with pytest.raises(InputError, match=r"'vote\.class_id'"):
        clean_labels(column)


def test_a_computed_value_cannot_be_corrected(tmp_path):
    path = write([{"x": row} | chat(name, row) for row, name in enumerate(NAMES)], tmp_path / "data.jsonl")
    with pytest.raises(InputError, match=r"Cannot correct .* no place of 'turns'"):
        corrected(path, "join('-', turns[1:2].[role, content][])", {2: "crow"})


@pytest.mark.parametrize(
    ("label", "record"),
    [
        ("turns", chat),
        ("turns[5].content", chat),
        ("reply", RECORDS["reply.body.choices[0].text"]),
        ("my votes", RECORDS['"my votes"[0]."class-name"']),
        ("vote", lambda name, row: {"vote": [{"name": "ann", "topic": name}]}),
        ("votes[*].said", lambda name, row: {"votes": [{"said": name}, {"said": "owl"}]}),
        ("spans", lambda name, row: {"spans": [[0, row, name]]}),
    ],
)
def test_where_a_label_is_not_plain_the_error_shows_an_expression_that_works(tmp_path, label, record):
    path = write([{"x": row} | record(name, row) for row, name in enumerate(NAMES * 3)], tmp_path / "data.jsonl")

    def classes(name):
        with open_table(path, expect=[name]) as table:
            return clean_labels(table.read(name)[name]).texts.tolist()

    with pytest.raises(InputError, match="with an expression") as error:
        classes(label)
    assert classes(re.search("expression, such as '(.*?)'", str(error.value))[1]) == NAMES * 3
