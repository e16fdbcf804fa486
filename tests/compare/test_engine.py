from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from raoloss import InputError, Profile
from raoloss.compare import Noise, Plan, Task, chosen_curves, engine, grid, summarise, train_runs
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.training import Recipe

LOSSES = {"cross-entropy": CrossEntropy(), "fisher-rao": FisherRao()}
PLAN = Plan(Recipe(batch_size=20), epochs=3, validation_share=0.25)
RUNS = grid(LOSSES, [Noise(), Noise(rate=0.4)], [1e-6, 0.1], n_seeds=2)


@pytest.fixture(scope="module")
def task():
    inputs, labels = make_blobs(500, centers=3 * np.eye(3), cluster_std=0.5, random_state=0)
    inputs = inputs.astype(np.float32)
    return Task(inputs[:400], labels[:400], inputs[400:], labels[400:], n_classes=3)


@pytest.fixture(scope="module")
def curves(task):
    return train_runs(task, RUNS, PLAN)


@pytest.fixture
def trained(monkeypatch):
    """The runs that reach the trainer."""
    seen, train_stack = [], engine.train_stack

    def recording(task, runs, *rest):
        seen.extend(runs)
        return train_stack(task, runs, *rest)

    monkeypatch.setattr(engine, "train_stack", recording)
    return seen


def test_noise_reaches_training_and_validation_labels_but_not_test_labels(curves):
    last = chosen_curves(curves).query("epoch == 3").groupby("noise_rate").mean(numeric_only=True)
    np.testing.assert_allclose(last["learning_rate"], 0.1)
    np.testing.assert_allclose(last[["train_accuracy", "validation_accuracy"]], [[1, 1], [0.6, 0.6]], atol=0.07)
    assert (last["accuracy"] > 0.95).all()


def test_test_labels_choose_nothing(task, curves):
    scrambled = summarise(train_runs(replace(task, test_labels=(task.test_labels + 1) % 3), RUNS, PLAN))
    choices = ["last_learning_rate", "stopped_learning_rate", "stopped_epoch"]
    pd.testing.assert_frame_equal(scrambled[choices], summarise(curves)[choices])
    assert (scrambled["last_accuracy"] < 0.1).all()


def test_fixed_wrong_labels_are_memorised_but_redrawn_and_validation_ones_are_not():
    labels = np.arange(200) % 2
    one_feature_a_row = sparse.identity(200, np.float32, "csr")
    task = Task(one_feature_a_row, labels, one_feature_a_row, labels, n_classes=2)
    noises = [Noise(rate=0.3), Noise(rate=0.3, redrawn=True, name="redrawn")]
    runs = grid({"cross-entropy": CrossEntropy()}, noises, [2.0], n_seeds=1)
    fixed, redrawn = train_runs(task, runs, replace(PLAN, epochs=25)).query("epoch == 25").itertuples()
    assert fixed.train_accuracy == 1
    assert fixed.validation_accuracy < 0.7
    assert redrawn.accuracy > fixed.accuracy + 0.1


def test_summary_picks_by_validation_and_reports_the_test_rows():
    rows = [  # rate, seed, epoch, validation, test
        (0.1, 0, 1, 0.50, 0.99),
        (0.1, 0, 2, 0.60, 0.70),
        (0.1, 1, 1, 0.50, 0.99),
        (0.1, 1, 2, 0.60, 0.80),
        (1.0, 0, 1, 0.90, 0.50),
        (1.0, 0, 2, 0.10, 0.99),
        (1.0, 1, 1, 0.10, 0.99),
        (1.0, 1, 2, 0.80, 0.60),
        *((10.0, seed, epoch, 0.0, 1.0) for seed in (0, 1) for epoch in (1, 2)),
    ]
    curves = pd.DataFrame(rows, columns=["learning_rate", "seed", "epoch", "validation_accuracy", "accuracy"])
    curves.insert(0, "loss", "a")
    curves.insert(0, "noise", "none")
    curves.insert(0, "noise_rate", 0)
    result = summarise(curves).iloc[0]
    assert result.filter(like="last_").tolist() == pytest.approx([0.75, 0.005**0.5, 0.1, True])
    assert result.filter(like="stopped_").tolist() == pytest.approx([0.55, 0.005**0.5, 1.5, 1.0, False])
    with pytest.raises(InputError, match="needs validation rows"):
        summarise(curves.assign(validation_accuracy=np.nan))


def test_an_interrupted_run_resumes_with_the_same_results(task, curves, trained, tmp_path):
    def interrupt(stage, done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_runs(task, RUNS, PLAN, cache=tmp_path, progress=interrupt)
    assert len(trained) == len(RUNS) / 2
    pd.testing.assert_frame_equal(train_runs(task, RUNS, PLAN, cache=tmp_path), curves)
    assert trained == RUNS


def test_a_saved_run_is_not_reused_when_anything_changes(task, trained, tmp_path):
    @dataclass
    class Scaled(Profile):
        scale: float

        def terms(self, log_p):
            return -self.scale * log_p, self.scale + 0 * log_p

    run = replace(RUNS[0], kernel=Scaled(1))
    base = {"task": task, "runs": [run], "plan": PLAN, "scores": {"extra": lambda true, predicted: 0}}
    changes = [
        {},
        {"task": replace(task, labels=task.labels[::-1])},
        {"task": replace(task, test_inputs=task.test_inputs + 1)},
        {"plan": replace(PLAN, recipe=Recipe(batch_size=21))},
        {"scores": {"extra": lambda true, predicted: 1}},
        {"runs": [replace(run, kernel=Scaled(2))]},
        {"runs": [replace(run, noise=Noise("pair", 0.1))]},
        {"runs": [replace(run, seed=7)]},
    ]
    for change in 2 * changes:
        train_runs(**base | change, cache=tmp_path)
    assert len(trained) == len(changes)


def test_results_do_not_depend_on_stacking_or_on_the_joblib_backend(task, curves, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_RUNS_A_STACK", 3)
    with joblib.parallel_config("threading", n_jobs=2):
        pd.testing.assert_frame_equal(train_runs(task, RUNS, PLAN), curves)


@pytest.mark.parametrize("share", [-0.2, 15])
def test_a_validation_share_that_is_no_share_is_refused(share):
    with pytest.raises(InputError, match="validation_share"):
        Plan(validation_share=share)


def test_runs_that_could_not_be_told_apart_are_refused(task):
    with pytest.raises(InputError, match="list each once"):
        train_runs(task, [RUNS[0], replace(RUNS[0], kernel=FisherRao())], PLAN)
