"""Random texts in the problem language, and their values in NumPy."""

import numpy as np

UNARY = (
    *("exp({})", "log({})", "sqrt({})", "abs({})", "({})**2", "({})**2", "({})**3", "1/({})", "({})**(3/2)", "-({})"),
    *("atan({})", "tanh({})", "sin({})", "cos({})", "cosh({})", "sinh({})", "erf({})", "sigmoid({})", "softplus({})"),
    *("normcdf({})", "asin({})", "loggamma({})", "gamma({})", "lambertw({})", "sign({})", "({})**(1/3)", "tan({})"),
)
BINARY = (
    *("({}) + ({})", "({}) - ({})", "({})*({})") * 4,
    *("({})/({})", "max({}, {})", "min({}, {})", "({})**({})", "xlogy({}, {})", "huber({}, {})"),
)
NUMBERS = ("1", "2", "1/2", "3", "-1", "0", "pi")
ORDERS = ("<", "<=", ">", ">=")
GRID = np.array([-3, -2, -1, -0.5, 0, 0, 0.5, 1, 1, 2, 3])


def formula(chance, names, depth, unary=UNARY):
    if depth == 0 or chance.random() < 0.12:
        return chance.choice(names) if chance.random() < 0.75 else chance.choice(NUMBERS)

    def part(levels=depth - 1):
        return formula(chance, names, levels, unary)

    kind = chance.random()
    if kind < 0.42:
        return chance.choice(unary).format(part())
    if kind < 0.94:
        return chance.choice(BINARY).format(part(), part())
    return (
        f"where({chance.choice(names)} {chance.choice((*ORDERS, '=='))} {part(min(depth - 1, 1))}, {part()}, {part()})"
    )


def fact(chance, names, unary=UNARY):
    if chance.random() < 0.6:
        return f"{chance.choice(names)} {chance.choice((*ORDERS, '>', '>='))} {chance.choice((*NUMBERS, '0', '0'))}"
    left = f"{chance.choice(names)} + {formula(chance, names, 1, unary)}"
    return f"{left} {chance.choice((*ORDERS, *ORDERS, '==', '!='))} {formula(chance, names, 1, unary)}"


def numbers(generator, shape):
    """Many of them on the grid where kinks and edges tend to lie."""
    smooth = generator.normal(size=shape) * generator.choice([0.3, 1, 3], size=shape)
    return np.where(generator.random(shape) < 0.4, generator.choice(GRID, size=shape), np.round(smooth * 64) / 64)
