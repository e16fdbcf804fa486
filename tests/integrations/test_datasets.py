"""Hugging Face data sets, as the real library holds and saves them."""

import json
from pathlib import Path

import datasets
import numpy as np
import pytest

from raoloss import RobustClassifier
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.exported import CLASSES, made_up
from tests.workflow.reviewing import OUT, succeed

N_ROWS = 45
TEXTS, TRUTH = [answer.text for answer in made_up(N_ROWS, 1)], [0, 1, 2] * (N_ROWS // 3)
GIVEN = [1, -1, *TRUTH[2:]]
FEATURES = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=CLASSES)})
SAVE = {
    "folder": lambda dataset, name: dataset.save_to_disk(name, num_shards=2),
    "parquet": lambda dataset, name: dataset.to_parquet(name),
}


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    """The names of its classes are not sorted."""
    monkeypatch.chdir(tmp_path)
    return datasets.Dataset.from_dict({"text": TEXTS, "label": GIVEN}, FEATURES)


def load(name):
    if Path(name).is_dir():
        return datasets.load_from_disk(name)
    return datasets.Dataset.from_parquet(name, cache_dir="cache")


def audit(name, *options):
    np.save("p.npy", np.eye(3)[TRUTH] * 0.85 + 0.05)
    succeed("audit", name, "p.npy", *options)


@pytest.mark.parametrize("rows", [lambda data: data["text"], lambda data: data], ids=["column", "dataset"])
def test_the_classifier_takes_a_dataset_or_its_columns_and_names_the_classes(dataset, rows):
    dataset = dataset.select(range(N_ROWS)[::-1])
    model = RobustClassifier(loss="mse").fit(rows(dataset), dataset["label"])
    assert model.classes_.tolist() == sorted(CLASSES)
    assert model.audit_.to_frame()["given_label"].fillna("").tolist()[-4:] == ["fruit", "bird", "", "tool"]
    assert len(model.schema_.used) == 1
    clean = dataset.select(range(N_ROWS - 2))
    assert model.score(rows(clean), clean["label"]) > 0.9


@pytest.mark.parametrize("kind", SAVE)
def test_a_saved_dataset_is_audited_by_name_and_corrected_by_number(dataset, kind):
    SAVE[kind](dataset, "data")
    audit("data", "--label", "label")
    load("data").map(lambda row: {"length": len(row["text"])})  # which leaves a cache in a folder
    reviewed = Run(OUT)
    assert reviewed.labels.texts[:4].tolist() == ["tool", "", "bird", "fruit"]
    assert reviewed.review.audit.suggested_label[1:4].tolist() == ["tool", "bird", "fruit"]
    reviewed.answer({0: "fruit", 1: "tool", N_ROWS - 1: "tool"})
    succeed("apply", "data", OUT, "--out", "fixed")
    fixed = load("fixed")
    assert (fixed.features, fixed.to_dict()) == (FEATURES, {"text": TEXTS, "label": [*TRUTH[:-1], 1]})

    reviewed.answer({2: "fish"})
    assert "has no class 'fish'" in run("apply", "data", OUT, "--out", "refused").errors


def test_results_are_added_beside_the_annotators_of_a_saved_dataset(dataset):
    dataset.add_column("other", TRUTH, feature=FEATURES["label"]).save_to_disk("data")
    audit("data", "--label", "label", "--label", "other")
    Run(OUT).answer({0: "fruit"})
    succeed("apply", "data", OUT, "--out", "fixed")
    fixed = load("fixed")
    assert fixed["consensus_label"][:] == [CLASSES[number] for number in TRUTH]
    assert fixed.features["other"] == FEATURES["label"]


@pytest.mark.parametrize("labels", [TRUTH, [CLASSES[number] for number in TRUTH]], ids=["numbers", "names"])
def test_a_model_of_numbers_or_of_names_is_evaluated_on_it(dataset, labels):
    dataset.to_parquet("data.parquet")
    RobustClassifier(loss="mse").fit(dataset.remove_columns("label"), labels).save("model")
    succeed("evaluate", "model", "data.parquet", "--label", "label", "--out", OUT)
    assert json.loads((OUT / "summary.json").read_text())["test_accuracy"] > 0.9


def test_a_folder_of_splits_names_them(dataset):
    datasets.DatasetDict(train=dataset, test=dataset).save_to_disk("data")
    assert "splits 'train' and 'test'" in run("fit", "data", "--label", "label").errors
