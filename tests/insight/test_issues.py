from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import raoloss
from raoloss.insight import neighbours


def table(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    numbers = rng.standard_normal((n_rows, 4)) @ rng.standard_normal((4, 7)) + 0.2 * rng.standard_normal((n_rows, 7))
    frame = pd.DataFrame(numbers, columns=list("abcdefg"), index=[f"r{row}" for row in range(n_rows)])
    return frame.assign(kind=rng.choice(["x", "y", "z"], n_rows), number=np.arange(n_rows))


def texts(seed, n_rows=400):
    rng, syllables = np.random.default_rng(seed), ["ka", "lo", "mi", "ren", "tu", "sa", "ve", "don"]
    words = [first + second + third for first in syllables for second in syllables for third in ["", *syllables]]
    shares = 1 / np.arange(5, len(words) + 5)
    return [" ".join(rng.choice(words, rng.integers(12, 30), p=shares / shares.sum())) for _ in range(n_rows)]


def embedding(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n_rows, 30)) @ np.random.default_rng(99).standard_normal((30, 150))


@pytest.mark.parametrize("make", [table, texts, embedding, lambda seed: table(seed)[["a", "b"]]])
@pytest.mark.parametrize("seed", range(2))
def test_clean_rows_raise_few_alarms(make, seed):
    rows = make(seed)
    issues = raoloss.find_issues(rows[:300], rows[300:])
    assert list(issues) == ["outlier_score", "outlier", "near_duplicate_of", "in_test"]
    assert issues["outlier"].mean() <= 0.025
    assert issues["near_duplicate_of"].notna().mean() <= 0.01
    assert issues["in_test"].mean() <= 0.01


def test_a_table_s_faults_are_named_by_its_index_and_it_is_left_alone():
    X, columns = table(0), [*"abcdefg", "kind"]
    X.loc["r1", "c"] *= 1000
    X.loc["r2", columns[:6]] = np.nan
    X.loc["r20", columns] = X.loc["r10", columns]
    X.loc["r21", columns] = X.loc["r10", columns]
    X.loc["r21", "a"] += 0.5
    X.loc["r22", columns] = [*(X.loc["r11", columns[:-1]] + 0.005), X.loc["r11", "kind"]]
    before = X.copy()
    issues = raoloss.find_issues(X)
    assert set(issues["outlier_score"].nlargest(2).index) == {"r1", "r2"}
    assert issues.loc[["r1", "r2"], "outlier"].all()
    assert issues["near_duplicate_of"].dropna().to_dict() == {"r20": "r10", "r21": "r10", "r22": "r11"}
    assert not issues["in_test"].any()
    pd.testing.assert_frame_equal(X, before)


def test_test_rows_are_found_with_any_one_column_changed():
    rows = table(1)
    X, copies = rows[:500], rows[:9].copy()
    for place, name in enumerate(X):
        copies.iloc[place, place] = "new" if name == "kind" else 77
    issues = raoloss.find_issues(X, pd.concat([rows[500:], copies]).iloc[:, ::-1])
    assert issues.index[issues["in_test"]].tolist() == copies.index.tolist()


def test_a_text_is_found_with_a_word_changed_added_or_dropped_whatever_its_other_columns():
    X = pd.DataFrame({"text": texts(0), "shop": np.arange(400) % 3})
    first, second, third, fourth = X["text"][:4]
    copies = [f"{first.upper()}!", f"Here's {second}", third.partition(" ")[2], fourth.rpartition(" ")[0] + " zebra"]
    test = pd.DataFrame({"text": copies + texts(1, 50), "shop": 9})
    assert np.flatnonzero(raoloss.find_issues(X, test)["in_test"]).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(raoloss.find_issues(test, X)["in_test"]).tolist() == [0, 1, 2, 3]
    together = raoloss.find_issues(pd.concat([X, test], ignore_index=True))
    assert together["near_duplicate_of"].dropna().to_dict() == {400: 0, 401: 1, 402: 2, 403: 3}


def test_junk_texts_are_outliers():
    junk = ["", "???", "xq zzgh wpfj qqy bcx hhjw", "Dieser Satz hat hier nichts zu suchen, weil er deutsch ist"]
    assert raoloss.find_issues(junk + texts(0))["outlier"][:4].all()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix, lambda X: X.reshape(-1, 10, 5, 3)])
