"""Outliers, junk and near duplicates, planted in a table, in texts or in images."""

import string

import numpy as np
import pandas as pd

from benchmarks.insight._sets import IMAGES, ROWS, embedded, images, sample
from benchmarks.shared.tasks import data_folder, load_task

OUTLIERS, DUPLICATES = 30, 60
_PLACEHOLDERS = ["N/A", "test test test", "???", "<div class='row'><br/></div>", "404 not found", "null", "asdf"]


def with_faults(name, seed, out):
    """The rows, a mask of the outliers, and a mask of the near duplicates with their originals."""
    rng = np.random.default_rng(seed)
    if name == IMAGES:
        pixels = images()[0]
        X, originals = embedded(pixels, out / "cifar10n.npy"), rng.choice(ROWS, DUPLICATES, replace=False)
        added = np.concatenate([_junk_images(rng), [_retouched(pixels[row], rng) for row in originals]])
        X = np.r_[X, embedded(added.astype(np.uint8), out / f"cifar10n-faults-{seed}.npy")]
    else:
        X = sample(name, 0, out)[0]
        originals = rng.choice(len(X), DUPLICATES, replace=False)
        junk = pd.DataFrame({"text": _junk_texts(name, rng)}) if "text" in X else _junk_rows(X, rng)
        copies = changed(X, originals, rng) if "text" in X else _jittered(X, originals, rng)
        X = pd.concat([X, junk, copies], ignore_index=True)
    place = np.arange(len(X)) - (len(X) - OUTLIERS - DUPLICATES)
    return X, (place >= 0) & (place < OUTLIERS), (place >= OUTLIERS) | np.isin(np.arange(len(X)), originals)


def changed(X, rows, rng):
    """Copies of `rows` with one word, or else one cell, taken from another row."""
    copies = X.iloc[rows].reset_index(drop=True)
    for row in range(len(rows)):
        name = rng.choice(X.columns)
        cell = X[name].iloc[rng.integers(len(X))]
        if name == "text":
            words = copies.loc[row, name].split()
            words[rng.integers(len(words))] = rng.choice(cell.split())
            cell = " ".join(words)
        copies.loc[row, name] = cell
    return copies


def _jittered(X, rows, rng):
    numbers = X.select_dtypes("number")
    noise = rng.standard_normal((len(rows), numbers.shape[1])) * rng.choice([0.001, 0.01, 0.03], (len(rows), 1))
    return X.iloc[rows].assign(**numbers.iloc[rows] + noise * numbers.std().to_numpy())


def _junk_rows(X, rng):
    """A third each: numbers drawn evenly over their ranges, three numbers far off, and one in another unit."""
    junk, numbers = X.sample(OUTLIERS, random_state=rng).reset_index(drop=True), X.select_dtypes("number")
    values, width = junk[numbers.columns].to_numpy(float, copy=True), numbers.shape[1]
    for row, cells in enumerate(values):
        if row % 3 == 0:
            cells[:] = rng.uniform(numbers.min(), numbers.max())
        elif row % 3 == 1:
            some = rng.choice(width, 3, replace=False)
            cells[some] += rng.choice([-1, 1], 3) * rng.uniform(4, 8, 3) * numbers.std().to_numpy()[some]
        else:
            cells[rng.choice(np.flatnonzero(cells))] *= rng.choice([10, 100, 1000])
    return junk.assign(**dict(zip(numbers.columns, values.T, strict=True)))


def _junk_texts(name, rng):
    """A quarter each: random letters, another language, placeholders, and English on another subject."""
    letters = list(string.ascii_lowercase + "     ")
    foreign, other = (
        load_task(one).train["text"] for one in ("hausa_news", "movie_reviews" if "clinc" in name else "sms_rules")
    )
    makers = [
        lambda: "".join(rng.choice(letters, rng.integers(20, 120))),
        lambda: rng.choice(foreign),
        lambda: rng.choice(_PLACEHOLDERS),
        lambda: rng.choice(other)[:300],
    ]
    return [str(makers[row % 4]()) for row in range(OUTLIERS)]


def _junk_images(rng):
    """A third each: noise, one colour, and digits."""
    import gzip

    with gzip.open(next((data_folder() / "mnist").glob("t10k-images*"))) as file:
        digits = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 28, 28, 1)
    third = OUTLIERS // 3
    digits = np.pad(rng.choice(digits, third), [(0, 0), (2, 2), (2, 2), (0, 0)]).repeat(3, axis=3)
    blank = np.broadcast_to(rng.integers(256, size=(third, 1, 1, 3)), digits.shape)
    return np.concatenate([rng.integers(256, size=digits.shape), blank, digits])


def _retouched(image, rng):
    """A little noise, a change of brightness, or a shift by a pixel."""
    options = [image + rng.normal(0, 3, image.shape), image * rng.uniform(0.85, 1.15), image[:, np.r_[0, :31]]]
    return options[rng.integers(3)].clip(0, 255)
