"""Embedding against sentence-transformers' defaults, and a whole fit on many short texts.

python -m benchmarks embedding-speed [--texts 500] [--fit 100000]

Both start from an empty cache of embeddings. The texts of --fit are two of CLINC150's requests each.
"""

import argparse
import os
import resource
import tempfile
import time

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

import raoloss
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss.features.pretrained import Encoder

MODEL = "intfloat/e5-small-v2"


def timed(embed, texts):
    embed(["The weights load before the clock starts."])
    wall, processor = time.perf_counter(), time.process_time()
    vectors = embed(texts)
    return (
        vectors / np.linalg.norm(vectors, axis=1)[:, None],
        time.perf_counter() - wall,
        time.process_time() - processor,
    )


def compare(n_texts):
    encoder, peer, rows = Encoder(MODEL), SentenceTransformer(MODEL, device="cpu"), {}
    for dataset, count in {"trec_weak": n_texts, "finance_llm": n_texts, "movie_reviews": 1 + n_texts // 20}.items():
        texts = (encoder.prompt + load_task(dataset).train["text"].drop_duplicates()[:count]).tolist()
        (ours, wall, processor), theirs = timed(encoder.embed_texts, texts), timed(peer.encode, texts)
        rows[dataset] = {
            "texts a second": count / wall,
            "times as fast": theirs[1] / wall,
            "by processor time": theirs[2] / processor,
            "least cosine": (ours * theirs[0]).sum(axis=1).min(),
        }
    print(markdown(pd.DataFrame(rows).T.round(4)))


def fit(n_texts):
    task, rng = load_task("clinc150"), np.random.default_rng(0)
    requests, (first, second) = task.train["text"].to_numpy(), rng.integers(len(task.given), size=(2, n_texts))
    labels = raoloss.noise.corrupt(pd.factorize(task.given)[0][first] % 10, 0.2, seed=0)
    wall, processor = time.perf_counter(), time.process_time()
    model = raoloss.RobustClassifier().fit((requests[first] + ", and " + requests[second]).tolist(), labels)
    print(
        f"{n_texts:,} texts: {(time.perf_counter() - wall) / 60:.1f} minutes, "
        f"{(time.process_time() - processor) / 60:.1f} of processor time, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB.",
        *model.notes_,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--texts", type=int, default=500)
    parser.add_argument("--fit", type=int, metavar="TEXTS", help="fit on so many, in place of the comparison")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["RAOLOSS_CACHE"]:
        fit(options.fit) if options.fit else compare(options.texts)


if __name__ == "__main__":
    main()
