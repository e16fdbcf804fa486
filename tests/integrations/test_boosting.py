import importlib
import pickle
import subprocess
import sys
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest
import torch
import xgboost
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import raoloss
from raoloss.integrations import boosting
from raoloss.integrations.boosting import probabilities
from raoloss.integrations.lightgbm import LightGBMClassifier, LightGBMObjective
from raoloss.integrations.xgboost import XGBoostClassifier, XGBoostObjective


def lightgbm_model(**settings):
    return lightgbm.LGBMClassifier(
        **{"n_estimators": 5, "boost_from_average": False, "verbose": -1, "n_jobs": 1} | settings
    )


def xgboost_model(**settings):
    return xgboost.XGBClassifier(**{"n_estimators": 5, "max_depth": 3, "base_score": 0.5, "n_jobs": 1} | settings)


HOSTS = pytest.mark.parametrize(
    ("wrap", "model"), [(LightGBMClassifier, lightgbm_model), (XGBoostClassifier, xgboost_model)], ids=["lgb", "xgb"]
)


@pytest.fixture(params=[2, 3], ids=["two", "three"])
def data(request):
    X, y = make_classification(400, 6, n_informative=4, n_classes=request.param, flip_y=0.3, random_state=0)
    return X, y, np.random.default_rng(0).uniform(0.2, 3, len(y))


def fisher_rao(p, y, weight):
    return np.average(np.arccos(np.sqrt(p[np.arange(len(y)), y])) ** 2, weights=weight)


@HOSTS
@pytest.mark.parametrize("weighted", [False, True])
def test_with_cross_entropy_it_is_the_hosts_own_objective(wrap, model, data, weighted):
    X, y, weight = data
    weight = weight if weighted else None
    ours = wrap(model(), loss="cross-entropy").fit(X, y, sample_weight=weight)
    theirs = model().fit(X, y, sample_weight=weight)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_the_gradient_is_the_losss(data):
    _, y, weight = data
    n_classes = y.max() + 1
    margins = torch.randn(len(y), n_classes, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    margins = (margins if n_classes > 2 else margins[:, 0]).requires_grad_()
    p = margins.softmax(1) if n_classes > 2 else torch.stack([(-margins).sigmoid(), margins.sigmoid()], 1)
    (p[range(len(y)), y].sqrt().acos().square() @ torch.tensor(weight)).backward()
    gradient, hessian = XGBoostObjective().derivatives(y, margins.detach().numpy(), weight)
    assert_allclose(gradient, margins.grad, atol=1e-9)
    assert (hessian > 0).all()


def test_lightgbm_stops_on_the_weighted_loss(data):
    X, y, weight = data
    stop = [lightgbm.early_stopping(3, verbose=False)]
    model = LightGBMClassifier(lightgbm_model(n_estimators=200, learning_rate=0.5))
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], eval_sample_weight=[weight[300:]], callbacks=stop)
    assert 0 < model.estimator_.best_iteration_ < 197
    expected = fisher_rao(model.predict_proba(X[300:]), y[300:], weight[300:])
    assert model.estimator_.best_score_["valid_0"] == {"robust_loss": pytest.approx(expected)}

    train, valid = lightgbm.Dataset(X[:300], y[:300]), lightgbm.Dataset(X[300:], y[300:], weight=weight[300:])
    objective = LightGBMObjective()
    settings = {"objective": objective, "learning_rate": 0.5, "verbose": -1, "num_class": 3 if y.max() > 1 else 1}
    booster = lightgbm.train(settings, train, 200, [valid], feval=objective.metric, callbacks=stop)
    assert_allclose(probabilities(booster.predict(X)), model.predict_proba(X))


def test_xgboost_stops_on_the_weighted_loss(data):
    X, y, weight = data
    model = XGBoostClassifier(xgboost_model(n_estimators=300, learning_rate=1, early_stopping_rounds=3))
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], sample_weight_eval_set=[weight[300:]], verbose=False)
    assert model.estimator_.best_iteration < 296
    expected = fisher_rao(model.predict_proba(X[300:]), y[300:], weight[300:])
    assert model.estimator_.best_score == pytest.approx(expected, abs=1e-5)

    train, valid = xgboost.DMatrix(X[:300], y[:300]), xgboost.DMatrix(X[300:], y[300:], weight=weight[300:])
    objective = XGBoostObjective()
    link = {"objective": "multi:softprob", "num_class": 3} if y.max() > 1 else {"objective": "binary:logistic"}
    booster = xgboost.train(
        {"max_depth": 3, "learning_rate": 1} | link,
        train,
        300,
        evals=[(valid, "valid")],
        obj=objective,
        custom_metric=objective.metric,
        early_stopping_rounds=3,
        verbose_eval=False,
    )
    assert booster.best_score == pytest.approx(expected, abs=1e-5)


