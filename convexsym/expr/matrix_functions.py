"""The functions of a matrix.

`logdet`, `lambda_max` and `lambda_min` of the language take a symmetric matrix, which `model.symmetry` ensures. Their
nodes are extended to every square matrix by its symmetric part, and print it where the operand may be asymmetric.
"""

# mypy: disable-error-code="override"
from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import ShapeError
from convexsym.expr.array_functions import ArrayFunction
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.functions import CONCAVE, CONVEX, NONNEGATIVE, Restricted, own_heads
from convexsym.expr.linear import (
    Diag,
    Eye,
    Options,
    Shapes,
    Trace,
    index,
    literal,
    matmul,
    square,
    symmetric_part,
    transpose,
)
from convexsym.expr.shapes import Node, Shape, fit, split_scalar, symbols_of


def eigenvalues(matrix: Any) -> Any:
    """Of the symmetric part, ascending."""
    matrix = np.atleast_2d(matrix)
    return np.linalg.eigvalsh((matrix + matrix.T) / 2) if np.isfinite(matrix).all() else np.full(len(matrix), np.nan)


def _singular_values(matrix: Any) -> Any:
    return np.linalg.svd(matrix, compute_uv=False) if np.isfinite(matrix).all() else np.array([np.nan])


def positive_definite(matrix: sp.Expr) -> Relation:
    """The language's spelling of it: `lambda_min(matrix) > 0`."""
    return relation(LambdaMin.of(matrix), ">")


def _symmetrized(array: Any) -> sp.Matrix:
    return sp.Matrix((array + array.T).tolist()) / 2


class MatrixFunction(ArrayFunction):
    """A scalar function of a matrix. With `loewner_increasing`, it grows in the semidefinite order."""

    needs_square = True
    loewner_increasing = False

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if cls.needs_square:
            square(cls.name, shapes[0])
        elif len(shapes[0]) != 2:
            raise ShapeError("this norm needs a matrix")
        return ()

    def written_out(self, matrix: Any, axis: None) -> Any:
        return self.func.of(literal(matrix))


class Det(MatrixFunction):
    name, latex = "det", r"\det"
    compute = staticmethod(lambda matrix, axis: np.linalg.det(matrix))

    def reduced(self) -> sp.Expr | None:
        scalar, rest = split_scalar(self.args[0])
        side = self.shapes[0][0]
        # A symbolic power is defined only for a base >= 0, and the determinant for any.
        sized = scalar.xreplace({name: sp.Dummy(positive=True) for name in symbols_of(side)})
        return scalar**side if isinstance(rest, Eye) and (side.is_Integer or sized.is_positive) else None

    def written_out(self, matrix: Any, axis: None) -> Any:
        return sp.Matrix(matrix.tolist()).det(method="berkowitz")

    def slope(self) -> sp.Expr:
        """Only where the matrix is invertible."""
        return self * transpose(inverse(self.operand))


class LogDet(MatrixFunction):
    name, curvature, loewner_increasing, latex = "logdet", CONCAVE, True, r"\log\det"
    compute = staticmethod(lambda matrix, axis: np.log(eigenvalues(matrix)).sum())

    def reduced(self) -> sp.Expr | None:
        return sp.S.Zero if isinstance(self.args[0], Eye) else None

    def conditions(self) -> tuple[Condition, ...]:
        return (positive_definite(self.operand),)

    def written_out(self, matrix: Any, axis: None) -> Any:
        return sp.log(_symmetrized(matrix).det(method="berkowitz"))

    def slope(self) -> sp.Expr:
        return inverse(symmetric_part(self.operand))

    def fenchel(self, s: sp.Expr) -> Restricted:
        """For a symmetric operand and slope."""
        return -LogDet.of(-s) - self.shapes[0][0], (positive_definite(-s),)


class _Eigenvalue(MatrixFunction):
    smooth, loewner_increasing = False, True
    side: int

    def reduced(self) -> sp.Expr | None:
        scalar, rest = split_scalar(self.args[0])
        return scalar if isinstance(rest, Eye) or scalar == 0 else None

    def written_out(self, matrix: Any, axis: None) -> Any:
        entries = _symmetrized(matrix)
        if all(entries[i, j] == 0 for i in range(len(matrix)) for j in range(i)):
            return (Max if self.side > 0 else Min)(*entries.diagonal())
        if len(matrix) == 2:
            a, b, _, d = entries
            return own_heads((a + d + self.side * sp.sqrt((a - d) ** 2 + 4 * b**2)) / 2)
        return super().written_out(matrix, axis)

    def fenchel(self, s: sp.Expr) -> Restricted:
        """For a symmetric operand and slope."""
        return sp.S.Zero, (relation(self.side * s, ">>"), relation(Trace.of(s), "==", self.side))


