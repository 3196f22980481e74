"""A symbolic convexity analyzer and dual deriver. The functions load on first use, so importing this is quick."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from convexsym.errors import ConvexsymError, DataError, LimitError, ParseError, ShapeError, UsageError

if TYPE_CHECKING:
    from convexsym.api.analyzing import AnalysisResult as AnalysisResult
    from convexsym.api.analyzing import analyze as analyze
    from convexsym.api.checking import CheckResult as CheckResult
    from convexsym.api.checking import check as check
    from convexsym.api.conjugating import ConjugateResult as ConjugateResult
    from convexsym.api.conjugating import conjugate as conjugate
    from convexsym.api.dualizing import CompareResult as CompareResult
    from convexsym.api.dualizing import DualResult as DualResult
    from convexsym.api.dualizing import compare as compare
    from convexsym.api.dualizing import dual as dual
    from convexsym.api.optimality import KKTResult as KKTResult
    from convexsym.api.optimality import kkt as kkt
    from convexsym.api.parsing import ParsedProblem as ParsedProblem
    from convexsym.api.parsing import parse as parse
    from convexsym.api.solving import CompiledProblem as CompiledProblem
    from convexsym.api.solving import SolveResult as SolveResult
    from convexsym.api.solving import compile as compile
    from convexsym.api.solving import solve as solve
    from convexsym.api.transforming import TransformResult as TransformResult
    from convexsym.api.transforming import transform as transform

__version__ = "0.2.0"
_MODULES = {
    "analyzing": ("analyze", "AnalysisResult"),
    "checking": ("check", "CheckResult"),
    "conjugating": ("conjugate", "ConjugateResult"),
    "dualizing": ("dual", "compare", "DualResult", "CompareResult"),
    "optimality": ("kkt", "KKTResult"),
    "parsing": ("parse", "ParsedProblem"),
    "solving": ("solve", "compile", "SolveResult", "CompiledProblem"),
    "transforming": ("transform", "TransformResult"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["ConvexsymError", "DataError", "LimitError", "ParseError", "ShapeError", "UsageError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'convexsym' has no attribute {name!r}")
    return getattr(importlib.import_module(f"convexsym.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
