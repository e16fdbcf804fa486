import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests.cli.running import run

QUICK = ["--label", "species", "--seeds", 1, "--epochs", 5, "--hidden", 0, "--learning-rates", "1e-6,0.1"]


@pytest.fixture(autouse=True)
def flowers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris = load_iris(as_frame=True)
    frame = iris.data.assign(species=iris.target_names[iris.target])
    frame.to_csv("iris.csv", index=False)
    return frame


def test_a_messy_file_gives_the_results_of_a_clean_one(flowers):
    messy = flowers.assign(species=np.where(flowers.index % 9, flowers["species"], flowers["species"].str.upper()))
    messy.to_csv("messy.csv", index=False, sep=";", decimal=",")
    clean, other = (run("compare", name, *QUICK, "--noise-rates", 0.2) for name in ("iris.csv", "messy.csv"))
    assert (clean.status, clean.output) == (0, other.output)
    assert "given labels of 30 held-out rows, which may be wrong too" in clean.output
    assert "Uniform, 20% wrong" in clean.output
    assert "0.1*" in clean.output
    assert (pd.read_csv("raoloss-compare/results.csv")["stopped_accuracy"] > 0.6).all()


def test_a_hierarchy_and_a_test_file(flowers, tmp_path):
    (tmp_path / "tree.csv").write_text("label,parent\nsetosa,small\nversicolor,large\nvirginica,large\n")
    flowers[::3].to_parquet("test.parquet")
    result = run("compare", "iris.csv", *QUICK, "--noise-rates", 0, "--hierarchy", "tree.csv", "--test", "test.parquet")
    assert result.status == 0
    for expected in ("the labels of 50 test rows", "curved-fisher-rao", "outside group"):
        assert expected in result.output


def test_plain_table_holds_for_the_test_file_too(flowers):
    batch = flowers.rename(columns={"species": "Answer.species"}).assign(HITId=flowers.index // 2, WorkerId="w")
    batch.assign(AssignmentStatus=["Approved", "Rejected"] * 75).to_csv("batch.csv", index=False)
    options = ["--label", "Answer.species", "--noise-rates", 0, "--plain-table", "--test", "batch.csv"]
    assert "the labels of 150 test rows" in run("compare", "batch.csv", *QUICK[2:], *options).output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["results.csv", "--out", "."], "is an input"),
        (["iris.csv", "--noise-rates", "20%"], "--noise-rates takes numbers"),
        (["iris.csv", "--losses", "hinge"], "loss must be one of"),
    ],
)
def test_mistakes_get_one_line(flowers, arguments, message):
    flowers.to_csv("results.csv", index=False)
    result = run("compare", *arguments, *QUICK)
    assert (result.status, result.errors.count("\n")) == (1, 1)
    assert message in result.errors
