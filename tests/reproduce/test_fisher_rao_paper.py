import functools
import gzip
import hashlib
import http.server
import threading

import numpy as np
import pandas as pd
import pytest
import torch

from raoloss import InputError
from raoloss.report.theory import plot_loss_curves
from raoloss.reproduce import mnist_files
from tests.cli.running import run


def idx_bytes(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()


@pytest.fixture
def digits(tmp_path):
    """A folder of MNIST's form, in which digit k lights every tenth pixel from k."""
    folder = tmp_path / "digits"
    folder.mkdir()
    labels = np.arange(640) % 10
    images = 255 * (np.arange(784) % 10 == labels[:, None]).reshape(-1, 28, 28)
    for name, array in zip(mnist_files.CHECKSUMS, [images, labels, images[:50], labels[:50]], strict=True):
        (folder / name).write_bytes(gzip.compress(idx_bytes(array)))
    return folder


@pytest.fixture
def mirror(digits, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=digits)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist_files, "MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))
        yield
        server.shutdown()


def printed_table_1(k, eta, q=0.7):
    room = k - 1 - eta * k
    angle_squared = np.arccos(k**-0.5) ** 2
    return {
        "MSE": (eta, -eta * (k - 1) / room),
        "MAE": (0, 0),
        "Cross": (np.inf, -np.inf),
        "q-cross": (eta * (k**q - 1) / ((1 - q) * (k - 1)), eta * (1 - k**q) / ((1 - q) * room)),
        "Fisher–Rao": (
            eta * (np.pi**2 / 4 - k / (k - 1) * angle_squared),
            eta * (k * angle_squared - np.pi**2 / 4 * (k - 1)) / room,
        ),
        "Hellinger": (eta * 2 * (k**0.5 - 1) / (k - 1), eta * 2 * (1 - k**0.5) / room),
    }


def printed_table_2(p, q=0.7):
    angle = np.arccos(np.sqrt(p))
    return {
        "MAE": (1 - p, np.ones_like(p)),
        "Cross": (-np.log(p), 1 / p),
        "q-cross": ((1 - p ** (1 - q)) / (1 - q), p**-q),
        "Fisher–Rao": (angle**2, angle / np.sqrt(p * (1 - p))),
        "Hellinger": (2 * (1 - np.sqrt(p)), p**-0.5),
    }


def test_theory_agrees_with_the_printed_formulas_and_draws_three_figures(tmp_path):
    assert run("reproduce", "theory", "--out", tmp_path).status == 0
    bounds, curves = (pd.read_csv(tmp_path / f"table-{number}.csv") for number in (1, 2))
    printed = printed_table_1(10, 0.3)
    np.testing.assert_allclose(bounds[["A", "B"]], [printed[loss.split()[0]] for loss in bounds["loss"]])
    assert bounds.set_index("loss").loc["Hellinger", "A"] == pytest.approx(0.3 * 2 * (10**0.5 - 1) / 9)
    assert curves.set_index("loss").loc["Fisher–Rao", ["h(0.5)", "|h′|(0.5)"]].tolist() == pytest.approx(
        [(np.pi / 4) ** 2, np.pi / 2]
    )
    printed = printed_table_2(np.array([0.1, 0.5, 0.9]))
    expected = [np.concatenate(printed[loss.split()[0]]) for loss in curves["loss"]]
    np.testing.assert_allclose(curves.iloc[:, 1:], expected, rtol=0, atol=1e-12)
    assert len(list(tmp_path.glob("figure-[123].png"))) == 3


def test_figure_3_shows_the_gradient_that_autograd_gives_the_logit():
    figure = plot_loss_curves()
    names = [line.get_label() for line in figure.axes[0].lines]
    p, drawn = figure.axes[2].lines[names.index("Fisher–Rao")].get_data()
    logit = torch.tensor(p[:-1]).logit().requires_grad_()
    logit.sigmoid().sqrt().acos().square().sum().backward()
    np.testing.assert_allclose(drawn[:-1], -logit.grad, rtol=1e-6)


def test_quick_synthetic_stands_beside_table_3(tmp_path):
    result = run("reproduce", "synthetic", "--quick", "--out", tmp_path)
    table = pd.read_csv(tmp_path / "quick" / "table-3.csv").set_index(["loss", "noise_rate"])
    assert "quick run" in result.output
    assert table.loc[("Hellinger", 0.5), "paper"] == 68.49
    assert table.loc[("Cross entropy", 0), "ours"] > 70
    assert len(table) == 12


def test_quick_mnist_runs_both_protocols(digits, tmp_path, monkeypatch):
    monkeypatch.setattr("raoloss.reproduce.outcome.save_figure", lambda *_: None)  # the test above draws such a figure
    result = run("reproduce", "mnist", "--quick", "--data", digits, "--out", tmp_path)
    redrawn, fixed = (pd.read_csv(tmp_path / "quick" / f"{name}.csv") for name in ("table-4", "table-4-fixed"))
    assert "redrawn each epoch" in result.output
    assert redrawn.set_index(["loss", "noise_rate"]).loc[("Cross entropy", 0), ["ours", "paper"]].tolist() == [
        100,
        98.5,
    ]
    assert fixed.dropna(subset="stopped")["noise_rate"].tolist() == 4 * [0.3] + 4 * [0.5]


def test_unpacked_files_are_read_and_missing_or_damaged_ones_are_named(digits):
    packed = digits / "t10k-labels-idx1-ubyte.gz"
    content = gzip.decompress(packed.read_bytes())
    packed.unlink()
    with pytest.raises(InputError, match=r"has no t10k-labels.*--data"):
        mnist_files.load_mnist(digits)
    packed.with_suffix("").write_bytes(content[:-1])
    with pytest.raises(InputError, match="t10k-labels-idx1-ubyte is damaged"):
        mnist_files.load_mnist(digits)
    packed.with_suffix("").write_bytes(content)
    task = mnist_files.load_mnist(digits)
    np.testing.assert_array_equal(task.test_inputs.argmax(1), task.test_labels)
    assert (task.inputs.dtype, task.inputs.max()) == (np.float32, 1)


@pytest.mark.usefixtures("mirror")
def test_a_download_is_checked_and_then_cached(digits, monkeypatch):
    with pytest.raises(InputError, match=r"(?s)could not download MNIST.*hash.*--data"):
        mnist_files.load_mnist()
    for file in digits.iterdir():
        monkeypatch.setitem(mnist_files.CHECKSUMS, file.name, f"md5:{hashlib.md5(file.read_bytes()).hexdigest()}")
    downloaded = mnist_files.load_mnist()
    for file in digits.iterdir():
        file.unlink()
    np.testing.assert_array_equal(mnist_files.load_mnist().inputs, downloaded.inputs)
