"""Multinomial naive Bayes on text. It weighs every word alike, so it is slow to learn a labelling rule's keywords."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, FoldLearner, Problem

_SMOOTHING = 0.1  # in TF-IDF weight; about one occurrence
_LOGIT_SPREAD = 2.0  # its own logits have no meaningful scale, so they get a network's


class NaiveBayes(FoldLearner):
    def fit(self, problem: Problem, fold: int) -> Networks:
        rows, shape = problem.training_rows(fold), (problem.n_classes, len(problem.labels))
        members = sparse.csr_matrix((problem.weights[rows], (problem.labels[rows], rows)), shape)
        counts = (members @ problem.features.sparse).toarray().T + np.float32(_SMOOTHING)
        slopes = np.pad(np.log(counts / counts.sum(axis=0)), [(problem.features.dense.shape[1], 0), (0, 0)])
        return Networks.linear(slopes, np.zeros(problem.n_classes, np.float32), wide=True)

    def candidates(self, problem: Problem, models: list[Networks]) -> list[Candidate]:
        out_of_fold = problem.out_of_fold(models)
        centred = out_of_fold - out_of_fold.mean(axis=1, keepdims=True)
        scale = np.float32(_LOGIT_SPREAD / (centred.std() + 0.01))
        mean = Networks.mean_of_linear(models)
        predictor = replace(mean, table=mean.table * scale)
        return [Candidate("naive Bayes", "naive Bayes", "likelihood", predictor, log_softmax(centred * scale, axis=1))]