def test_vectors_in_any_form_show_their_copies_and_a_clump_of_blanks(form):
    X = embedding(0)
    X[20], X[21], X[30:38] = X[10], X[11] + 0.3, 0
    X[40] *= 4
    issues = raoloss.find_issues(form(X), form(X[50:52] + 0.1))
    assert issues["near_duplicate_of"].dropna().to_dict() == {20: 10, 21: 11} | dict.fromkeys(range(31, 38), 30)
    assert issues["outlier"][[*range(30, 38), 40]].all()
    assert np.flatnonzero(issues["in_test"]).tolist() == [50, 51]


def test_rows_that_only_share_a_subject_are_seldom_duplicates():
    rng = np.random.default_rng(0)
    subjects, spreads, which = embedding(1, 400), rng.lognormal(0.1, 0.45, (400, 1)), rng.integers(400, size=1200)
    X = subjects[which] + spreads[which] * embedding(2, 1200)
    assert raoloss.find_issues(X[:900], X[900:])["in_test"].sum() <= 6


def test_near_duplicates_are_found_where_they_are_half_of_the_rows():
    X = embedding(0)
    issues = raoloss.find_issues(np.r_[X, X[:200] + 0.25 * embedding(1, 200)])
    assert issues["near_duplicate_of"].dropna().to_dict() == dict(enumerate(range(200), 600))


def test_equal_rows_among_few_possible_ones_are_a_coincidence():
    X = pd.DataFrame(np.random.default_rng(0).choice(["a", "b", "c"], (700, 4)))
    issues = raoloss.find_issues(X[:500], X[500:])
    assert issues["near_duplicate_of"].notna().mean() < 0.1
    assert issues["in_test"].mean() < 0.1


@pytest.mark.parametrize(
    "X",
    [
        ["one text"],
        np.ones((50, 3)),
        np.zeros((50, 120)),
        ["?", "!!", ""] * 20,
        pd.DataFrame({"a": [1.5, np.nan] * 30}),
    ],
)
def test_degenerate_rows_have_no_outlier(X):
    assert not raoloss.find_issues(X, X)["outlier"].any()


def test_rows_that_cannot_be_compared_are_refused():
    with pytest.raises(raoloss.InputError, match="kind"):
        raoloss.find_issues(table(0), table(1).drop(columns="kind"))
    with pytest.raises(raoloss.InputError, match="shape"):
        raoloss.find_issues(embedding(0), embedding(1)[:, 1:])
    for X, test in [([], None), (None, None), ("data.csv", None), (["one text"], [])]:
        with pytest.raises(raoloss.InputError, match="no rows"):
            raoloss.find_issues(X, test)


def test_a_search_in_cells_finds_the_very_near_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "_CELL_ROWS", 100)
    monkeypatch.setattr(neighbours, "_LARGEST_CELL", 200)
    rng = np.random.default_rng(0)
    points = rng.standard_normal((1000, 8))
    points = np.r_[points, points[:200] + 0.01 * rng.standard_normal((200, 8))].astype(np.float32)
    distances, others = neighbours.nearest(points, np.arange(1200), 1000, 3)
    assert np.mean(others[1000:, 0] == np.arange(200)) > 0.95
    assert (distances[1000:, 0] >= cdist(points[1000:], points[:1000]).min(axis=1) - 1e-3).all()


def test_paths_of_images_are_compared_by_their_embeddings(monkeypatch, tmp_path):
    vectors = embedding(0, 100)
    vectors[9] = vectors[4] + 0.1
    encoder = SimpleNamespace(embed_images=lambda paths: vectors[[int(Path(path).stem) for path in paths]])
    monkeypatch.setattr("raoloss.features.choice.Encoder", lambda *_, **__: encoder)
    monkeypatch.delenv("RAOLOSS_ENCODER")
    paths = [tmp_path / f"{number}.PNG" for number in range(100)]
    assert raoloss.find_issues(paths)["near_duplicate_of"].dropna().to_dict() == {9: 4}
    captioned = pd.DataFrame({"path": paths, "caption": "the same words under every one of the pictures"})
    assert raoloss.find_issues(captioned, column_types={"path": "image"})["near_duplicate_of"].count() == 1


def test_the_tail_of_one_skewed_column_is_no_outlier_but_a_slip_of_the_unit_is():
    amounts = np.random.default_rng(0).gamma(2, 30, (1500, 1))
    amounts[7] = 100 * amounts.mean()
    assert np.flatnonzero(raoloss.find_issues(amounts)["outlier"]).tolist() == [7]
