"""Today's tools, as the benchmark runs them. Each returns test predictions, and cleanlab its view of the labels."""

import warnings
from dataclasses import dataclass

import numpy as np
from cleanlab.classification import CleanLearning
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@dataclass(frozen=True)
class Answer:
    predicted: np.ndarray
    suspicion: np.ndarray | None = None
    flagged: np.ndarray | None = None
    noise_rate: float | None = None
    probabilities: np.ndarray | None = None


def is_text(task):
    return list(task.train.columns) == ["text"]


def peer_inputs(task):
    """Sublinear word 1–2-gram TF-IDF for text; otherwise median imputation, standardising and one-hot codes."""
    if is_text(task):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
        return words.fit_transform(task.train["text"]), words.transform(task.test["text"])
    numbers = task.train.select_dtypes("number").columns
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), task.train.columns.difference(numbers)),
    )
    return columns.fit_transform(task.train), columns.transform(task.test)


def logistic(seed):
    return LogisticRegression(max_iter=300)


def tuned_logistic(seed):
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    return GridSearchCV(logistic(seed), {"C": np.logspace(-3, 3, 7)}, cv=folds)


def forest(seed):
    return RandomForestClassifier(200, random_state=seed)


def boosting(seed):
    return HistGradientBoostingClassifier(random_state=seed)


def plain(build):
    def run(task, seed):
        train, test = peer_inputs(task)
        with warnings.catch_warnings(action="ignore"):
            return Answer(build(seed).fit(train, task.given).predict(test))

    return run


def with_cleanlab(build):
    def run(task, seed):
        train, test = peer_inputs(task)
        classes, codes = np.unique(task.given, return_inverse=True)
        model = CleanLearning(build(seed), seed=seed, find_label_issues_kwargs={"n_jobs": 1})
        with warnings.catch_warnings(action="ignore"):
            model.fit(train, codes)
        issues = model.get_label_issues()
        flagged = issues["is_label_issue"].to_numpy()
        # The flagged share is nearer the true rate than cleanlab's confident joint is.
        return Answer(classes[model.predict(test)], -issues["label_quality"].to_numpy(), flagged, flagged.mean())

    return run


PEERS = {
    "cleanlab + forest": with_cleanlab(forest),
    "cleanlab + boosting": with_cleanlab(boosting),
    "cleanlab + logistic": with_cleanlab(logistic),
    "tuned logistic": plain(tuned_logistic),
    "forest": plain(forest),
    "boosting": plain(boosting),
}
