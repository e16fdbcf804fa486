"""Multinomial naive Bayes on text. It weighs every word alike, so it is slow to learn a labelling rule's keywords."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Problem, Report

_SMOOTHING = 0.1  # in TF-IDF weight; about one occurrence
_LOGIT_SPREAD = 2.0  # its own logits have no meaningful scale, so they get a network's


class NaiveBayes:
    def candidates(self, problem: Problem, transition: np.ndarray | None, report: Report) -> list[Candidate]:
        terms, n_dense = problem.features.sparse, problem.features.dense.shape[1]

        def fit(rows: np.ndarray) -> Networks:
            shape = (problem.n_classes, len(problem.labels))
            members = sparse.csr_matrix((problem.weights[rows], (problem.labels[rows], rows)), shape)
            counts = (members @ terms).toarray().T + np.float32(_SMOOTHING)
            slopes = np.pad(np.log(counts / counts.sum(axis=0)), [(n_dense, 0), (0, 0)])
            return Networks.linear(slopes, np.zeros(problem.n_classes, np.float32), wide=True)

        models, out_of_fold = problem.cross_fit(fit)
        centred = out_of_fold - out_of_fold.mean(axis=1, keepdims=True)
        scale = np.float32(_LOGIT_SPREAD / (centred.std() + 0.01))
        mean = Networks.mean_of_linear(models)
        predictor = replace(mean, table=mean.table * scale)
        return [Candidate("naive Bayes", "naive Bayes", "likelihood", predictor, log_softmax(centred * scale, axis=1))]
