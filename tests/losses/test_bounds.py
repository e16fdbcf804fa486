"""The Fisher–Rao paper's section 3 and appendix."""

import numpy as np
import pytest
import torch
from scipy import optimize

from raoloss import InputError, Loss, Profile, get_loss, register_loss
from raoloss.losses import registry
from raoloss.losses.bounds import calibrated_probabilities, label_sum, label_sum_range, loss_curve, noise_bounds
from raoloss.noise import pair_transition, uniform_transition

BOUNDED = {"mse": {}, "mae": {}, "hellinger": {}, "fisher-rao": {}, "q-cross-entropy": {"q": 0.7}}
P = np.concatenate([np.logspace(-30, -2, 50), np.linspace(0.01, 0.999, 200)])


def losses_by_label(name, logits):
    """(..., K) losses from (..., K) logits, through the module that users train with."""
    k = logits.shape[-1]
    rows = logits.reshape(-1, k, 1).expand(-1, k, k)
    loss = get_loss(name, reduction="none", **BOUNDED.get(name, {}))
    return loss(rows, torch.arange(k).expand(len(rows), k)).reshape(logits.shape)


def best_prediction(name, posterior):
    def risk(values):
        logits = torch.tensor(values, requires_grad=True)
        value = losses_by_label(name, logits) @ torch.tensor(posterior)
        return value.item(), torch.autograd.grad(value, logits)[0].numpy()

    return torch.tensor(optimize.minimize(risk, np.log(posterior), jac=True, tol=1e-9).x).softmax(0)


@pytest.mark.parametrize("k", [2, 3, 10, 1000, 10**9])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_bounds_match_table_1(k, share):
    eta, q = share * (k - 1) / k, 0.7
    room, angle = k - 1 - eta * k, np.arccos(k**-0.5)
    table = {
        "mse": (eta, -eta * (k - 1) / room),
        "mae": (0, 0),
        "cross-entropy": (np.inf, -np.inf),
        "q-cross-entropy": (eta * (k**q - 1) / (1 - q) / (k - 1), eta * (1 - k**q) / (1 - q) / room),
        "fisher-rao": (
            eta * (np.pi**2 / 4 - k / (k - 1) * angle**2),
            eta * (k * angle**2 - np.pi**2 / 4 * (k - 1)) / room,
        ),
        "hellinger": (eta * 2 * (k**0.5 - 1) / (k - 1), eta * 2 * (1 - k**0.5) / room),
    }
    for name, expected in table.items():
        assert noise_bounds(name, k, eta, **BOUNDED.get(name, {})) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", ["gce", "jensen-shannon", "nce+rce", "nce+agce"])
def test_the_other_losses_label_sums_span_their_range(name):
    random = np.random.default_rng(0)
    p = np.vstack([np.eye(4) + 1e-30, np.full(4, 1 / 4), random.dirichlet([1] * 4, 200)])
    sums = losses_by_label(name, torch.tensor(p).log()).sum(1)
    assert (sums.min(), sums.max()) == pytest.approx(label_sum_range(name, 4))


def test_a_module_works_wherever_a_name_does():
    module, p = get_loss("q-cross-entropy", q=0.3, reduction="sum"), [0.6, 0.3, 0.1]
    calls = [
        (noise_bounds, 4, 0.3),
        (label_sum_range, 4),
        (label_sum, p),
        (loss_curve, p),
        (calibrated_probabilities, p),
    ]
    for function, *arguments in calls:
        np.testing.assert_array_equal(function(module, *arguments), function("q-cross-entropy", *arguments, q=0.3))


def test_without_noise_nothing_is_lost_even_by_cross_entropy():
    assert noise_bounds("cross-entropy", 10, 0) == (0, 0)


def test_curves_match_table_2():
    angle = np.arccos(np.sqrt(P))
    table = {
        "mae": (1 - P, np.ones_like(P)),
        "cross-entropy": (-np.log(P), 1 / P),
        "q-cross-entropy": ((1 - P**0.3) / 0.3, P**-0.7),
        "fisher-rao": (angle**2, angle / np.sqrt(P * (1 - P))),
        "hellinger": (2 * (1 - np.sqrt(P)), P**-0.5),
    }
    for name, expected in table.items():
        np.testing.assert_allclose(loss_curve(name, P, **BOUNDED.get(name, {})), expected, rtol=1e-10)
    np.testing.assert_allclose(loss_curve("fisher-rao", [0, 1]), [[np.pi**2 / 4, 0], [np.inf, 1]])
    assert loss_curve("mae", 0) == pytest.approx((1, 1))


def test_proposition_1_orders_the_losses():
    values = [loss_curve(name, P)[0] for name in ("mae", "hellinger", "fisher-rao", "cross-entropy")]
    assert (np.diff(values, axis=0) >= 0).all()


@pytest.mark.parametrize("q", [0, 0.2, 0.5, 0.9, 1])
def test_proposition_1_makes_q_cross_entropy_a_first_order_approximation(q):
    p = 1 - np.logspace(-6, -3, 10)
    fisher_rao, other = loss_curve("fisher-rao", p)[0], loss_curve("q-cross-entropy", p, q=q)[0]
    # With x = 1 − p they are x + x²/3 + … and x + q x²/2 + …
    np.testing.assert_allclose((fisher_rao - other) / other**2, 1 / 3 - q / 2, atol=1e-3)


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize("k", [2, 3, 10, 50])
def test_lemmas_2_and_4_hold_and_are_attained(name, k):
    random = np.random.default_rng(k)
    p = np.vstack([np.eye(k), np.full(k, 1 / k), *(random.dirichlet([c] * k, 100) for c in (0.02, 1, 50))])
    sums = label_sum(name, p, **BOUNDED[name])
    np.testing.assert_allclose(sums, losses_by_label(name, torch.tensor(p).log()).sum(1))
    assert (sums.min(), sums.max()) == pytest.approx(label_sum_range(name, k, **BOUNDED[name]))


