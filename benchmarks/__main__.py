"""Run a benchmark: `python -m benchmarks NAME [ARGUMENTS]`. Without a name, list them."""

import ast
import runpy
import sys
from pathlib import Path

FILES = {
    file.stem.replace("_", "-"): file
    for file in sorted(Path(__file__).parent.glob("*/[a-z]*.py"))
    if file.parent.name != "shared"
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in FILES:
        print(__doc__, end="\n\n")
        for name, file in FILES.items():
            summary = ast.get_docstring(ast.parse(file.read_text(encoding="utf-8"))).partition("\n")[0]
            print(f"{name:20} {summary}")
        raise SystemExit(0 if sys.argv[1:] in ([], ["--help"]) else 2)
    file = FILES[sys.argv.pop(1)]
    runpy.run_module(f"benchmarks.{file.parent.name}.{file.stem}", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
