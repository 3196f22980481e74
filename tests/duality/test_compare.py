import pytest

from convexsym.convexity.witnesses import floats
from convexsym.duality.duals import compare
from convexsym.errors import UsageError
from convexsym.model.reading import read
from convexsym.numeric import solve

DATA = "parameter A[m,n], b[m], c[n], k > 0; "
LP = DATA + "variable x[n]; minimize c @ x; A @ x == b; x >= 0"
LASSO = DATA + "variable x[n]; minimize norm(A @ x - b)**2/2 + k*norm(x, 1)"
SVM = DATA + "variable w[n], t, s[m]; minimize w @ w/2 + k*sum(s); b*(A @ w + t) >= 1 - s; s >= 0"
SCALAR = "minimize x**2 + y**2; x + y >= 4; x - y == 1"


def compared(primal, candidate):
    return compare(read(primal), read(DATA * primal.startswith(DATA) + candidate), timeout=120)


@pytest.mark.parametrize(
    ("primal", "candidate"),
    [
        (LP, "variable y[m]; maximize b @ y; A.T @ y <= c"),
        (LP, "variable s[n], y[m]; maximize b @ y; A.T @ y + s == c; s >= 0"),
        (LASSO, "variable r[m]; maximize b @ b/2 - norm(b - r)**2/2; norm(A.T @ r, inf) <= k"),
        (SVM, "variable a[m]; minimize norm(A.T @ (b*a))**2/2 - sum(a); b @ a == 0; 0 <= a <= k"),
        (SCALAR, "variable q, p; maximize 4*p + q - (p + q)**2/4 - (p - q)**2/4; p >= 0"),
    ],
)
def test_the_same_dual_in_other_names_and_signs_is_proved(primal, candidate):
    assert compared(primal, candidate).agrees == "yes"


def test_a_rescaled_dual_agrees_only_on_instances():
    result = compared(LASSO, "variable r[m]; maximize k*(b @ r) - k**2*(r @ r)/2; norm(A.T @ r, inf) <= 1")
    assert result.agrees == "likely"
    assert result.instances >= 5


@pytest.mark.parametrize(
    ("primal", "candidate"),
    [
        (LP, "variable y[m]; maximize b @ y; A.T @ y <= c; y >= 0"),
        (LP, "variable y[m]; maximize b @ y; A.T @ y >= c"),
        (LASSO, "variable r[m]; maximize b @ r - r @ r; norm(A.T @ r, inf) <= k"),
        (LASSO, "variable r[m]; maximize b @ r - r @ r/2; norm(A.T @ r, 1) <= k"),
        (SVM, "variable a[m]; maximize sum(a) - norm(A.T @ (b*a))**2/2; 0 <= a <= k"),
        (SVM, "variable a[m]; maximize sum(a) - norm(A.T @ (b*a))**2/2; b @ a == 0; a >= 0"),
        (SCALAR, "variable p; maximize 4*p - p**2/2; p >= 0"),
    ],
)
def test_a_wrong_dual_is_refuted_by_data(primal, candidate):
    result = compared(primal, candidate)
    assert result.agrees == "no"
    assert solve(read(primal), floats(result.data)).value == pytest.approx(result.dual_value, abs=1e-6)
    assert result.candidate_value != pytest.approx(result.dual_value, abs=1e-4)


def test_a_dropped_constraint_that_is_inactive_is_pointed_out():
    result = compared("minimize x**2; x >= 1", "maximize p - p**2/4")
    assert result.agrees == "likely"
    assert "lambda >= 0" in str(result.reason)


@pytest.mark.parametrize(
    ("candidate", "cause"),
    [
        ("variable y[m]; parameter d[m]; maximize d @ y", "no parameter or size d"),
        ("variable y[n]; parameter b[n]; maximize b @ y", "shape"),
        ("variable c[m]; maximize sum(c)", "given in the primal"),
        ("variable y[m]; y >= 0", "objective"),
    ],
)
def test_a_candidate_that_does_not_fit_is_refused(candidate, cause):
    with pytest.raises(UsageError, match=cause):
        compare(read(LP), read(candidate))
