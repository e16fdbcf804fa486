import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier

import raoloss
from raoloss.losses.binary import BinaryLoss


@pytest.mark.parametrize(
    ("host", "outputs", "criterion"),
    [
        (NeuralNetClassifier, 3, {"criterion": raoloss.FisherRaoLoss}),
        (NeuralNetClassifier, 3, {"criterion": raoloss.QCrossEntropyLoss, "criterion__q": 0.3}),
        (NeuralNetBinaryClassifier, 1, {"criterion": BinaryLoss, "criterion__loss": "hellinger"}),
    ],
)
def test_learns_and_predicts_probabilities(host, outputs, criterion):
    torch.manual_seed(0)
    X, y = make_blobs(200, centers=[[-3, 0], [3, 0], [0, 4]][: max(outputs, 2)], random_state=0)
    X = X.astype("float32")
    net = host(torch.nn.Linear(2, outputs), **criterion, lr=0.5, max_epochs=10, verbose=0)
    probabilities = net.fit(X, y if outputs > 1 else y.astype("float32")).predict_proba(X)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-6)
    assert (probabilities.argmax(1) == y).mean() > 0.9
