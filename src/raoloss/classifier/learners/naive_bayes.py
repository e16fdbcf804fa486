"""Multinomial naive Bayes on text. It weighs every word alike, so it is slow to learn a labelling rule's keywords."""

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Problem

_SMOOTHING = 0.1  # in TF-IDF weight; about one occurrence
_LOGIT_SPREAD = 2.0  # its own logits have no meaningful scale, so they get a network's


def fit_naive_bayes(problem: Problem) -> Candidate:
    slopes = [_slopes(problem, fold) for fold in range(len(problem.folds))]
    bias = np.zeros(problem.n_classes, np.float32)
    out_of_fold = problem.out_of_fold([Networks.linear(one, bias, wide=True) for one in slopes])
    centred = out_of_fold - out_of_fold.mean(axis=1, keepdims=True)
    scale = np.float32(_LOGIT_SPREAD / (centred.std() + 0.01))
    predictor = Networks.linear(scale * np.mean(slopes, axis=0), bias, wide=True)
    return Candidate("naive Bayes", "naive Bayes", "likelihood", predictor, log_softmax(centred * scale, axis=1))


def _slopes(problem: Problem, fold: int) -> np.ndarray:
    rows, shape = problem.training_rows(fold), (problem.n_classes, len(problem.labels))
    members = sparse.csr_matrix((problem.weights[rows], (problem.labels[rows], rows)), shape)
    counts = (members @ problem.features.sparse).toarray().T + np.float32(_SMOOTHING)
    return np.pad(np.log(counts / counts.sum(axis=0)), [(problem.features.dense.shape[1], 0), (0, 0)])
