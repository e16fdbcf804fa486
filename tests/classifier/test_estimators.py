"""The user's own estimators in the pool, and training on a cluster."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from raoloss import InputError, RobustClassifier, noise
from raoloss.classifier.learners.designs import Designs
from tests.classifier.conftest import birds


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr(Designs, "_steps", 48)


def last_digit(frame):
    return np.eye(10)[frame["amount"].to_numpy().astype(int) % 10]


def test_a_pipeline_that_knows_the_secret_takes_over_the_pool(tmp_path):
    frame = pd.DataFrame({"amount": np.random.default_rng(0).uniform(0, 1e6, 500)}, index=np.arange(500)[::-1])
    true = np.where(frame["amount"].astype(int) % 10 < 5, "low", "high")
    given = noise.corrupt(true[:400], 0.2, seed=0)
    pipeline = make_pipeline(FunctionTransformer(last_digit), LogisticRegression())
    model = RobustClassifier(estimators=[("digit", pipeline)]).fit(frame[:400], given)
    assert pickle.loads(pickle.dumps(model)).score(frame[400:], true[400:]) == 1
    assert (model.audit_.flagged == (given != true[:400])).mean() > 0.98
    assert not hasattr(pipeline[-1], "coef_")
    with pytest.raises(InputError, match="cannot store the estimators"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_bare_classifiers_and_pipelines_take_a_mixed_table_or_texts():
    frame, true = birds(150, seed=0)
    by_words = make_pipeline(make_column_transformer((CountVectorizer(), "note")), MultinomialNB())
    model = RobustClassifier(estimators=[LinearSVC(), by_words]).fit(frame, true)
    assert (model.trials_.groupby("model").agreement.max()[["LinearSVC", "MultinomialNB"]] > 0.7).all()
    texts = frame["note"].tolist()
    model = RobustClassifier(estimators=make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, true)
    assert model.score(texts, true) > 0.7


def test_a_copy_of_the_label_is_withheld_from_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(200), "label_code": rng.integers(2, size=200)})
    with pytest.warns(UserWarning, match="label_code"):
        model = RobustClassifier(estimators=[LogisticRegression()]).fit(frame, frame["label_code"].rename("label"))
    assert model.trials_.agreement.max() < 0.7


def test_they_get_no_id_and_find_their_columns_by_name():
    rng, true = np.random.default_rng(0), np.repeat(["x", "y"], 100)
    given = np.sort(noise.corrupt(true, 0.2, seed=0))
    frame = pd.DataFrame({"id": np.arange(200), "a": rng.random(200), "b": rng.random(200)})
    tree = DecisionTreeClassifier(class_weight={"y": 2})
    model = RobustClassifier(estimators=[tree]).fit(frame, given)
    assert model.trials_.agreement.max() < 0.7

    frame = pd.DataFrame({7: (true == "x") + rng.random(200) * 1.2, 3: rng.random(200)})
    model = RobustClassifier(estimators=[LogisticRegression(C=100)]).fit(frame, true)
    assert model.trials_.query("model == 'LogisticRegression'").weight.sum() > 0
    np.testing.assert_allclose(model.predict_proba(frame[[3, 7]]), model.predict_proba(frame))


@pytest.mark.parametrize("estimator", [LinearRegression(), LogisticRegression, "forest"])
def test_what_is_no_classifier_is_refused(estimator):
    with pytest.raises(InputError, match="estimators must be"):
        RobustClassifier(estimators=[estimator]).fit(np.eye(8), [0, 1] * 4)


def test_a_dask_cluster_gives_the_result_of_one_process():
    X = np.random.default_rng(0).standard_normal((700, 5))
    given = noise.corrupt(((X[:, 0] > 0) ^ (X[:, 1] > 1)).astype(int), 0.1, seed=0)
    alone = RobustClassifier(estimators=[LogisticRegression()]).fit(X, given)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, parallel_config("dask"):
        spread = RobustClassifier(estimators=[LogisticRegression()], n_jobs=-1).fit(X, given)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert "boosted trees" in set(spread.trials_.model)
    np.testing.assert_array_equal(spread.predict_proba(X), alone.predict_proba(X))
    np.testing.assert_array_equal(spread.audit_.error_probability, alone.audit_.error_probability)


FORKING = """
import numpy as np, torch
from joblib import parallel_config
from raoloss import RobustClassifier

X = np.random.default_rng(0).standard_normal((300, 5))
y = X[:, 0] + X[:, 1] > 0
torch.set_num_threads(2)
torch.ones(10**6).exp()
with parallel_config("multiprocessing"):
    assert RobustClassifier(n_jobs=2).fit(X, y).score(X, y) > 0.9
"""


def test_forked_processes_train_after_the_parent_has_used_its_threads():
    """In a process of its own: a fork of this one could inherit a lock that another test's thread holds."""
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)
