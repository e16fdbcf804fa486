import re

import numpy as np
import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.workflow.job import Job
from raoloss.workflow.reading.held_out import HeldOutData
from tests.tables.exported import made_up
from tests.tables.samples import tickets
from tests.workflow.reviewing import load_data


@pytest.fixture
def load(tmp_path):
    def load_frame(frame, separator=",", **columns):
        frame.to_csv(tmp_path / "data.csv", index=False, sep=separator)
        return load_data(tmp_path / "data.csv", "Team", **columns)

    return load_frame


def used(schema):
    return {column.name for column in schema.used}


def test_plain_copies_of_the_label_are_left_out_and_strong_features_are_pointed_out(load):
    frame = tickets(200)
    codes = pd.factorize(frame["team"])[0]
    frame = frame.assign(
        old=frame["team"].str.upper(), team_code=codes, floor=2 * codes + frame.index % 2, guess=frame["team"]
    )
    frame.loc[0, "old"], frame.loc[:40, "guess"] = "other", "billing"
    schema = load(frame).schema()
    assert [column.name for column in schema.columns if column.reason == "restates the label"] == ["old", "team_code"]
    assert {"floor", "guess"} <= used(schema)
    assert re.findall("Column '(.*?)'", " ".join(schema.notes)) == ["old", "team_code", "amount", "floor", "guess"]
    assert "old" in used(load(frame, types={"old": "category"}, ignore=["team_code"]).schema())


def test_rows_are_grouped_by_a_named_key_or_a_repeated_id_even_if_ignored(load):
    frame = tickets(60).assign(site=np.arange(60) % 7, record=np.arange(60) // 2)
    data = load(frame, group="Site", id="record")
    assert list(data.groups) == ["site", "record"]
    assert not {"site", "record"} & used(data.schema())
    assert list(load(frame, group="site", ignore=["site"]).groups) == ["ignored column 1"]
    assert list(load(frame.assign(record=range(60)), id="record").groups) == []


@pytest.mark.parametrize(("n_people", "n_keys"), [(1, 15), (3, 29), (3, 15)])
def test_different_records_that_share_an_id_stay_apart(tmp_path, n_people, n_keys):
    rows, path = pd.DataFrame(made_up(30, n_people)).drop(columns="counts"), tmp_path / "answers.csv"
    rows.assign(item=rows["item"] % n_keys).to_csv(path, index=False)
    data = load_data(path, "label", "item", annotator="person")
    assert data.features["text"].tolist() == rows["text"].unique().tolist()
    assert "were kept apart" in data.notes[0]


def test_embeddings_and_bytes_are_no_obstacle(tmp_path):
    tickets().assign(vector=[[0.5, 1.5]] * 60, blob=b"\xff").to_parquet(tmp_path / "data.parquet")
    data = load_data(tmp_path / "data.parquet", "team")
    assert [column.kind for column in data.schema().columns[-2:]] == ["vector", "ignored"]


def test_a_constant_column_is_no_copy_of_a_lopsided_label(load):
    assert load(tickets(200).assign(team=["a"] * 196 + ["b"] * 4, label_source="crowd")).schema().notes == ()


def test_a_sorted_file_s_running_number_is_no_feature(load):
    frame = tickets().sort_values("team").assign(n=range(1, 61))
    assert [column.name for column in load(frame).schema().used] == ["amount", "channel", "message", "opened"]


def test_commas_between_fields_mean_decimal_points_unless_cells_say_otherwise(load):
    def counts(frame, separator=",", **columns):
        data = load(frame, separator, **columns)
        return data.schema().parse(data.features)["amount"].tolist()[:2]

    frame = tickets().assign(amount=["1,200", "950"] * 30)
    assert counts(frame) == [1200, 950]
    assert counts(frame.assign(price="2,5")) == [1.2, 950]
    assert counts(frame, ";", decimal=",") == [1.2, 950]
    with pytest.raises(InputError, match="--decimal"):
        counts(frame, ";")


def test_test_labels_are_matched_to_the_classes(load, tmp_path):
    data, path = load(tickets()), tmp_path / "test.csv"
    tickets(4).assign(team=["BILLING", None, "legal", "café"]).to_csv(path, index=False)
    test = HeldOutData(Job("", tmp_path, data.columns, test=str(path)), data)
    assert (list(test.label_texts), len(test.cells)) == (["billing", "legal", "café"], 3)
    assert "'legal'" in test.notes[0]
    tickets(4).drop(columns="amount").to_csv(path, index=False)
    with pytest.raises(InputError, match=r"test\.csv: There is no column 'amount'"):
        HeldOutData(Job("", tmp_path, data.columns, test=str(path)), data)
