"""Each free spelling means what its canonical one does, and prints as text that reads back."""

# ruff: noqa: E501
import numpy as np
import pytest

from convexsym.expr.conditions import Relation
from convexsym.expr.kernels import Kernel, size_value
from convexsym.expr.shapes import shape_of
from convexsym.model.reading import read

ARRAYS = (
    "variable x[n], z[n], X[n,n] symmetric, Y[m,n], t\n"
    "parameter A[m,n], b[m], c[n], y[m], P[n,n] psd, C[m,n]\nparameter lambda > 0\n"
)
SCALARS = r"""
2xy + x - y                      ::: 2*x*y + x - y
xy^2 + x + y                     ::: x*y**2 + x + y
x(1-x)^2                         ::: x*(1 - x)**2
1/2 x^2                          ::: x**2/2
x^2/2 y                          ::: x**2*y/2
1/(2a) x^2                       ::: x**2/(2*a)
x log(x) + xlog(x) + x ln x      ::: 3*x*log(x)
xe^x + e^-x + 2e^{2x}            ::: x*exp(x) + exp(-x) + 2*exp(2*x)
2e-3x                            ::: x/500
x^2y^3 + x + y                   ::: x**2*y**3 + x + y
(x-1)^2(x+2)                     ::: (x - 1)**2*(x + 2)
x^2\log x                        ::: x**2*log(x)
x1x2 + x1 + x2                   ::: x1*x2 + x1 + x2
x_1x_2 + x_1^2 - x_2             ::: x_1*x_2 + x_1**2 - x_2
x₁² + x₂⁻¹ + ½x₁                 ::: x_1**2 + 1/x_2 + x_1/2
λ(1 - x) + \mu(x + 1)            ::: lambda*(1 - x) + mu*(x + 1)
λ_1 x + \lambda_{2} + λ3 + αx    ::: lambda_1*x + lambda_2 + lambda3 + alpha*x
gamma(x) + beta*E + N*S/Q + I    ::: (gamma(x)) + beta*E + N*S/Q + I
gamma(x + 1) + gamma             ::: gamma*(x + 1) + gamma
2πx + \pi                        ::: 2*pi*x + pi
3×x·y ÷ 2                        ::: 3*x*y/2
||x| - 1| + |x||y|               ::: abs(abs(x) - 1) + abs(x)*abs(y)
||x| - |y|| + |x - |y||          ::: abs(abs(x) - abs(y)) + abs(x - abs(y))
\left|x - 1\right| + \lvert y \rvert ::: abs(x - 1) + abs(y)
cbrt(x - 3) + ∛y + \sqrt[4]{y}   ::: sign(x - 3)*abs(x - 3)**(1/3) + y**(1/3) + y**(1/4)
\frac12 x + \frac 1 x + \dfrac{y}{2}x ::: x/2 + 1/x + x*y/2
\frac{\frac{1}{x}}{y}            ::: 1/(x*y)
\log x \log y + \sin^2 x + \ln 2x ::: log(x)*log(y) + sin(x)**2 + log(2*x)
\log_{10} x + log_2(y) + \log_b x ::: log(x)/log(10) + log(y)/log(2) + log(x)/log(b)
\exp\left[-x\right] + \exp{y} + 2[x + 1]^2 ::: exp(-x) + exp(y) + 2*(x + 1)**2
\max\left\{x, y\right\} + \min(x, 1) ::: max(x, y) + min(x, 1)
(1 - x)_+ + [y - 1]_{+}          ::: max(1 - x, 0) + max(y - 1, 0)
\mathrm{e}^{x} + \operatorname{exp}(y) ::: exp(x) + exp(y)
$$x^2 + \hat{y}.$$               ::: x**2 + y_hat
\[ 𝑥^2 + \varepsilon \]          ::: x**2 + epsilon
(1 + r)^T + T                    ::: (1 + r)**T + T
x if x > 1 else x**2             ::: where(x > 1, x, x**2)
math.log(x, 2) + math.sqrt(y)*math.pi + math.e**x ::: log(x)/log(2) + sqrt(y)*pi + exp(x)
sp.Rational(1, 2)*sp.Abs(x) + sp.E**y ::: abs(x)/2 + exp(y)
Piecewise((x, x > 1), (x**2, True)) ::: where(x > 1, x, x**2)
np.where((x > 0) & (y > 1), x, 0) ::: where(x > 0 and y > 1, x, 0)
np.log1p(x) + np.square(y) + np.arctan(x) + np.power(x, 3) ::: log(1 + x) + y**2 + atan(x) + x**3
scipy.special.huber(1, 3*x) + cp.huber(3*x) + cp.huber(x, M=2) ::: 3*huber(3*x, 1)/2 + huber(x, 2)
cp.entr(x) + cp.kl_div(x, y) + cp.pos(x - 1) + cp.neg(y - 1) ::: y - x - x*log(y) + max(x - 1, 0) + max(1 - y, 0)
cp.inv_pos(x) + cp.power(y, 3) + cp.power(x, 4) ::: domain x > 0; domain y >= 0; 1/x + y**3 + x**4
--x + ---y                       ::: x - y
f(x, y) = a x^2 + xy             ::: variable x, y; a*x**2 + x*y
U(c) := \ln c + k                ::: variable c; log(c) + k
f(x) = x^2 + a; minimize f(x); x >= 1 ::: variable x; minimize x**2 + a; x >= 1
min f(x) = x^2 + a               ::: variable x; minimize x**2 + a
max Z = 3x + 2y st x + y <= 4    ::: maximize 3*x + 2*y; x + y <= 4
max (3x + 2y) s.t. x, y >= 0     ::: maximize 3*x + 2*y; x >= 0; y >= 0
max (x - 1)^2 + y                ::: maximize (x - 1)**2 + y
max(x, y) + 1                    ::: (max(x, y)) + 1
max: 3x + 2y; c1: x + y <= 4;    ::: maximize 3*x + 2*y; c1: x + y <= 4
min -x subj. to: x <= 1 and x >= 0 ::: minimize -x; x <= 1; x >= 0
Minimise; x^2; ST; x >= 1        ::: minimize x**2; x >= 1
min s^2 + st + t^2 st s + t >= 1 ::: minimize s**2 + s*t + t**2; s + t >= 1
min x^2, such that x ∈ [1, 2].   ::: minimize x**2; 1 <= x <= 2
\min\limits_x a x^2              ::: variable x; minimize a*x**2
min_x a x^2                      ::: variable x; minimize a*x**2
\max_{x, y \ge 0} xy + p         ::: variable x, y; maximize x*y + p; x >= 0; y >= 0
\underset{x}{\text{minimize}} \quad x^2 + a ::: variable x; minimize x**2 + a
\begin{aligned} \min_x \quad & x^2 \\ \text{s.t.} \quad & x \ge 1, \\ & x \le 3 \end{aligned} ::: variable x; minimize x**2; 1 <= x <= 3
\begin{array}{ll} \mbox{maximize} & \ln x \\ \mbox{subject to} & x \leq 2 \end{array} ::: maximize log(x); x <= 2
\sum_{i=1}^3 i x_i^2             ::: x_1**2 + 2*x_2**2 + 3*x_3**2
min x_1 + x_2 s.t. x_i >= 0, i = 1, 2 ::: minimize x_1 + x_2; x_1 >= 0; x_2 >= 0
\min_{x \in \mathbb{R}^n} \|x\|_1 + a ::: variable x[n]; minimize norm(x, 1) + a
\max_{X \in \mathbb{S}^n_{++}} \log\det X ::: variable X[n,n] pd; maximize logdet(X)
variable ab, cost; 2ab + 3 cost  ::: variable ab, cost; 2*ab + 3*cost
variable λ > 0; variable x_{1}; λx_1 ::: variable lambda > 0; variable x_1; lambda*x_1
variable x; p x <= I             ::: variable x; parameter p, I; p*x <= I
"""
WITH_ARRAYS = r"""
x'Px + c'x + x^TPx + cᵀx + c'*x  ::: 2*(x @ P @ x) + 3*(c @ x)
(Ax - b)^T(Ax - b)               ::: norm(A @ x - b)**2
min (Ax - b)'(Ax - b)            ::: minimize norm(A @ x - b)**2
x^T A^T A x - 2b^T Ax            ::: norm(A @ x)**2 - 2*(b @ A @ x)
x^T P^-1 x + x^{\top}P^{-1}z     ::: x @ inv(P) @ x + x @ inv(P) @ z
x'(P + λI)x + tr(X - 2I)         ::: x @ P @ x + lambda*(x @ x) + trace(X) - 2*n
\log\det(I + X) + \mathrm{tr}(xx^T) ::: logdet(eye(n) + X) + x @ x
c·x + ⟨c, z⟩ + \langle C, Y \rangle ::: c @ (x + z) + sum(C*Y)
1^T x + \mathbf{1}^\top \mathbf{z} + x^T 1 ::: 2*sum(x) + sum(z)
Y\mathbf{1} = b                  ::: sum(Y, axis=1) == b
\|x\|_\infty + ‖x‖₁ + \|x\|^2_2 + ||z||_3 + ‖z‖_∞ ::: norm(x, inf) + norm(x, 1) + x @ x + norm(z, 3) + norm(z, inf)
\|Y\|_F^2 + \|Y\|_* + \lVert Y \rVert_2 ::: norm(Y)**2 + norm(Y, "nuc") + norm(Y, 2)
\lambda_{\max}(X) + \lambda\|x\| ::: lambda_max(X) + lambda*norm(x)
sum(x log(x)) + sum(|x|) + sum(x^2) ::: sum(x*log(x) + abs(x) + x**2)
X ⪰ 0, x ⪰ 0, Ax \preceq b, X \preceq tI ::: X >> 0; x >= 0; A @ x <= b; X << t*eye(n)
X \succ 0                        ::: lambda_min(X) > 0
max(x) - min(z)                  ::: (max(x)) - min(z)
max (c'x)                        ::: maximize c @ x
sum(Y*[x]) + sum(multiply(x, C)) ::: sum((Y + C) @ x)
cp.norm(Y) + np.linalg.norm(Y) + cp.norm(x) ::: norm(Y, 2) + norm(Y) + norm(x)
cp.norm(Y, 1) + cp.norm1(Y) + np.linalg.norm(Y, np.inf) ::: max(sum(abs(Y), axis=0)) + sum(abs(Y)) + max(sum(abs(Y), axis=1))
np.sum(np.max(Y, 0)) + cp.sum(cp.sum(Y, axis=-1)**2) ::: sum(max(Y, axis=0)) + sum(sum(Y, axis=1)**2)
cp.quad_form(x, P) + cp.norm(x, 'inf') + np.linalg.norm(x, ord=1) ::: x @ P @ x + norm(x, inf) + norm(x, 1)
cp.quad_over_lin(x, t) + cp.tv(x) ::: domain t >= 0; x @ x/t + sum(abs(x[1:] - x[:-1]))
A.dot(x).sum() + np.ones(n) @ z + cp.max(cp.hstack([x, t])) ::: sum(A @ x) + sum(z) + max(max(x), t)
\sum_{i=1}^n x_i \log x_i        ::: sum(x*log(x))
-\sum_{i=1}^m \log(b_i + a_i^T x) ::: -sum(log(b + A @ x))
\frac{1}{m}\sum_{i} \log(1 + \exp(-y_i x^T a_i)) ::: mean(log(1 + exp(-y*(A @ x))))
\sum_i c_ix_i + ∑ᵢ zᵢ² + Σ_i x_i + sum_i z_i + \sum x_i ::: c @ x + z @ z + 2*sum(x) + sum(z)
\sum_{i=1}^{n-1} (x_{i+1} - x_i)^2 ::: norm(x[1:] - x[:-1])**2
\sum_i x_i \ln x_i - x_i + t     ::: sum(x*log(x) - x) + t
\sum_{i=1}^m \|x - a_i\|_2       ::: sum(norm(A - x, axis=1))
\max_i |a_i^Tx - b_i|            ::: norm(A @ x - b, inf)
\min_{x,z,X,Y,t} \max_{i=1,\dots,m} a_i^T x + b_i ::: minimize max(A @ x + b)
\min\limits_{x,z,X,Y,t} ‖x‖∞ + x⊤c ::: minimize norm(x, inf) + c @ x
\prod_{i=1}^n x_i                ::: prod(x)
\sum_{i=1}^m \sum_{j=1}^n C_{ij} Y_{ij} + \sum_{i,j} Y_ij^2 ::: sum(C*Y + Y**2)
\sum_i (\sum_j A_{ij} x_j - b_i)^2 ::: norm(A @ x - b)**2
\sum_{i,j} P_{ij} x_i z_j + \sum_i X_{ii} ::: x @ P @ z + trace(X)
\sum_{i,j} (x_i - z_j)^2         ::: n*(x @ x + z @ z) - 2*sum(x)*sum(z)
sum(x[i]**2 for i in range(n))   ::: x @ x
sum([(A[i] @ x - b[i])**2 for i in range(m)]) ::: norm(A @ x - b)**2
max(np.dot(A[i, :], x) for i in range(m)) ::: (max(A @ x))
sum(abs(x[i] - x[i-1]) for i in range(1, n)) ::: norm(x[1:] - x[:-1], 1)
sum(C[i][j]*Y[i, j] for i in range(m) for j in range(n)) ::: sum(C*Y)
a_i^T x \le b_i, \quad i = 1, \dots, m ::: A @ x <= b
0 \le x_i \le 1 \quad \forall i  ::: 0 <= x <= 1
\sum_i x_i = 1, x_i \ge 0        ::: sum(x) == 1; x >= 0
\sum_j Y_{ij} = b_i \; \forall i \in \{1,\ldots,m\} ::: sum(Y, axis=1) == b
x[i] <= x[i+1] for i in range(n - 1) ::: x[:-1] <= x[1:]
"""


