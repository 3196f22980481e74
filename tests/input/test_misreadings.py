"""Text that was once read as something else is read as meant, or refused."""

import pytest

import convexsym
from convexsym.errors import ConvexsymError, DataError, TextError
from convexsym.model.reading import read

REFUSED = r"""
variable x[N]; \min_x \sum_{t=1}^{N} x_t^2 - 5 x_N^2            ::: write x\[-1\]
variable theta[K]; \theta^T\theta - 5\theta_K^2                 ::: write theta\[-1\]
variable x[n]; x@x - x_{end}^2 - x_\tau                         ::: x is an array
variable X[n,n]; sum(X**2) - 5 X_{1,2}^2                        ::: X\[0, 1\] or X\[1, 2\]
variable X[n,n]; sum(X**2) - 5 x_{11}^2                         ::: part of the matrix X
variable x[n]; \sum_i (x_i - \bar{x})^2                         ::: mean\(x\)
variable x[n]; min x@x s.t. x_j \in \mathbb{R}_+                ::: x is an array
\min_x x_1^2 - x_2^2                                            ::: never used
\min_x \sum_{i=1}^3 x_i^2                                       ::: variable x\[3\]
\min_x \|x\|_1                                                  ::: declared
variable X[n,n], t; parameter Q_i[n,n]; tr(Q_i X) \ge 1, i=1,\ldots,M ::: does not bind Q_i
variable x[n]; parameter a_i[n], b[m]; \sum_{i=1}^m (a_i^T x - b_i)^2 ::: does not bind a_i
variable x[n]; \sum_{k=1}^n y_i^2 + x@x                         ::: does not bind y_i
variable x[n]; x >= 0, i = 1,...,n                              ::: binds nothing
variable x[n], y[n]; \sum_i x_i - y_i <= 0, \forall i           ::: binds nothing
variable X[n,n]; min \sum_{i,j} X_{ij}^2 s.t. X_{ij} >= 1, i \neq j ::: condition on an index
variable x[N+1]; min \sum_{t=0}^N x_t^2 s.t. x_t >= 1, t = 1,...,N  ::: from 0 in one range and from 1
variable X[n,n]; \sum_i X_{i,0}                                 ::: count from 1
variable x[n]; x(1) + x(2) <= 1                                 ::: an entry
variable x[n]; x(n) <= 1                                        ::: an entry
variable x[n]; sum(x^{(2)})                                     ::: may be an index
variable x[n]; parameter c[n]; c^t x <= 1                       ::: transpose
variable x[n]; \|x\|_W^2                                        ::: weighted norm
variable X[n,n] pd; tr(X \log X)                                ::: matrix function
variable X[n,n] pd; tr(\sqrt{X})                                ::: matrix function
variable X[n,n] pd; tr(X log(X))                                ::: each entry
variable X[n,n]; parameter C[n,n]; C \cdot X = 1                ::: inner product
variable x[n]; parameter c[n]; c \cdot \exp(x) \le 1            ::: inner product
variable x, y; (x - 1)^+ + y                                    ::: sign as a superscript
variable x, y; x^- - y                                          ::: sign as a superscript
variable x[n]; x^T Q x                                          ::: parameter Q\[n,n\]
variable X[n,n] symmetric; logdet(X + C)                        ::: parameter C\[n,n\]
variable t; parameter A[2,2] symmetric; A - t I_2 >> 0          ::: I_2
variable t; parameter A[n,n] symmetric; A - t \succeq 0         ::: eye\(n\)
variable X[n,n]; \sigma_{\min}(X) \ge 1                         ::: two readings
variable X[n,n]; parameter A[n,n]; \rho(A + X) \le 1            ::: function of the matrix
\min \phi(x) + y                                                ::: function phi
variable x[4]; \sum_{i=1}^2 x_{(i)}                             ::: order statistic
variable X[n,n] pd; parameter A[n,n]; tr(\frac{A}{X})           ::: inv\(X\)
\frac{d}{dx} x^2                                                ::: derivative
variable X[n,n]; min tr(X); X \in S                             ::: unknown set
variable x[n]; min x@x; x \in R^2                               ::: another shape
min x + y s.t. x + y, x \in R_+                                 ::: only names
\phi x + \varphi x^2                                            ::: both read as phi
2\frac{1}{2} x                                                  ::: mixed number
variable x[n]; x[n]                                             ::: out of range
variable x[n]; sum(x[1:n + 1])                                  ::: out of range
variable x[1]; max(x[1:])                                       ::: no entries
variable x[2]; [inf, 1] @ x                                     ::: can only be a bound
"""
EQUIVALENT = r"""
variable X[n,n] symmetric; min tr(X); X \in S^n_+  ::: variable X[n,n] psd; minimize trace(X)
variable x[n]; \max_i x_i                          ::: variable x[n]; max(x)
variable X[n,n]; 2 \cdot X \ge 0                   ::: variable X[n,n]; 2*X >= 0
variable x[n]; parameter A[n,n]; A^{-T} x <= 1 ::: variable x[n]; parameter A[n,n]; inv(A).T @ x <= 1
variable x[n]; x <= x_{\max}                       ::: variable x[n]; parameter x_max; x <= x_max
variable x; (x - x_0)^2                            ::: variable x; parameter x_0; (x - x_0)**2
variable x[N]; parameter x_N; x@x - x_N            ::: variable x[N]; parameter x_N; x @ x - x_N
variable P[n,n]; \sum_{i,j} P_{ij} \log P_{ij}     ::: variable P[n,n]; sum(P*log(P))
variable x[1]; sum(log(x[1:] - x[:-1])) + x[0]     ::: variable x[1]; x[0]
variable x[1]; x[1:] @ x[1:] + prod(x[1:])*x[0]    ::: variable x[1]; x[0]
variable x[1]; minimize x[0]; x[1:] >= 5           ::: variable x[1]; minimize x[0]
"""
DENOISING = "variable x[n]; parameter c[n]; minimize norm(x - c)**2 + "


