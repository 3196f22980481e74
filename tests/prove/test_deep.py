import pytest
from prove.questions import question

from convexsym.prove import contradictory, implied

TRUE = [
    "exp(x) >= 1 + x",
    "x > 0; log(x) <= x - 1",
    "x >= 0; sin(x) <= x",
    "cos(x) >= 1 - x**2/2",
    "x > 0; x < pi/2; tan(x) > x",
    "x > 0; log(1 + 1/x) > 1/(x + 1)",
    "x > 0; polygamma(1, x) > 1/x",
    "x > 0; log(x) > polygamma(0, x)",
    "x >= 1/e; log(x) + 1 >= 0",
    "x*(exp(x) - 1) >= 0",
    "x > 0; lambertw(x) < x",
    "x**2 + x + 1 > 0",
    "x**2 + y**2 >= 2*x*y",
    "x >= 0; y >= 0; x + y >= 2*sqrt(x*y)",
    "x >= 0; y >= 0; z >= 0; x**3 + y**3 + z**3 >= 3*x*y*z",
    "x > 0; y > 0; x*log(x/y) - x + y >= 0",
    "x > 0; y > 0; (x - y)*(log(x) - log(y)) >= 0",
    "x > y; y > 0; (x - y)/(log(x) - log(y)) > sqrt(x*y)",
    "x**2 + y**2 <= 1; x + y <= 3/2",
    "x**2 + y**2 <= 1; x*y <= 1/2",
    "t > sqrt(x**2 + y**2); t**2 - x**2 - y**2 > 0",
    "sqrt(x**2 + y**2) >= x",
    "abs(x + y) <= abs(x) + abs(y)",
    "max(x, y) >= (x + y)/2",
    "x + y == 1; x*y <= 1/4",
    "x + y <= 1; x - y <= 1; z <= x; w <= z; v <= w; v <= 1",
    "exp(a*x) >= 1 + a*x",
    "x > 0; p >= 1; x**p >= 1 + p*(x - 1)",
    "exp(x) + exp(y) >= 2*exp((x + y)/2)",
    "exp(y) >= exp(x)*(1 + y - x)",
    "log(exp(x) + exp(y)) > x",
    "0 <= t; t <= 1; t*x**2 + (1 - t)*y**2 >= (t*x + (1 - t)*y)**2",
    "a > 0; b > 0; x > 0; a*x + b/x >= 2*sqrt(a*b)",
    "a > 0; b**2 < 4*a*c; a*x**2 + b*x + c > 0",
    "sin(x)**2 + cos(x)**2 == 1",
    "x > 0; y > 0; log(x*y) == log(x) + log(y)",
    "tanh(x) == 2*sigmoid(2*x) - 1",
    "x**2 + x + 1 != 0",
    "x*y != 0; x != 0",
    "variable x[n]; sum(exp(x)) >= sum(x) + n",
    "variable x[n]; sum(x**2) - 2*sum(x) + n >= 0",
    "variable x[n], y[n]; x @ x + y @ y >= 2*x @ y",
    "variable x[n]; exp(x) > x",
    "x >= 0; y >= 0; x*y >= 1; x + y >= 2",
    "0 < a; a < 1; a*(1 - a) <= 1/4",
    "x>0; y>0; x**3/3 + 2*y**(3/2)/3 >= x*y",
    "x**4 + y**4 + z**4 + w**4 >= 4*x*y*z*w",
    "0<=x; x<=1; 0<=y; y<=1; exp(x*y) + cos(x+y) > x*y/2",
    "x*(1-y)+y<=0; x>=1; x + y >= -100 or x + y < 0",
    "abs(r - s) <= r; abs(r - s) >= s - 5; r >= 0",
    "[[2,-1],[-1,2]] >> 0",
    "x > 0; y > 0; [[2/x**3/y, 1/(x*y)**2],[1/(x*y)**2, 2/x/y**3]] >> 0",
    "[[x**2,x*y,x],[x*y,y**2,y],[x,y,1]] >> 0",
    "parameter A[m,n]; variable t; eye(m) - A @ inv(A.T @ A) @ A.T >> 0",
    "parameter A[m,n], P[n,n] pd; variable t; inv(P) - inv(P) @ A.T @ inv(A @ inv(P) @ A.T) @ A @ inv(P) >> 0",
    "parameter A[m,n], B[m,k]; variable t; B.T @ B - B.T @ A @ inv(A.T @ A) @ A.T @ B >> 0",
    "variable z[n]; z >= 0; sum(z) == 1; diag(z) - outer(z,z) >> 0",
    "variable z[n]; diag(exp(z)) - outer(exp(z),exp(z))/sum(exp(z)) >> 0",
    "variable z[n]; (z@z)*eye(n) - outer(z,z) >> 0",
    "variable X[n,n] symmetric, Y[n,n] psd; X >> Y; X >> 0",
    "variable X[n,n] symmetric; lambda_max(X)*eye(n) - X >> 0",
    "variable X[n,n] psd, Y[n,n] psd; X*Y >> 0",
    "variable x[n]; parameter A[m,n]; A.T @ diag(exp(A@x) - A@x) @ A >> 0",
    "variable x[n]; sum(exp(x)) >= sum(x) + n",
    "x**2 + y**2 <= 1; x + y < 2 or x > 5",
    "x + y <= 1; x - y <= 1; x < 0 or x**2 <= 1",
    "variable x[n]; norm(x) < 1; 1 - x@x > 0",
    "variable x[n], t; norm(x) < t; t**2 - x@x > 0",
    "variable x[n], t; x@x <= t**2; t >= 0; norm(x) <= t",
    "variable X[n,n] symmetric; X >> eye(n); lambda_min(X) > 0",
    "variable P[n,n] symmetric, Q[n,n] symmetric; P >> Q; 2*P - 2*Q >> 0",
    "variable x[n]; max(x) >= min(x)",
    "variable x[n]; max(x) >= mean(x)",
    "variable x[n]; norm(x) >= x[0]",
    "variable x[n]; logsumexp(x) >= max(x)",
    "variable x[n]; norm(x,1) >= norm(x)",
    "variable x[n]; sum(x**2) >= sum(x)**2/n",
    "variable x[n], y[n]; x@y <= norm(x)*norm(y)",
    "parameter A[m,n]; variable t; 2*eye(n) - 2*pinv(A) @ A >> 0",
    "parameter A[m,n]; variable t; 2*eye(m) - 2*A @ inv(A.T @ A) @ A.T >> 0",
    "variable a[n]; a@a > 0; norm(a) > 0",
    "variable c[n], P[n,n] pd; norm(c) > 0; c @ inv(P) @ c > 0",
    "variable P[n,n] pd; sum(inv(P) @ ones(n)) > 0",
    "variable A[m,n], w[m]; lambda_min(A.T@A) > 0; w > 0; lambda_min(A.T @ diag(w) @ A) > 0",
    "variable C[m,n], A[k,n]; lambda_min(C@C.T) > 0; lambda_min(C @ inv(A.T@A) @ C.T) > 0",
    "a > 0; b > 0; c**2 < a*b; a + b - 2*c > 0",
]
FALSE = [
    "exp(x) > 1 + x",
    "0**(x**2) > 0",
    "variable t, x[n]; det(-t*eye(n)) + sum(0*x) >= 0",
    "x >= 0; sin(x) < x",
    "x**2 + y**2 > 2*x*y",
    "x**2 + y**2 <= 1; x + y <= 1.414",
    "x**2 + 2.0000000001*x*y + y**2 >= 0",
    "x > 0; polygamma(1, x) > 1/x + 0.51/x**2",
    "2 - exp(x - 5000) >= 0",
    "1 - 2*exp(-10**12*(x - 0.7371)**2) >= 0",
    "sqrt(-x**2) - 1 >= 0",
    "where(x == 1/3, -1, x**2) >= 0",
    "x*y >= 0; log(x*y + 1) == log(x) + log(y)",
    "sqrt(x**2) == x",
    "x**3 >= y**3; x**2 >= y**2",
    "[[x**2, x], [x, 0.999]] >> 0",
    "[[0, x], [x, 1]] >> 0",
    "variable x[n]; max(x) > min(x)",
    "variable x[n]; sum(x**2) >= sum(x)**2",
    "variable z[n]; z >= 0; diag(z) - outer(z, z) >> 0",
    "variable A[m,n], P[m,m] pd; lambda_min(A.T @ P @ A) > 0",
    "variable Z[n,n] symmetric, C[n,n] symmetric, v; v*eye(n) + Z - C >> 0; Z >> 0",
]


def statements(proof):
    return [str(proof.statement), *(line for premise in proof.premises for line in statements(premise))]


@pytest.mark.parametrize("text", TRUE)
def test_proved(text):
    proof = implied(*question(text))
    assert proof
    assert not any("`" in line for line in statements(proof))


@pytest.mark.parametrize("text", FALSE)
def test_not_proved(text):
    assert not implied(*question(text))


@pytest.mark.parametrize("text", ["x**2 + y**2 <= 1; x + y >= 3/2", "x < y; y < z; z < w; w < v; v < x", "exp(x) < x"])
def test_contradictions(text):
    claim, facts = question(text)
    assert not contradictory(facts)
    assert contradictory(facts.given(claim))
