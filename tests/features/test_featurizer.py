import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer

from raoloss.checks.likeness import alike_in_table
from raoloss.features.blocks import CategoryBlock, NumberBlock, date_columns
from raoloss.features.featurizer import Featurizer
from raoloss.features.ngrams import TextBlock
from raoloss.features.schema import infer_schema


def fitted(frame, **options):
    schema = infer_schema(frame, **options)
    parsed = schema.parse(frame)
    return Featurizer.fit(schema, parsed, alike=alike_in_table(parsed, schema))


def test_numbers_become_scores_ranks_and_gap_flags():
    rng = np.random.default_rng(1)
    values = np.r_[rng.lognormal(size=2000), np.nan]
    score, rank, gap = NumberBlock.fit([[values]], ranks=True).transform([values]).T
    assert stats.spearmanr(score[:-1], values[:-1]).statistic > 0.9999
    assert np.corrcoef(rank[:-1], stats.rankdata(values[:-1]))[0, 1] > 0.999
    assert rank[-1] == pytest.approx(0, abs=1e-3)
    assert np.flatnonzero(gap).tolist() == [2000]


def test_usual_values_are_not_bent_and_far_ones_keep_their_order():
    values = np.random.default_rng(1).standard_normal(1000)
    block = NumberBlock.fit([[values]], ranks=False)
    steps = np.diff(block.transform([np.arange(-2, 2.1, 0.5)])[:, 0])
    np.testing.assert_allclose(steps, steps[0], rtol=1e-5)
    far = block.transform([np.array([3.0, 10, 100, 1000])])[:, 0]
    assert (np.diff(far) > 0).all()
    assert far.max() <= 4


@pytest.mark.parametrize("change", [lambda x: 1e9 + x, lambda x: 1e-20 * x, lambda x: np.r_[1e12, x[1:]]])
def test_units_and_one_wild_cell_hardly_matter(change):
    rng = np.random.default_rng(1)
    values = rng.standard_normal(1000)
    plain, changed = (NumberBlock.fit([[x]], ranks=True).transform([x]) for x in (values, change(values)))
    np.testing.assert_allclose(changed[1:], plain[1:], atol=0.15)


def test_a_new_category_is_all_zeros_and_a_gap_is_a_category():
    block = CategoryBlock.fit(pd.Series(["a", "a", "a", None, None, "once"]))
    assert block.transform(pd.Series(["a", None, "new"])).toarray().tolist() == [[1, 0], [0, 1], [0, 0]]


def test_a_column_s_categories_are_counted_as_the_model_joins_them():
    featurizer = fitted(pd.DataFrame({"vendor": ["Acme", "ACME", "acme ", "Bolt", "bolt"] * 4}))
    assert len(featurizer.categories["vendor"].categories) == 2
    assert featurizer.schema.columns[0].reason == "2 different values"


def test_dates_a_week_apart_share_their_weekday():
    days, _, _, week_sine, *_ = date_columns(
        pd.Series(pd.to_datetime(["2024-03-04", "2024-03-11", "2024-03-12", None]))
    )
    assert days[1] - days[0] == 7
    assert week_sine[0] == pytest.approx(week_sine[1])
    assert week_sine[0] != pytest.approx(week_sine[2])
    assert np.isnan(days[3])


def test_text_weights_are_scikit_learns():
    rng = np.random.default_rng(1)
    texts = pd.Series([" ".join(rng.choice(["red", "green", "blue", "cyan", "Teal"], 6)) for _ in range(30)])
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2).fit_transform(texts)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2).fit_transform(texts)
    ours = TextBlock.fit(texts, 1000).transform(texts)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (words @ words.T + grams @ grams.T).toarray() / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "term"), [("यह किताब है।", "किताब"), ("我喜欢北京。", "北 京"), ("Straße, bitte", "strasse")]
)
def test_words_are_found_in_any_script(text, term):
    assert term in TextBlock.fit(pd.Series([text, text]), 1000).words.names


@pytest.mark.parametrize("fitted_on", [[None, ""], ["one", "2"], ["red fox", "red fox"]])
@pytest.mark.parametrize("texts", [[], [None, " "], ["zzz"]])
def test_texts_with_no_known_term_are_all_zeros(fitted_on, texts):
    block = TextBlock.fit(pd.Series(fitted_on, dtype=object), 1000)
    weights = block.transform(pd.Series(texts, dtype=object))
    assert (weights.shape, weights.nnz) == ((len(texts), len(block.words.names + block.characters.names)), 0)


def test_a_row_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "size": rng.random(300),
            "town": [f"t{i % 120}" for i in range(300)],
            "note": [None if i % 9 == 0 else f"seen {i} birds near the old bridge" for i in range(300)],
        }
    )
    featurizer = fitted(frame, column_types={"town": "category"})
    whole, part = (
        featurizer.transform(featurizer.schema.parse(rows)).matrix() for rows in (frame, frame.iloc[7:10, ::-1])
    )
    assert (whole[7:10] != part).nnz == 0


def test_a_repeated_row_s_words_and_category_are_not_stored():
    rng = np.random.default_rng(1)
    rows = [(rng.random(), "ab"[i % 2], f"the parcel {'was lost' if i % 3 else 'came late'} again") for i in range(60)]
    frame = pd.DataFrame([*rows, *[(0.5, "quito", "the parcel of zoltan")] * 5], columns=["size", "town", "note"])
    featurizer = fitted(frame.assign(id=range(65)), column_types={"note": "text"})
    assert sorted(featurizer.categories["town"].categories) == ["a", "b"]
    assert "lost" in featurizer.texts["note"].words.names
    assert "zol" not in str(featurizer.to_state())


def test_equal_rows_of_one_category_are_no_copies():
    assert len(fitted(pd.DataFrame({"town": list("abcdef") * 2})).categories["town"].categories) == 6


def test_the_least_and_the_greatest_number_are_not_stored():
    rng = np.random.default_rng(1)
    values = rng.lognormal(size=200)
    assert not np.isin([values.min(), values.max()], NumberBlock.fit([[values]], ranks=True).quantiles).any()