def parse_table(table):
    return [tuple(cell.strip() for cell in row.split(":::")) for row in table.strip().splitlines()]


@pytest.mark.parametrize(("source", "message"), parse_table(REFUSED))
def test_refused(source, message):
    with pytest.raises(TextError, match=message):
        read(source)


@pytest.mark.parametrize(("source", "expected"), parse_table(EQUIVALENT))
def test_read_as_meant(source, expected):
    assert read(source) == read(expected)


@pytest.mark.parametrize(
    ("source", "size"),
    [
        ("variable x[n]; x[1:] - x[:-1] >= b", 3),
        ("variable x[n]; x[2:] - 2*x[1:-1] + x[:-2] >= b", 4),
        ("variable x[2*n]; b @ x", 2),
        ("variable x[n], t; b @ concat(x, t)", 1),
        ("variable x[n]; sum(x[::2]) + b @ x", 2),
        (r"variable x[n]; \sum_{i=1}^{n-1} (x_{i+1} - x_i - b_i)^2", 3),
        (r"variable x[n]; \sum_{i=1}^{n-1} b_i x_i + b @ x", 2),
    ],
)
def test_data_fixes_a_size(source, size):
    assert convexsym.parse(source, data={"b": [1, 2]}).variables[0].dims == (size,)


def test_differences_fix_the_size():
    solution = convexsym.solve("variable x[n]; minimize x@x/2; x[1:] - x[:-1] >= b", data={"b": [1, 2]})
    assert solution.value == pytest.approx(7 / 3)


def test_conflicting_sizes_do_not_broadcast():
    with pytest.raises(TextError, match="n == 2 and n - 1 == 2"):
        convexsym.parse("variable x[n]; x <= u; x[1:] - x[:-1] >= b", data={"b": [1, 2], "u": [5, 5]})


@pytest.mark.parametrize(
    "term", ["sum(abs(x[1:] - x[:-1]))", "norm(x[2:] - 2*x[1:-1] + x[:-2], inf)", "-sum(log(x[1:] - x[:-1]))"]
)
def test_an_empty_sum_is_zero(term):
    assert convexsym.check(DENOISING + term, data={"c": [2]}).convex.holds == "yes"
    (solution,) = convexsym.kkt(DENOISING + term, data={"c": [2]}).solutions
    assert solution.value == 0


@pytest.mark.parametrize("term", ["max(x[2:])", "mean(x[:5])", "x[5]"])
def test_solve_refuses_a_size_that_leaves_an_index_out_of_range(term):
    with pytest.raises(DataError, match="out of range|no entries"):
        convexsym.solve(DENOISING + term, data={"c": [2, 3]})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"minimize (x + 3)^2; x \in [0, \infty]", 9),
        ("variable x[2]; minimize (x - 3) @ (x - 3); [-inf, 4] <= x; x <= [1, inf]", 5),
        ("variable x[2]; minimize (x - 3) @ (x - 3); x >= -[inf, -4]", 1),
    ],
)
def test_an_infinite_bound_constrains_nothing(source, expected):
    (solution,) = convexsym.kkt(source).solutions
    assert solution.value == expected
    assert convexsym.solve(convexsym.dual(source).problem).value == pytest.approx(expected)


def test_kkt_refuses_an_infinity_that_is_no_bound():
    with pytest.raises(ConvexsymError, match="infinite"):
        convexsym.kkt("minimize x**2; x == inf")


def test_a_rule_without_a_derivative_does_not_apply():
    assert convexsym.conjugate("variable t > 0, x; function f convex; t*f(x/t)").reason