class LambdaMax(_Eigenvalue):
    name, curvature, side, latex = "lambda_max", CONVEX, 1, r"\lambda_{\max}"
    compute = staticmethod(lambda matrix, axis: eigenvalues(matrix)[-1])


class LambdaMin(_Eigenvalue):
    name, curvature, side, latex = "lambda_min", CONCAVE, -1, r"\lambda_{\min}"
    compute = staticmethod(lambda matrix, axis: eigenvalues(matrix)[0])


class SpectralNorm(MatrixFunction):
    name, curvature, range, smooth, needs_square = "norm", CONVEX, NONNEGATIVE, False, False
    compute = staticmethod(lambda matrix, axis: _singular_values(matrix)[0])

    def fenchel(self, s: sp.Expr) -> Restricted:
        return sp.S.Zero, (relation(NuclearNorm.of(s), "<=", 1),)


class NuclearNorm(MatrixFunction):
    name, curvature, range, smooth, needs_square = "norm", CONVEX, NONNEGATIVE, False, False
    compute = staticmethod(lambda matrix, axis: _singular_values(matrix).sum())

    def fenchel(self, s: sp.Expr) -> Restricted:
        return sp.S.Zero, (relation(SpectralNorm.of(s), "<=", 1),)


class Inverse(Node):
    name = "inv"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        square(cls.name, shapes[0])
        return shapes[0]

    def reduced(self) -> sp.Expr | None:
        scalar, matrix = split_scalar(self.args[0])
        if scalar not in (0, 1):
            return self.with_operand(0, matrix) / scalar
        if isinstance(matrix, Diag):
            return matrix.with_operand(0, 1 / matrix.args[0])
        return matrix if isinstance(matrix, Eye) else matrix.operand if isinstance(matrix, Inverse) else None

    @staticmethod
    def compute(matrix: Any) -> Any:
        try:
            return np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return np.full(matrix.shape, np.nan)

    def conditions(self) -> tuple[Condition, ...]:
        return (relation(Det.of(self.operand), "!="),)

    def written_out(self, matrix: Any) -> Any:
        square_matrix = sp.Matrix(matrix.tolist())
        return np.array((square_matrix.adjugate() / square_matrix.det(method="berkowitz")).tolist(), dtype=object)

    def transposed(self) -> sp.Expr:
        return inverse(transpose(self.operand))

    def pushforward(self, changes: tuple[sp.Expr, ...]) -> sp.Expr:
        return -matmul(self, fit(changes[0], self.dims), self)

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return -matmul(self.transposed(), weight, self.transposed())


def inverse(matrix: sp.Expr) -> sp.Expr:
    return Inverse.of(matrix)


class PseudoInverse(Node):
    name = "pinv"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if len(shapes[0]) != 2:
            raise ShapeError("pinv needs a matrix")
        return shapes[0][::-1]

    def reduced(self) -> sp.Expr | None:
        coefficient, matrix = self.args[0].as_coeff_Mul()
        if coefficient == 0 or isinstance(self.args[0], Eye):
            return self.args[0]
        return None if coefficient == 1 else self.with_operand(0, matrix) / coefficient

    @staticmethod
    def compute(matrix: Any) -> Any:
        return np.linalg.pinv(matrix, rcond=1e-11) if np.isfinite(matrix).all() else np.nan * matrix.T

    def written_out(self, matrix: Any) -> Any:
        if all(entry.is_Rational for entry in matrix.flat):
            return np.array(sp.Matrix(matrix.tolist()).pinv().tolist(), dtype=object)
        whole = PseudoInverse.of(literal(matrix))
        return np.array([[index(whole, i, j) for j in range(len(matrix))] for i in range(matrix.shape[1])])

    def transposed(self) -> sp.Expr:
        return PseudoInverse.of(transpose(self.operand))
