import matplotlib

import raoloss
from tests.cli.running import run


def test_the_table_lists_every_loss_from_most_to_least_robust_and_plots(tmp_path):
    settings = dict(matplotlib.rcParams.find_all("axes|font|text"))
    result = run("bounds", "--classes", 10, "--noise-rate", 0.3, "--q", 0.3, "--plot", tmp_path / "bounds.svg")
    rows = {line.split()[0]: line.split()[-2:] for line in result.output.split("\n\n")[0].splitlines()[1:]}
    assert len(rows) == len(raoloss.loss_names()) - 1  # forward correction wraps another loss
    assert [float(a) for a, _ in rows.values()] == sorted(float(a) for a, _ in rows.values())
    assert rows["MAE"] == rows["nce+rce"] == ["0.0000", "0.0000"]
    assert rows["MSE"] == ["0.3000", "-0.4500"]
    assert rows["gce"] == rows["q-cross"]
    assert rows["Cross"] == rows["sce"] == ["inf", "-inf"]
    assert "not accuracy" in result.output
    assert "<svg" in (tmp_path / "bounds.svg").read_text()
    assert dict(matplotlib.rcParams.find_all("axes|font|text")) == settings


def test_a_rate_with_no_guarantee_is_refused():
    result = run("bounds", "--classes", 2, "--noise-rate", 0.5)
    assert (result.status, result.output) == (1, "")
    assert "below 0.5 for 2 classes" in result.errors
