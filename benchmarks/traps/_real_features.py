"""One telling column that looks like an ID, a labeller, an entity or the label. It must stay a feature."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import raoloss

ROWS, TEST_ROWS, SLIPS = 900, 1_500, 0.08


def numbers(name, draw, cut):
    def table(rng, rows):
        values = draw(rng, rows)
        return {name: values}, values > cut * values.max(), SLIPS

    return table


def kinds(name, count, spell="kind {}".format, slips=SLIPS):
    def table(rng, rows):
        values = rng.integers(count, size=rows)
        return {name: [spell(value) for value in values]}, rng.permutation(count)[values] % 2 == 0, slips

    return table


def quantities(rng, rows):
    ordered, stocked = rng.integers(1, 200, (2, rows))
    return {"qty_ordered": ordered, "qty_in_stock": stocked}, ordered > stocked, 0.01


def rank_by_shop(rng, rows):
    """The rank tells nothing alone."""
    rank, shop = rng.choice(10**7, rows, replace=False), rng.choice(["north", "south"], rows)
    return {"order_no": rank, "shop": shop}, (rank > 5e6) ^ (shop == "north"), SLIPS


def specifications(rng, rows):
    """Each device has nearly fixed measurements, as one patient's rows have."""
    device = rng.integers(40, size=rows)
    sizes = rng.normal(size=(40, 3))[device] + 0.05 * rng.normal(size=(rows, 3))
    columns = {"device_id": [f"D{one}" for one in device], **dict(zip("xyz", sizes.T, strict=True))}
    return columns, rng.permutation(40)[device] % 2 == 0, SLIPS


def last_month(rng, rows):
    label = rng.random(rows) < 0.5
    return {"label_last_month": np.where(label, "stays", "leaves")}, label, 0.03


DATASETS = {
    "reynolds_number": numbers("reynolds_number", lambda rng, rows: rng.choice(2 * 10**7, rows, replace=False), 0.4),
    "sales_rank": numbers("sales_rank", lambda rng, rows: rng.permutation(rows) + 1, 0.4),
    "checksum": numbers("checksum", lambda rng, rows: rng.integers(2**32, size=rows), 0.5),
    "num_moderators": numbers("num_moderators", lambda rng, rows: rng.poisson(4, rows), 0.3),
    "quantities": quantities,
    "order_no": rank_by_shop,
    "account_code": kinds("account_code", 40),
    "customer_id": kinds("customer_id", 40, lambda value: 1000 + value, slips=0.01),
    "judge": kinds("judge", 8),
    "device_id": specifications,
    "label_last_month": last_month,
}
WORST = {"points over boosting": "min"}


def run(name, seed, most_rows):
    rng, rows = np.random.default_rng(seed), ROWS + TEST_ROWS
    columns, rule, slips = DATASETS[name](rng, rows)
    X = pd.DataFrame({**columns, "other": rng.normal(size=rows)})
    y = np.where(rule ^ (rng.random(rows) < slips), "stays", "leaves")
    typed = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    peer = HistGradientBoostingClassifier(random_state=seed).fit(typed[:ROWS], y[:ROWS]).score(typed[ROWS:], y[ROWS:])
    ours = raoloss.RobustClassifier(random_state=seed).fit(X[:ROWS], y[:ROWS]).score(X[ROWS:], y[ROWS:])
    yield {"case": name, "points over boosting": 100 * (ours - peer)}
