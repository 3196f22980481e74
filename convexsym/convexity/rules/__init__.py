"""The rules that prove an expression convex or concave, in the order in which they are tried.

A rule is a function of (analysis, expression, side) that returns a proof or None, and asks the analysis for its
premises. To add one, state its theorem in its docstring and list it here: under `_RECOGNIZERS` if it costs about as
much as reading the expression, and else under `THOROUGH`.
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.convexity.analysis import Analysis, Rule, Search
from convexsym.convexity.rules import (
    composition,
    domination,
    hessians,
    loewner,
    logarithms,
    outer,
    perspectives,
    powers,
    small,
    sums,
)
from convexsym.convexity.screening import is_refuted
from convexsym.prove import Facts

_CALCULUS: tuple[Rule, ...] = (
    composition.by_multiple,
    loewner.by_quadratic_form,
    composition.by_linear_map,
    composition.by_composition,
    composition.by_declaration,
    composition.by_exponent,
    composition.by_fixed_choice,
)
_RECOGNIZERS: tuple[Rule, ...] = (
    powers.by_power,
    powers.by_exponential_mean,
    composition.by_atoms,
    logarithms.by_logarithm,
    logarithms.by_log_convexity,
    logarithms.by_cauchy_binet,
    loewner.by_trace,
    loewner.by_matrix_monotonicity,
    loewner.by_frobenius_norm,
    loewner.by_logdet_of_inverses,
    loewner.by_logdet_difference,
)
QUICK = (composition.by_sum, *_CALCULUS, composition.by_relative_entropy, *_RECOGNIZERS)
THOROUGH: tuple[Rule, ...] = (
    outer.by_one_variable,
    sums.by_log_beta,
    sums.by_joining_sums,
    sums.by_groups,
    composition.by_cases,
    sums.by_splitting_logarithms,
    *_CALCULUS,
    perspectives.by_perspective,
    hessians.by_sparse_elimination,
    hessians.by_constant_hessian,
    domination.by_domination,
    hessians.by_schur_complement,
    outer.by_outer_function,
    *_RECOGNIZERS,
    outer.by_scalar_tests,
    sums.by_distributing,
    sums.by_idle_piece,
    hessians.by_cauchy_schwarz,
    sums.by_regrouping,
    small.by_entries,
    small.by_each_size,
)


def analysis(variables: Iterable[sp.Symbol], facts: Facts, quick: bool) -> Analysis:
    return Analysis(variables, facts, quick, Search(QUICK, THOROUGH, is_refuted))
