import numpy as np
import pytest
import torch
from torch.testing import assert_close

import raoloss
from raoloss.functional import forward_corrected_loss
from raoloss.losses.forward import ForwardCorrectedLoss
from tests.losses.contract import sample, value_and_gradient

TRANSITION = torch.tensor([[0.5, 0.5, 0.0], [0.125, 0.75, 0.125], [0.0, 0.25, 0.75]], dtype=torch.float64)


@pytest.mark.parametrize("name", ["cross-entropy", "fisher-rao", "mse", "nce+rce"])
@pytest.mark.parametrize("kind", [1, 2], ids=["index", "probabilities"])
def test_is_the_loss_of_the_prediction_after_the_noise(name, kind):
    drawn = sample(6, 3)
    logits, target = drawn[0], drawn[kind]
    plain = raoloss.get_loss(name)
    expected = value_and_gradient(lambda z, t: plain((z.softmax(1) @ TRANSITION).log(), t), logits, target)
    module = ForwardCorrectedLoss(transition=TRANSITION.numpy(), loss=name)
    assert_close(value_and_gradient(module, logits, target), expected)
    assert_close(forward_corrected_loss(logits, target, transition=TRANSITION, loss=plain), expected[0])


def test_cross_entropy_is_least_at_the_clean_posterior():
    clean = torch.tensor([0.7, 0.1, 0.2], dtype=torch.float64)
    given = clean @ TRANSITION
    assert given.argmax() != clean.argmax()
    loss = ForwardCorrectedLoss(given, transition=TRANSITION, reduction="sum")
    gradient = value_and_gradient(lambda z, t: loss(z.expand(3, 3), t), clean.log(), torch.arange(3))[1]
    assert_close(gradient, torch.zeros_like(gradient))


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        (TRANSITION.T, "rows that sum to 1"),
        ([[1.5, -0.5, 0], [0, 1, 0], [0, 0, 1]], "least entry of -0.5"),
        (np.full((3, 3), np.nan), "nan"),
        (TRANSITION[:2], "square"),
        (np.eye(2), "each of the 3 classes, got 2"),
    ],
)
def test_a_wrong_matrix_is_refused(transition, message):
    logits, index, _ = sample(4, 3)
    with pytest.raises(raoloss.InputError, match=message):
        ForwardCorrectedLoss(transition=transition)(logits, index)
    with pytest.raises(raoloss.InputError, match=message):
        forward_corrected_loss(logits, index, transition=transition)
