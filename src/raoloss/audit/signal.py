"""Whether the features predict the label at all. If not, a model's disagreement says nothing about the labels."""

import numpy as np
from scipy import sparse, stats
from scipy.special import expit
from sklearn.preprocessing import KernelCenterer

from raoloss.audit.noise_model import design_effect
from raoloss.audit.scores import Scores
from raoloss.audit.seeds import own_rng

# In standard deviations above chance: where a signal is as likely as none, and how fast that changes.
_EVEN_ODDS, _SLOPE = 2.6, 4.0
_BEYOND_DOUBT = 5.0
_MOST_TESTED_ROWS = 1_500


def chance_of_signal(
    scores: Scores, groups: np.ndarray, features: np.ndarray | sparse.csr_matrix | None, indices: np.ndarray
) -> float:
    """Near 1 if the scores, or the `features` themselves, depend on the labels.

    Every row of `scores` has a label, and `indices` says where each of them is among the rows of `features`.
    """
    excess = _excess_agreement(scores, groups)
    if features is not None and excess < _BEYOND_DOUBT:
        rows = own_rng().permutation(len(scores))[:_MOST_TESTED_ROWS]
        excess = max(excess, _excess_dependence(features[indices[rows]], scores.labels[rows], groups[rows]))
    return float(expit(_SLOPE * (excess - _EVEN_ODDS)))


def _excess_agreement(scores: Scores, groups: np.ndarray) -> float:
    """How far the belief in each row's own label exceeds the belief in another row's, as a z-score."""
    roots, shares = np.sqrt(scores.prior()), scores.label_counts / len(scores)  # roots, for a rare class's sake
    usual = np.bincount(scores.classes.ravel(), roots.ravel(), scores.n_classes) / len(scores)
    others = (roots * shares[scores.classes]).sum(axis=0) - usual @ shares

    def excess(labels: np.ndarray) -> np.ndarray:
        return (roots * (scores.classes == labels)).sum(axis=0) - others - usual[labels]

    seen, shuffled = excess(scores.labels), [excess(own_rng(seed).permutation(scores.labels)) for seed in range(5)]
    # Out of fold, two rows each help to predict the other, which doubles the variance.
    variance = 2 * design_effect(seen, groups) * np.var(shuffled) / len(scores)
    return float(seen.mean() / np.sqrt(variance + 1e-12))


def _excess_dependence(features: np.ndarray | sparse.csr_matrix, labels: np.ndarray, groups: np.ndarray) -> float:
    """The linear HSIC test between groups, as a z-score. Under heavy noise it sees what a trained model barely does."""
    products = features @ features.T
    alike = KernelCenterer().fit_transform(products.toarray() if sparse.issparse(products) else products)
    same_label = KernelCenterer().fit_transform((labels[:, None] == labels).astype(np.float32))
    members = sparse.csr_matrix((np.ones(len(groups)), (np.unique(groups, return_inverse=True)[1], range(len(groups)))))
    pairs = members @ (members @ (alike * same_label)).T
    np.fill_diagonal(pairs, 0)
    # The sum's moments if each group's sign were drawn at random.
    spread = np.sqrt(2 * np.square(pairs).sum())
    if spread < 1e-6:
        return 0.0
    pairs = (pairs / spread).astype(np.float32)
    skew = 8 * float(((pairs @ pairs) * pairs).sum())
    return float(stats.norm.isf(stats.pearson3.sf(float(pairs.sum()), max(skew, 0.0))))
