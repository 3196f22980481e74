import pytest
from prove.questions import question

from convexsym.prove import contradictory, implied

FOLLOWS = [
    "x > 0; 1/x > 0",
    "x != 0; x**2 > 0",
    "y > x; x >= 0; y > 0",
    "y > x; y > 0; 2*y - x > 0",
    "x <= y; y <= z; x <= z",
    "x >= 1; log(x) >= 0",
    "x > 0; x < pi; sin(x) > 0",
    "x > -pi/2; x < pi/2; cos(x) > 0",
    "x**2 + y**2 <= 1; x <= 1",
    "x*y >= 1; x >= 0; y > 0",
    "exp(x) >= 2; x > 0",
    "x > 0; gamma(x) > 0.88",
    "x > 0; normcdf(x) > 1/2",
    "x > 1; p > 0; x**p > 1",
    "where(x >= 0, x, -x) >= 0",
    "x <= -2 or x >= 3; x**2 >= 0",
    "x <= 2 or x > 1",
    "variable x[n]; x >= 0; sum(x) == 1; x <= 1",
    "variable x[n]; sum(exp(x)) > 0",
    "variable x[n]; norm(x) <= 1; x >= -1",
    "variable x[n]; parameter P[n,n] psd; x @ P @ x >= 0",
    "variable x[n]; parameter A[m,n]; x @ A.T @ A @ x >= 0",
    "variable X[n,n] pd; det(X) + trace(inv(X)) > 0",
    "variable X[n,n] psd, Y[n,n] psd; trace(X @ Y) >= 0",
    "variable x[n]; parameter A[m,n] > 0; x > 0; A @ x > 0",
    "variable t; parameter A[m,n]; t > 0; lambda_min(A.T @ A + t*eye(n)) > 0",
]
DOES_NOT_FOLLOW = [
    "x >= 0; x > 0",
    "x >= 0; x <= pi; sin(x) > 0",
    "x*y >= 0; x >= 0; y >= 0",
    "x > 0; y >= 0; x*y > 0",
    "log(tanh(50)) + 1/10**60 + x**2 >= 0",
    "variable x[n]; where(x >= 0, sum(x), 0) >= 0",
    "variable x[n]; sum(x) >= 0; x >= 0",
    "variable x[n]; x <= 1; sum(x) <= 1",
    "variable x[n]; parameter P[n,n] pd; x @ P @ x > 0",
    "variable X[n,n] psd; X >= 0",
    "variable X[n,n] psd, Y[n,n] psd; X @ Y >> 0",
]


@pytest.mark.parametrize("text", FOLLOWS)
def test_follows(text):
    assert implied(*question(text), quick=True)


@pytest.mark.parametrize("text", DOES_NOT_FOLLOW)
def test_does_not_follow(text):
    claim, facts = question(text)
    assert not implied(claim, facts)
    assert not contradictory(facts)


@pytest.mark.parametrize("text", ["x > 1; x <= 1", "x + y >= 3; x <= 1; y <= 1", "exp(x) <= 0", "x == 0; x != 0"])
def test_contradictions(text):
    claim, facts = question(text)
    assert contradictory(facts.given(claim), quick=True)