def test_lightgbms_metrics_are_what_it_computes_for_its_own_objective(data):
    X, y, weight = data
    names = "auc,binary_error,average_precision" if y.max() == 1 else ["multi_error"]

    def three_arguments(labels, p, weight):
        return "mine", np.average(p.reshape(len(p), -1)[:, -1], weights=weight), False

    validation = {"eval_set": [(X[300:], y[300:])], "eval_sample_weight": [weight[300:]]}
    host = lightgbm_model(metric=names)
    ours = LightGBMClassifier(host, loss="cross-entropy")
    for model in (ours, host):
        model.fit(X[:300], y[:300], eval_metric=["logloss", three_arguments], **validation)
    history = ours.estimator_.evals_result_["valid_0"]
    assert history.keys() == host.evals_result_["valid_0"].keys()
    for name, expected in host.evals_result_["valid_0"].items():
        assert_allclose(history[name], expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("metric", [log_loss, ["auc", log_loss]], ids=["alone", "listed"])
def test_xgboost_gives_a_metric_probabilities(data, metric):
    if isinstance(metric, list):
        pytest.importorskip("xgboost", "3.2", reason="older releases take no function in a list")
    X, y, weight = data
    model = XGBoostClassifier(xgboost_model(eval_metric=metric))
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], sample_weight_eval_set=[weight[300:]], verbose=False)
    model = pickle.loads(pickle.dumps(model))
    expected = log_loss(y[300:], model.predict_proba(X[300:]), sample_weight=weight[300:])
    assert model.estimator_.evals_result()["validation_0"]["log_loss"][-1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "setting",
    [
        {"unbalance": True},
        {"unbalanced_sets": "true"},
        {"application": "binary"},
        {"metrics": "huber"},
        {"multi_error_top_k": 2},
    ],
)
def test_lightgbms_other_spellings_are_refused_too(setting):
    with pytest.raises(raoloss.InputError, match=r"unbalance|application|huber|top_k"):
        LightGBMClassifier(lightgbm_model(**setting)).fit(np.eye(2), [0, 1])


WITHOUT_TORCH = """
import pickle, sys
import pytest, raoloss

model, X, y = pickle.load(sys.stdin.buffer)
result, sys.stdout = sys.stdout.buffer, sys.stderr  # older releases of LightGBM print as they fit
p = model.fit(X, y, eval_set=[(X, y)]).predict_proba(X)
with pytest.raises(raoloss.InputError, match="loss must be one of"):
    model.set_params(loss="fisher").fit(X, y)
assert "torch" not in sys.modules
pickle.dump(p, result)
"""


def test_a_process_without_torch_stays_without_it():
    X, y = make_classification(100, 6, n_informative=4, n_classes=3, random_state=0)
    model = LightGBMClassifier(lightgbm_model())
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH], input=pickle.dumps((model, X, y)), capture_output=True, timeout=180
    )
    assert run.returncode == 0, run.stderr.decode()
    assert_allclose(pickle.loads(run.stdout), model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(("given", "used"), [(None, 1), (2, 2)])
def test_beside_torch_on_macos_the_host_gets_one_thread_by_default(monkeypatch, given, used):
    monkeypatch.setattr(boosting, "sys", SimpleNamespace(platform="darwin"))
    model = LightGBMClassifier(lightgbm_model(n_jobs=given)).fit(*make_classification(random_state=0))
    assert model.estimator_.n_jobs == used


@HOSTS
def test_works_in_a_grid_search_and_pickles(wrap, model, data):
    X, y, _ = data
    grid = {"loss": ["hellinger", raoloss.QCrossEntropyLoss(q=0.3)], "estimator__max_depth": [2]}
    search = GridSearchCV(wrap(model()), grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(X, y)
    assert search.best_estimator_.score(X, y) > 1.2 / (y.max() + 1)
    assert_allclose(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


def test_lightgbm_gives_named_classes_back(data):
    X, y, _ = data
    names = np.array(["ant", "bee", "cat"])
    named = LightGBMClassifier(lightgbm_model()).fit(X, names[y])
    assert (named.predict(X) == names[LightGBMClassifier(lightgbm_model()).fit(X, y).predict(X)]).all()


@HOSTS
def test_a_setting_that_the_objective_would_miss_is_refused(wrap, model, data):
    with pytest.raises(raoloss.InputError, match="sample_weight"):
        wrap(model(scale_pos_weight=3)).fit(*data[:2])


def test_a_missing_class_count_is_named():
    with pytest.raises(raoloss.InputError, match="num_class"):
        LightGBMObjective().derivatives(np.array([0.0, 2.0]), np.zeros(2))


@pytest.mark.parametrize(
    ("adapter", "host", "extra"),
    [("lightgbm", "lightgbm", "boosting"), ("xgboost", "xgboost", "boosting"), ("huggingface", "transformers", "hf")],
)
def test_a_missing_host_gives_the_install_command(monkeypatch, adapter, host, extra):
    monkeypatch.setitem(sys.modules, host, None)
    monkeypatch.delitem(sys.modules, f"raoloss.integrations.{adapter}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        importlib.import_module(f"raoloss.integrations.{adapter}")