@pytest.mark.parametrize("name", BOUNDED)
@pytest.mark.parametrize(("k", "eta"), [(2, 0.3), (3, 0.55), (6, 0.4)])
def test_propositions_3_and_5_hold_for_minimised_risks(name, k, eta):
    """Linear models on 12 random problems, each trained on both risks from 3 starts."""
    random = np.random.default_rng(k)
    inputs = torch.tensor(random.normal(size=(12, 1, 1, 6, 3)))
    clean = torch.tensor(random.dirichlet([0.1] * k, (12, 1, 6)))
    posteriors = torch.stack([clean, clean @ torch.tensor(uniform_transition(k, eta))], dim=1)
    weights = torch.tensor(random.normal(size=(12, 2, 3, 3, k)), requires_grad=True)
    optimizer = torch.optim.Adam([weights], lr=0.3)
    for _ in range(80):
        optimizer.zero_grad()
        (losses_by_label(name, inputs @ weights) * posteriors).sum().backward()
        optimizer.step()

    models = losses_by_label(name, inputs @ weights.detach()).flatten(1, 2)
    clean_risk, noisy_risk = ((models * posterior).sum(-1).mean(-1) for posterior in posteriors.unbind(1))
    best = torch.stack([clean_risk.argmin(1), noisy_risk.argmin(1)], dim=1)
    noisy_gap, clean_gap = (-risk.gather(1, best).diff() for risk in (noisy_risk, clean_risk))
    a, b = noise_bounds(name, k, eta, **BOUNDED[name])
    assert a / 20 <= noisy_gap.max() <= a + 1e-12
    assert b - 1e-12 <= clean_gap.min() <= b / 20


@pytest.mark.parametrize("name", ["mse", "hellinger", "fisher-rao", "q-cross-entropy"])
def test_bound_a_is_reached_as_labels_become_random(name):
    eta = 0.7499
    noisy = uniform_transition(4, eta)[0]
    models = torch.stack([torch.eye(4)[0].double(), best_prediction(name, noisy)])
    of_clean_optimum, of_noisy_optimum = losses_by_label(name, models.log()).numpy() @ noisy
    a = noise_bounds(name, 4, eta, **BOUNDED[name]).A
    assert 0.999 * a < of_clean_optimum - of_noisy_optimum <= a


@pytest.mark.parametrize("name", ["mse", "cross-entropy", "hellinger", "fisher-rao", "q-cross-entropy"])
def test_the_link_recovers_the_true_posterior_from_the_optimum(name):
    posterior, pair = np.array([0.6, 0.3, 0.1]), pair_transition(3, 0.2)
    cases = [(np.eye(3), {}), (uniform_transition(3, 0.4), {"noise_rate": 0.4}), (pair, {"transition": pair})]
    for transition, noise in cases:
        optimum = best_prediction(name, posterior @ transition)
        recovered = calibrated_probabilities(name, optimum, **noise, **BOUNDED.get(name, {}))
        np.testing.assert_allclose(recovered, posterior, atol=1e-6)
    np.testing.assert_array_equal(calibrated_probabilities(name, [0, 1, 0], **BOUNDED.get(name, {})), [0, 1, 0])


@pytest.fixture
def _own_profiles(monkeypatch):
    class Squared(Profile):
        def terms(self, log_p):
            p = log_p.exp()
            return (1 - p) ** 2, 2 * p * (1 - p)

    class Wavy(Profile):
        def terms(self, log_p):
            p = log_p.exp()
            return 1 + (np.pi * p).cos(), np.pi * p * (np.pi * p).sin()

    monkeypatch.setattr(registry, "_LOSSES", dict(registry._LOSSES))
    for profile in (Squared, Wavy):
        register_loss(profile.__name__, type(profile.__name__, (Loss,), {"kernel": profile()}))


@pytest.mark.usefixtures("_own_profiles")
def test_a_registered_profile_gets_bounds_only_where_the_proof_holds():
    # Σ(1 − p)² = K − 2 + ‖p‖²
    assert label_sum_range("squared", 5) == pytest.approx((3.2, 4))
    np.testing.assert_allclose(calibrated_probabilities("squared", [0.7, 0.3]), [0.7, 0.3])
    with pytest.raises(InputError, match="neither convex nor concave"):
        noise_bounds("wavy", 5, 0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: noise_bounds("mae", 10, 0.9), "below 0.9 for 10 classes"),
        (lambda: noise_bounds("mae", 10, -0.1), "at least 0"),
        (lambda: noise_bounds("mae", 10, np.nan), "got nan"),
        (lambda: noise_bounds("mae", 1, 0), "at least 2"),
        (lambda: noise_bounds("q-cross-entropy", 3, 0.1), "'q'"),
        (lambda: noise_bounds(get_loss("mae", label_smoothing=0.1), 3, 0.1), "without class weights or label"),
        (lambda: noise_bounds(get_loss("gce"), 3, 0.1, q=0.5), "go with a loss's name"),
        (lambda: noise_bounds(torch.nn.CrossEntropyLoss(), 3, 0.1), "must be a name, or a module such as"),
        (lambda: loss_curve("mse", 0.5), "not a function h"),
        (lambda: loss_curve("mae", 2), "between 0 and 1"),
        (lambda: calibrated_probabilities("mae", [0.5, 0.5]), "no link"),
        (lambda: calibrated_probabilities("mse", [0.5, 0.5], transition=np.full((2, 2), 0.5)), "invertible"),
        (lambda: calibrated_probabilities("mse", [0.5, 0.5], noise_rate=0.1, transition=np.eye(2)), "not both"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()
