"""The benchmarks are run seldom, so a change of the source could break them unseen."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The peers are not among the tests' dependencies. A new process keeps the benchmarks' global settings to itself.
IMPORT_ALL = """
import importlib, importlib.util, pathlib, re, sys
from unittest import mock

files = sorted(pathlib.Path("benchmarks").glob("*/*.py"))
for file in files:
    for peer in re.findall(r"(?m)^(?:from|import) ((?:cleanlab|crowdkit)[\\w.]*)", file.read_text(encoding="utf-8")):
        sys.modules[peer] = mock.MagicMock()
for file in files:
    print(importlib.import_module(f"benchmarks.{file.parent.name}.{file.stem}").__name__)
"""
RUN_ONE = "import runpy; runpy.run_module('benchmarks', run_name='__main__')"


def test_every_benchmark_imports_and_one_runs_at_a_tiny_size():
    tiny = ["large-file", "--rows", "1500", "--classes", "2", "--sample", "400"]
    command = [sys.executable, "-c", IMPORT_ALL + RUN_ONE, *tiny]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "benchmarks.timing.speed" in done.stdout.split()
    assert "random sample of 400 rows" in done.stdout
    assert float(done.stdout.split("F1 of the flags")[1]) > 0.6
