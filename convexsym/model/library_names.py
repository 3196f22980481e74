"""The allowlist of names from NumPy, SciPy, SymPy, CVXPY and `math`, each with its own library's meaning.

A name matches only as a whole: `np.outer` is here, and `np.subtract.outer` is not. A line of `_DEFINITIONS` has names,
a signature, a formula and, after `;`, any domain that the formula does not show. Where the meaning depends on the
arguments, add a function to `library_rules.RULES`. `tests/input/test_library_names.py` runs every name against its
library.
"""

from __future__ import annotations

import re

# Functions of one argument that have the name and the meaning of the language's own, by module.
_TRIGONOMETRIC = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_SAME_NAME = {
    "np": f"exp log sqrt abs sign {_TRIGONOMETRIC} diag trace",
    "np.linalg": "det inv pinv trace",
    "math": f"exp sqrt erf erfc gamma {_TRIGONOMETRIC}",
    "scipy.special": "erf erfc gamma loggamma lambertw softplus",
    "scipy.linalg": "det inv pinv",
    "sp": f"exp sqrt sign erf erfc gamma loggamma det trace {_TRIGONOMETRIC}",
    "cp": "exp log sqrt abs diag trace geo_mean lambda_max lambda_min",
    "cp.nlp": "sin cos atan sinh tanh asinh atanh normcdf",
}
_DEFINITIONS = """
ln sp.ln (x) = log(x)
log2 np.log2 math.log2 (x) = log(x)/log(2)
log10 np.log10 math.log10 (x) = log(x)/log(10)
log1p np.log1p math.log1p scipy.special.log1p cp.log1p (x) = log(1 + x)
expm1 np.expm1 math.expm1 scipy.special.expm1 (x) = exp(x) - 1
exp2 np.exp2 math.exp2 scipy.special.exp2 (x) = 2**x
cbrt np.cbrt math.cbrt scipy.special.cbrt (x) = real_root(x, 3)
sp.cbrt (x) = x**(1/3)
root sp.root (x, n) = x**(1/n)
square np.square cp.square (x) = x**2
reciprocal np.reciprocal (x) = 1/x
negative np.negative (x) = -x
pow power Pow float_power np.pow np.power np.float_power math.pow sp.Pow (x, p) = x**p
Rational divide true_divide sp.Rational np.divide np.true_divide (p, q) = p/q
S array asarray sp.S np.array np.asarray (x) = x
add np.add (x, y) = x + y
subtract np.subtract (x, y) = x - y
multiply np.multiply cp.multiply (x, y) = x ⊙ y
matmul np.matmul np.linalg.matmul cp.matmul (x, y) = x @ y
np.outer np.linalg.outer np.multiply.outer cp.outer (x, y) = outer(x, y)
np.linalg.solve scipy.linalg.solve (a, b) = inv(a) @ b
Abs absolute fabs sp.Abs np.absolute np.fabs math.fabs (x) = abs(x)
sgn (x) = sign(x)
arcsin np.arcsin (x) = asin(x)
arccos np.arccos (x) = acos(x)
arctan np.arctan (x) = atan(x)
arcsinh np.arcsinh (x) = asinh(x)
arccosh np.arccosh (x) = acosh(x)
arctanh np.arctanh (x) = atanh(x)
cp.nlp.tan (x) = tan(x); -pi/2 < x < pi/2
sec sp.sec (x) = 1/cos(x)
csc sp.csc (x) = 1/sin(x)
cot sp.cot (x) = cos(x)/sin(x)
sech sp.sech (x) = 1/cosh(x)
csch sp.csch (x) = 1/sinh(x)
coth sp.coth (x) = 1/tanh(x)
LambertW sp.LambertW (x) = lambertw(x)
digamma sp.digamma scipy.special.digamma scipy.special.psi (x) = polygamma(0, x)
expit scipy.special.expit (x) = sigmoid(x)
log_expit scipy.special.log_expit (x) = -softplus(-x)
logit scipy.special.logit (x) = log(x) - log(1 - x)
ndtr scipy.special.ndtr scipy.stats.norm.cdf (x) = normcdf(x)
log_ndtr log_normcdf scipy.special.log_ndtr scipy.stats.norm.logcdf (x) = log(normcdf(x))
logaddexp np.logaddexp (x, y) = log(exp(x) + exp(y))
hypot np.hypot math.hypot (x, y) = sqrt(x**2 + y**2)
np.maximum np.fmax (x, y) = max(x, y)
np.minimum np.fmin (x, y) = min(x, y)
np.where (condition, x, y) = where(condition, x, y)
pos relu cp.pos (x) = max(x, 0)
neg cp.neg (x) = max(-x, 0)
scalene cp.scalene (x, alpha, beta) = alpha*max(x, 0) + beta*max(-x, 0)
cp.logistic (x) = softplus(x)
cp.huber (x, M=1) = huber(x, M)
scipy.special.huber (delta, r) = huber(r, delta)/2
entr cp.entr scipy.special.entr (x) = -xlogy(x, x)
rel_entr cp.rel_entr scipy.special.rel_entr (x, y) = xlogy(x, x) - xlogy(x, y)
kl_div cp.kl_div scipy.special.kl_div (x, y) = xlogy(x, x) - xlogy(x, y) - x + y
scipy.special.xlogy (x, y) = xlogy(x, y)
xlog1py scipy.special.xlog1py (x, y) = xlogy(x, 1 + y)
inv_pos cp.inv_pos (x) = 1/x; x > 0
inv_prod cp.inv_prod (x) = 1/prod(x); x > 0
xexp cp.xexp (x) = x*exp(x); x >= 0
cp.one_minus_pos (x) = 1 - x; 0 < x < 1
np.mean cp.mean (x, axis=None) = mean(x, axis=axis)
amax np.max np.amax cp.max (x, axis=None) = max(x, axis=axis)
amin np.min np.amin cp.min (x, axis=None) = min(x, axis=axis)
log_sum_exp scipy.special.logsumexp cp.log_sum_exp (x, axis=None) = logsumexp(x, axis=axis)
fsum math.fsum (x) = sum(x)
ptp np.ptp cp.ptp (x) = max(x) - min(x)
np.var cp.var (x) = mean((x - mean(x))**2)
np.std cp.std (x) = sqrt(mean((x - mean(x))**2))
sum_squares cp.sum_squares (x, axis=None) = norm(x, axis=axis)**2
cp.sum_largest (x, k) = sum_largest(x, k)
sum_smallest cp.sum_smallest (x, k) = -sum_largest(-x, k)
quad_form cp.quad_form (x, P) = x @ P @ x
tr Tr Trace sp.Trace (X) = trace(X)
Diag (X) = diag(X)
log_det cp.log_det (X) = logdet(X)
transpose np.transpose cp.transpose sp.transpose (X) = X.T
identity np.identity np.eye (n) = eye(n)
sigma_max cp.sigma_max (X) = norm(X, 2)
normNuc norm_nuc cp.normNuc (X) = norm(X, "nuc")
mixed_norm cp.mixed_norm (X, p=2, q=1) = cp.norm(cp.norm(X, p, 1), q)
norm1 cp.norm1 (x, axis=None) = cp.pnorm(x, 1, axis)
norm2 cp.norm2 (x, axis=None) = cp.norm(x, 2, axis)
norm_inf cp.norm_inf (x, axis=None) = cp.pnorm(x, inf, axis)
vdot scalar_product np.vdot cp.vdot cp.scalar_product (x, y) = ⟨x, y⟩
Eq sp.Eq (x, y) = x == y
Ne sp.Ne (x, y) = x != y
"""
# The signature and the formula of each name.
DEFINITIONS = {
    f"{module}.{name}": ("x", f"{name}(x)") for module, names in _SAME_NAME.items() for name in names.split()
} | {
    name: (match[2], match[3])
    for match in re.finditer(r"^([\w. ]+) \((.*?)\) = (.*)$", _DEFINITIONS, re.MULTILINE)
    for name in match[1].split()
}
# Names that look like a function of the language and mean something else, with the reason for refusing each.
REFUSED = {
    "logistic": "has two readings: write sigmoid(x), or softplus(x) for CVXPY's log(1 + exp(x))",
    "cp.loggamma": "is an approximation: write loggamma(x) for the exact function",
    "cp.log_normcdf": "is an approximation: write log(normcdf(x)) for the exact function",
}
