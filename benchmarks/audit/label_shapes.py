"""`audit_labels` against cleanlab on token labels and multi-label matrices, from the same out-of-fold probabilities.

python -m benchmarks label-shapes
"""

import zlib

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.multilabel_classification import filter as multi_label_filter
from cleanlab.multilabel_classification import rank as multi_label_rank
from cleanlab.token_classification import rank as token_rank
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

import raoloss
from benchmarks.shared.tasks import data_folder


def scores(wrong, flagged, suspicion, wrong_rows, row_suspicion):
    if not wrong.any():
        return {"flagged": flagged.sum()}
    return {
        "flagged": flagged.sum(),
        "F1": f1_score(wrong.ravel(), flagged.ravel()),
        "average precision": average_precision_score(wrong.ravel(), suspicion.ravel()),
        "of rows": average_precision_score(wrong_rows, row_suspicion),
    }


def word_features(words, place):
    features = {f"suffix {words[place][-3:]}": 1}
    for offset in (-1, 0, 1):
        word = words[place + offset] if 0 <= place + offset < len(words) else ""
        features |= {f"{offset} {word.lower()}": 1, f"{offset} capital": float(word[:1].isupper())}
    return features


def by_gazetteer(true, words, classes):
    """Errors as a list of names makes them: the same at every mention. A tenth of the names are missed, a fifth get
    another type, and a quarter of the other capitalised words are taken for names."""
    tags, types = classes[true], sorted({name[2:] for name in classes} - {""})
    starts = np.flatnonzero(~np.char.startswith(tags.astype(str), "I-"))
    for span in np.split(np.arange(len(tags)), starts[1:]):
        name, kind = " ".join(words[span]), tags[span[0]][2:]
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        draw, other = rng.random(), rng.choice([one for one in types if one != kind])
        if kind and draw < 0.1:
            tags[span] = "O"
        elif draw < (0.3 if kind else 0.25 * name[:1].isupper()):
            tags[span] = [f"B-{other}", *[f"I-{other}"] * (len(span) - 1)]
    return classes.searchsorted(tags)


def after_review(audit, true, wrong, n_answers=50):
    review = raoloss.Review(audit.parts["labels"])
    for _ in range(n_answers // 10):
        rows = review.next(10)
        review.answer(rows, true[rows])
    rest = ~review.audit.verified
    flagged = review.audit.flagged[rest]
    return {"flagged": flagged.sum(), "F1": f1_score(wrong[rest], flagged) if wrong.any() else np.nan}


def tokens(dataset, source):
    table = pd.read_parquet(data_folder() / dataset / "train.parquet")
    classes, true = np.unique(np.concatenate(table["true_labels"]), return_inverse=True)
    given = {
        "as given": classes.searchsorted(np.concatenate(table["labels"])),
        "gold tags": true,
        "10% wrong at random": raoloss.noise.corrupt(true, 0.1, seed=0),
        "a simulated gazetteer": by_gazetteer(true, np.concatenate(table["tokens"]), classes),
    }[source]
    lengths = table["tokens"].map(len).to_numpy()
    features = [word_features(words, place) for words in table["tokens"] for place in range(len(words))]
    inputs, sentences = DictVectorizer().fit_transform(features), np.repeat(range(len(table)), lengths)
    inputs.indices, inputs.indptr = inputs.indices.astype(np.int32), inputs.indptr.astype(np.int32)
    chances = cross_val_predict(
        LogisticRegression(tol=1e-3), inputs, given, groups=sentences, cv=GroupKFold(5), method="predict_proba"
    )

    wrong = given != true
    labels, probabilities, wrongs = (np.split(some, lengths.cumsum()[:-1]) for some in (given, chances, wrong))
    wrong_rows = [some.any() for some in wrongs]
    audit = raoloss.audit_labels([classes[some] for some in labels], probabilities, classes)
    ours = np.concatenate(audit.flagged), np.concatenate(audit.error_probability)
    row_quality, quality = token_rank.get_label_quality_scores([some.tolist() for some in labels], probabilities)
    # cleanlab's token filter is this one, on the flattened tokens.
    theirs = find_label_issues(given, chances, n_jobs=1), -np.concatenate(quality)
    return {
        "raoloss": scores(wrong, *ours, wrong_rows, audit.row_error_probability),
        "cleanlab": scores(wrong, *theirs, wrong_rows, -row_quality),
        "raoloss, 50 answers": after_review(audit, classes[true], wrong),
    }


def multi_label(missed, spurious, seed):
    """Eight tags of 3,000 rows, from 5% to 40% common. A tag is left out, or added, with these chances."""
    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((3000, 20))
    margins = inputs @ rng.standard_normal((20, 8)) + rng.standard_normal((3000, 8))
    true = margins.argsort(0).argsort(0) > 3000 * np.linspace(0.95, 0.6, 8)
    wrong = rng.random(true.shape) < np.where(true, missed, spurious)
    given = (true ^ wrong).astype(int)
    chances = cross_val_predict(OneVsRestClassifier(LogisticRegression()), inputs, given, method="predict_proba")

    audit, tags = raoloss.audit_labels(given, chances), [np.flatnonzero(row).tolist() for row in given]
    flagged = multi_label_filter.find_multilabel_issues_per_class(tags, chances, n_jobs=1)
    quality = multi_label_rank.get_label_quality_scores_per_class(tags, chances)
    row_quality = multi_label_rank.get_label_quality_scores(tags, chances)
    return {
        "raoloss": scores(wrong, audit.flagged, audit.error_probability, wrong.any(1), audit.row_error_probability),
        "cleanlab": scores(wrong, flagged, -quality, wrong.any(1), -row_quality),
    }


def main():
    tasks = [(dataset, "as given") for dataset in ("wikigold_weak", "hausa_ner", "finer_llm")]
    tasks += [("wikigold_weak", source) for source in ("gold tags", "10% wrong at random", "a simulated gazetteer")]
    runs = [(", ".join(task), tokens(*task)) for task in tasks]
    for missed, spurious in [(0.05, 0.05), (0.3, 0.01)]:
        name = f"multi-label, {missed:.0%} missed and {spurious:.0%} spurious"
        runs += [(name, multi_label(missed, spurious, seed)) for seed in range(3)]
    table = pd.DataFrame({"task": name, "tool": tool, **row} for name, run in runs for tool, row in run.items())
    print(table.groupby(["task", "tool"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
