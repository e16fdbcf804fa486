"""Every Python example in the docs runs, a page's blocks in order, and every local link leads somewhere."""

import dataclasses
import importlib.util
import inspect
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import raoloss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

# The README shows only the lines that change in a user's loop.
USERS_LOOP = """
import torch, raoloss
from torch.utils.data import DataLoader, TensorDataset
torch.manual_seed(0)
n_classes, network = 3, torch.nn.Linear(4, 3)
dataset = TensorDataset(torch.randn(200, 4), torch.randint(3, (200,)))
"""


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def _timm_without_torchvision(monkeypatch):
    """timm's `__init__` files import torchvision, which is not installed. Its other modules load as they are."""
    (folder,) = importlib.util.find_spec("timm").submodule_search_locations
    for name, path in (("timm", Path(folder)), ("timm.data", Path(folder, "data"))):
        package = types.ModuleType(name)
        package.__path__ = [str(path)]
        monkeypatch.setitem(sys.modules, name, package)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)  # the examples draw from the global generators
    np.random.seed(0)
    namespace = {"__name__": "__main__"}
    if page.name == "README.md":
        exec(USERS_LOOP, namespace)
    for example in examples(page):
        if "timm" in example:
            request.getfixturevalue("_timm_without_torchvision")
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    listed = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "reference").glob("*.md"))
    assert [name for name in raoloss.__all__ if f"::: raoloss.{name}\n" not in listed] == []


@pytest.mark.parametrize("name", [name for name in raoloss.__all__ if callable(getattr(raoloss, name))])
def test_a_public_name_documents_its_arguments(name):
    """In its own docstring, in that of a base class which it names, or as fields."""
    public = getattr(raoloss, name)
    text = inspect.getdoc(public)
    text += "".join(base.__doc__ for base in getattr(public, "__mro__", ()) if f"`{base.__name__}`" in text)
    has_fields = dataclasses.is_dataclass(public) or hasattr(public, "_fields")
    arguments = [] if has_fields or name == "InputError" else inspect.signature(public).parameters
    assert [argument for argument in arguments if not re.search(rf"\b{argument}\b", text)] == []
