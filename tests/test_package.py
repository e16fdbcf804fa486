import subprocess
import sys
from pathlib import Path

import raoloss


def heavy_imports(code):
    report = "import sys; print(*{'torch', 'numpy', 'pandas', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


def test_every_public_name_loads():
    assert all(getattr(raoloss, name) is not None for name in raoloss.__all__)


def test_the_losses_import_torch_alone():
    code = "import raoloss; raoloss.FisherRaoLoss, raoloss.CurvedFisherRaoLoss, raoloss.functional, raoloss.get_loss"
    code += (
        "; import torch; y = torch.arange(2); raoloss.SelfCorrectingLoss(9, 2)(torch.eye(2), y, y), raoloss.with_rows"
    )
    assert heavy_imports(code) <= {"torch", "numpy"}


def test_a_review_opens_without_torch():
    assert not heavy_imports("import raoloss.review.browser.server, raoloss.workflow.serving") & {"torch", "matplotlib"}


def test_prediction_imports_no_torch_and_the_command_no_scikit_learn():
    model, rows = (
        str(Path(__file__).parent / "classifier/golden" / f"version-3.{kind}") for kind in ("raoloss", "csv")
    )
    in_python = f"import pandas, raoloss; raoloss.load({model!r}).predict(pandas.read_csv({rows!r}))"
    assert "torch" not in heavy_imports(in_python)
    command = f"from raoloss.cli.app import app; app(['predict', {model!r}, {rows!r}], standalone_mode=False)"
    assert heavy_imports(command) == {"numpy", "pandas", "scipy"}


def test_help_imports_nothing_heavy():
    assert heavy_imports("from raoloss.cli.app import app; app(['--help'], standalone_mode=False)") == set()
