import matplotlib

from tests.cli.running import run


def test_the_table_lists_every_loss_from_most_to_least_robust_and_plots(tmp_path):
    settings = dict(matplotlib.rcParams.find_all("axes|font|text"))
    result = run("bounds", "--classes", 10, "--noise-rate", 0.3, "--q", 0.3, "--plot", tmp_path / "bounds.svg")
    rows = [line.split() for line in result.output.splitlines()[1:7]]
    assert [row[0] for row in rows] == ["MAE", "q-cross", "Hellinger", "Fisher–Rao", "MSE", "Cross"]
    assert [row[-2:] for row in rows[-2:]] == [["0.3000", "-0.4500"], ["inf", "-inf"]]
    assert "not accuracy" in result.output
    assert "<svg" in (tmp_path / "bounds.svg").read_text()
    assert dict(matplotlib.rcParams.find_all("axes|font|text")) == settings


def test_a_rate_with_no_guarantee_is_refused():
    result = run("bounds", "--classes", 2, "--noise-rate", 0.5)
    assert (result.status, result.output) == (1, "")
    assert "below 0.5 for 2 classes" in result.errors
