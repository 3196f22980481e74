"""How the time grows with the input: python benchmarks/scaling.py [word ...]"""

import sys

from timing import seconds

import convexsym

KINDS = ("(x - {k})**2", "exp(x + {k}*y)", "abs(y - {k})", "max(x, {k})")


def terms(count):
    return " + ".join(KINDS[k % len(KINDS)].format(k=k + 1) for k in range(count))


def variables(count):
    return "minimize " + " + ".join(f"(x{k} - {k})**2" for k in range(count)) + "\nx0 + x1 <= 0"


def constraints(count):
    return "minimize (x - 9)**2 + (y - 7)**2\n" + "\n".join(f"{k}*x + y <= {k * k + 3}" for k in range(1, count + 1))


def size(length):
    return f"variable x[{length}]\nparameter A[5,{length}], b[5]\nminimize sum(x*log(x))\nA @ x == b"


CASES = [
    (terms, (100, 1_000, 10_000), ("parse", "check")),
    (variables, (20, 200, 2_000), ("parse", "check", "dual", "kkt", "solve")),
    (constraints, (20, 200, 2_000), ("parse", "check", "dual", "kkt", "solve")),
    (size, (10, 1_000, 1_000_000), ("parse", "check", "dual", "kkt")),
]


def main(words):
    for make, counts, names in CASES:
        for name in names:
            if all(word in (make.__name__, name) for word in words):
                call, options = getattr(convexsym, name), {} if name == "parse" else {"timeout": 20}
                call(make(counts[0]), **options)
                times = [seconds(lambda t=make(n), c=call, o=options: c(t, **o)) for n in counts]  # noqa: B008
                cells = "".join(
                    f"{count:>11,}: {1000 * time:7.0f} ms" for count, time in zip(counts, times, strict=True)
                )
                print(f"{make.__name__:12}{name:6}{cells}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
