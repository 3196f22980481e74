"""Figures, their colours and labels, and their files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.printing import to_tree
from convexsym.report.files import write_safely
from convexsym.report.unicode_math import UnicodeMath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#777777"


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with its axes side by side."""
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError:
        raise UsageError("a plot needs Matplotlib: install it, or this package's extra `plot`") from None
    figure, axes = pyplot.subplots(1, count, figsize=(5.4 * count, 5.0), layout="constrained", squeeze=False)
    for axis in axes[0]:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, list(axes[0])


def label(formula: sp.Expr) -> str:
    return UnicodeMath()(to_tree(formula))


def finish(axis: Any, title: str, x_label: str, y_label: str = "") -> None:
    axis.set(title=title, xlabel=x_label, ylabel=y_label)
    if axis.get_legend_handles_labels()[0]:
        axis.legend(fontsize="small", frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.13))


def fit_height(axis: Any, values: Any, marked: Any = ()) -> None:
    """Shows the marked heights and the bulk of the values, so that a pole does not flatten the rest."""
    finite = np.asarray(values)[np.isfinite(values)]
    if finite.size:
        low, high = np.percentile(finite, [5, 95])
        reach = 0.6 * (high - low)
        heights = [max(finite.min(), low - reach), min(finite.max(), high + reach), *marked]
        margin = 0.08 * (np.ptp(heights) or 1 + abs(heights[0]))
        axis.set_ylim(min(heights) - margin, max(heights) + margin)


def save(figure: Figure, path: Path) -> None:
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise UsageError(f"cannot tell the format of {path}: end its name in .png, .svg or .pdf")
    write_safely(path, lambda draft: figure.savefig(draft, dpi=150))
