"""From learning curves to results. Every choice here looks at the validation rows alone."""

import pandas as pd

from raoloss.errors import InputError

CELL = ["noise", "noise_rate", "loss"]


def summarise(curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each noise and loss, with the mean and the standard deviation over seeds of every test measure.

    Columns that start with `last_` describe the last epoch. Those that start with `stopped_` describe each seed's best
    epoch on the validation rows, and are absent if there were none. Each of the two has its own learning rate, and
    `_rate_at_edge` says that it was the smallest or the largest of several. The measures are `accuracy` and, with a
    hierarchy, `tree_distance` and `outside_group`, which are those of `mistake_severity`.
    """
    measures = list(curves.loc[:, "accuracy":].columns)
    table = _describe(_last_epochs(curves), measures).add_prefix("last_")
    validated = curves.dropna(subset="validation_accuracy")
    if len(validated):
        best_epochs = validated.groupby([*CELL, "learning_rate", "seed"], sort=False)["validation_accuracy"].idxmax()
        table = table.join(_describe(curves.loc[best_epochs], measures, epoch=("epoch", "mean")).add_prefix("stopped_"))
    noise_order = table.groupby(CELL[:2], sort=False).ngroup()
    return table.iloc[noise_order.to_numpy().argsort(kind="stable")].reset_index()


def chosen_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """The curves of the learning rates that are best at the last epoch."""
    return curves.merge(_best_rates(_last_epochs(curves)))


def _last_epochs(curves: pd.DataFrame) -> pd.DataFrame:
    return curves[curves["epoch"] == curves["epoch"].max()]


def _best_rates(models: pd.DataFrame) -> pd.DataFrame:
    """For each noise and loss, the rate whose models have the best mean validation accuracy."""
    rates = models.groupby([*CELL, "learning_rate"], sort=False, as_index=False)["validation_accuracy"].mean()
    if rates[rates["validation_accuracy"].isna()].duplicated(CELL).any():
        raise InputError("choosing among learning rates needs validation rows")
    best = rates.fillna({"validation_accuracy": 0}).groupby(CELL, sort=False)["validation_accuracy"].idxmax()
    return rates.loc[best, [*CELL, "learning_rate"]]


def _describe(models: pd.DataFrame, measures: list[str], **more: tuple[str, str]) -> pd.DataFrame:
    columns: dict[str, tuple[str, str]] = {}
    for measure in measures:
        columns |= {measure: (measure, "mean"), f"{measure}_std": (measure, "std")}
    chosen = models.merge(_best_rates(models)).groupby(CELL, sort=False)
    table = chosen.agg(**columns, **more, learning_rate=("learning_rate", "first"))
    tried = models.groupby(CELL)["learning_rate"].agg(["min", "max"]).reindex(table.index)
    smallest, largest = (table["learning_rate"] == tried[end] for end in ("min", "max"))
    return table.assign(rate_at_edge=smallest != largest)  # the only rate tried is both
