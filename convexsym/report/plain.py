"""A result as plain JSON data. Formulas become canonical text, and what is not a finite number becomes null."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from convexsym.expr.printing import text
from convexsym.expr.sentences import Sentence
from convexsym.model.problem import Problem
from convexsym.syntax.canonical import canonical
from convexsym.syntax.tree import Tree


def plain(value: Any) -> Any:
    """A dataclass gives its fields, except those whose metadata has `json=False`, unless it has a `to_json`."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "to_json"):
        return plain(value.to_json())
    if isinstance(value, sp.Basic):
        return text(value)
    if isinstance(value, Sentence | Problem):
        return str(value)
    if isinstance(value, Tree):
        return canonical(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        shown = (field for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {field.name: plain(getattr(value, field.name)) for field in shown}
    return [plain(item) for item in value]
