import ast
import subprocess
import sys
from pathlib import Path

import convexsym

LAYERS = [
    *("errors", "memory", "timeout", "records", "syntax", "expr", "prove", "model", "convexity", "numeric"),
    *("duality", "interop", "report", "api", "cli"),
]
SOURCE = Path(convexsym.__file__).parent


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                if parts[0] == "convexsym" and len(parts) > 1 and parts[1] in LAYERS:
                    yield parts[1]


def test_each_layer_imports_only_those_before_it():
    upward = [
        (str(path.relative_to(SOURCE)), imported)
        for path in SOURCE.rglob("*.py")
        if not (layer := path.relative_to(SOURCE).parts[0].removesuffix(".py")).startswith("__")
        for imported in imported_layers(path)
        if LAYERS.index(imported) > LAYERS.index(layer)
    ]
    assert not upward


def loaded_by(code):
    probe = f"import sys\ntry:\n    {code}\nexcept SystemExit:\n    pass\nprint(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stdout.decode().split())


def test_help_loads_no_mathematics():
    assert not loaded_by("import convexsym.cli; sys.argv[1:] = ['--help']; convexsym.cli.main()") & {"sympy", "numpy"}


def test_a_small_analysis_loads_no_solver():
    loaded = loaded_by("import convexsym; convexsym.analyze('x**2', constraints='x >= 1')")
    assert "sympy" in loaded
    assert not loaded & {"scipy", "clarabel", "cvxpy", "matplotlib"}