def pairs(table, declarations=""):
    lines = (line.split(":::") for line in table.strip().splitlines())
    return [pytest.param(declarations + a.strip(), declarations + b.strip(), id=a.strip()) for a, b in lines]


def meaning(problem):
    """What is stated, and the formulas' values at a point that depends only on the names."""
    sizes, values = {"m": 4, "n": 3}, {}
    for name in (*problem.variables, *problem.parameters):
        shape = [size_value(size, sizes) for size in shape_of(name)]
        value = np.random.default_rng(list(name.name.encode())).uniform(0.3, 1.7, shape)
        values[name.name] = value @ value.T if getattr(name, "symmetric", False) else value
    conditions = [*(c.condition for c in problem.constraints), *problem.domain]
    assert all(isinstance(c, Relation) for c in conditions)
    numbers = Kernel([problem.minimand, *(c.gap for c in conditions)], sizes)(values)
    stated = (
        problem.sense,
        set(problem.variables),
        set(problem.parameters),
        [(c.is_strict, c.is_semidefinite) for c in conditions],
    )
    return stated, np.concatenate([np.ravel(number) for number in numbers])


@pytest.mark.parametrize(("typed", "canonical"), pairs(SCALARS) + pairs(WITH_ARRAYS, ARRAYS))
def test_means_the_canonical_spelling(typed, canonical):
    problem = read(typed)
    (stated, numbers), (expected_stated, expected_numbers) = meaning(problem), meaning(read(canonical))
    assert stated == expected_stated
    np.testing.assert_allclose(numbers, expected_numbers, rtol=1e-10, equal_nan=False)
    again = read(str(problem))
    assert str(again) == str(problem)
    assert again == problem


def test_windows_file():
    assert read("\ufeffvariable\tx\r\n\r\nmin\tx^2\r\ns.t.\r\n\tx ≥ 1\r\n") == read("variable x; minimize x**2; x >= 1")


def test_latex_rows_end_at_their_mark_and_not_at_the_line():
    pasted = "\\begin{align*}\n\\min \\quad & x^2\n + y^2 \\\\\n\\text{s.t.}\n & x + y = 1\n\\end{align*}"
    assert read(pasted) == read("minimize x**2 + y**2; x + y == 1")
