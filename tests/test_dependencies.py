import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported_packages():
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_import_is_declared_with_a_minimum_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = " ".join(map(" ".join, [project["dependencies"], *project["optional-dependencies"].values()]))
    declared, distributions = set(re.findall(r"([\w-]+)>=", requirements.lower())), packages_distributions()
    outside = set(imported_packages()) - sys.stdlib_module_names - {"raoloss"}
    names = {name: {one.lower().replace("_", "-") for one in distributions.get(name, [name])} for name in outside}
    assert [name for name in outside if not names[name] & declared] == []
