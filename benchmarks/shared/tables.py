"""Results as Markdown tables."""


def markdown(table):
    cells = table.reset_index().astype(str).replace("nan", "").fillna("")
    lines = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def over_seeds(means, higher_is_better):
    """From a row for each seed, the index's last level: the mean, and in brackets the worst seed's figure."""
    groups = means.groupby(level=means.index.names[:-1], sort=False)
    worst = groups.agg({name: "min" if name in higher_is_better else "max" for name in means})
    return (groups.mean().round(3).astype(str) + " (" + worst.round(3).astype(str) + ")").where(worst.notna())
