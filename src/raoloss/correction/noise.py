"""How labels go wrong, read off the rows that the network is surest about (anchor points; Patrini et al. 2017)."""

import torch
from torch import Tensor

from raoloss.correction.ledger import NO_LABEL, Ledger
from raoloss.correction.state import State

_LEAST_RATE = 1e-4
# With more classes than this, a matrix is mostly empty cells, and the errors are taken to be uniform.
_MOST_CLASSES_FOR_A_MATRIX = 2048
_ANCHOR_SHARE = 0.5
# A class goes from unlearnt to learnt as both of these rise through their ranges:
_KEEPING_UP = (0.5, 0.8)  # the mean belief in its label, over that in all labels
_PRECISE = (0.25, 0.45)  # the share of its anchors that have its label


class NoiseEstimate(State):
    """The audit's anchors and shrinkage, applied to a `Ledger`, with an allowance for classes that are learnt late."""

    def __init__(self, n_classes: int, has_space: bool) -> None:
        self.n_classes = n_classes
        self.rate = torch.tensor(1 - _LEAST_RATE, dtype=torch.float32)
        """The share of the anchors whose label the network disputes."""
        self.learnt = torch.zeros(n_classes, dtype=torch.float32)
        """From 0 to 1: whether the network believes in the class's label, and predicts the class with reason."""
        self._log_lag = torch.zeros(n_classes, dtype=torch.float32)
        self._by_label = None
        if has_space or n_classes <= _MOST_CLASSES_FOR_A_MATRIX:
            self._by_label = torch.zeros(n_classes, n_classes, dtype=torch.float32)

    def fit(self, ledger: Ledger, similarity: Tensor | None) -> None:
        from raoloss.audit.transition import shrunk_transition, surest  # they load SciPy, which a loss does without

        filled = ledger.labels != NO_LABEL
        if not filled.any():
            return
        labels, predicted = (torch.from_numpy(column[filled]).long() for column in (ledger.labels, ledger.predicted))
        self._log_lag.copy_(_log_lag(labels, torch.from_numpy(ledger.belief_in_label[filled]), self.n_classes))
        anchors = torch.from_numpy(surest(predicted.numpy(), -ledger.confidence[filled], _ANCHOR_SHARE))
        true, given = predicted[anchors], labels[anchors]
        self.rate.copy_((true != given).float().mean().clamp(_LEAST_RATE, 1 - _LEAST_RATE))
        agreed, sizes = (some.bincount(minlength=self.n_classes) for some in (true[true == given], true))
        self.learnt.copy_(_ramp((-self._log_lag).exp(), *_KEEPING_UP) * _ramp(agreed / sizes.clamp_min(1), *_PRECISE))
        if self._by_label is not None:
            counts = (true * self.n_classes + given).bincount(minlength=self.n_classes**2).view_as(self._by_label)
            transition = shrunk_transition(counts.double().numpy(), None if similarity is None else similarity.numpy())
            self._by_label.copy_(torch.from_numpy(transition).log().T)

    def log_likelihood(self, labels: Tensor, sharpness: float, classes: Tensor | None = None) -> Tensor:
        """log T[class, label], for all classes `(N, C)` or for each row's own `classes`, up to a constant a row.

        The label's entry also makes up for its class's lag, in beliefs that are raised to the power `sharpness`.
        """
        index = labels.unsqueeze(1)
        lag = (sharpness * self._log_lag).to(labels.device)[index]
        table = None if self._by_label is None else self._by_label.to(labels.device)
        if table is None:
            lag += ((1 - self.rate) * (self.n_classes - 1) / self.rate).log()
        if classes is None:
            whole = lag.new_zeros(len(labels), self.n_classes) if table is None else table[labels]
            return whole.scatter_add_(1, index, lag)
        own = (index == classes) * lag
        return own if table is None else own.add_(table[index, classes])


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


def _log_lag(labels: Tensor, belief_in_label: Tensor, n_classes: int) -> Tensor:
    """How far the mean belief in each label lags behind that in all labels.

    A rare class is learnt late, and until then all its rows look wrong. Judged against each other, they do not.
    """
    usual = belief_in_label.mean()
    by_class = labels.bincount(belief_in_label, n_classes) / labels.bincount(minlength=n_classes).clamp_min(1)
    return (usual / by_class.clamp_min(1e-8)).clamp_min(1).log()
