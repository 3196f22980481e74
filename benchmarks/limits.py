"""Inputs at and past the limits, each through the command under 2 GB and 20 seconds. Unix only."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ANSWERED, REFUSED = 0, 2
CASES = {
    "brackets 200 deep": ("(" * 200 + "x" + ")" * 200 + "**2", ANSWERED),
    "brackets 201 deep": ("(" * 201 + "x" + ")" * 201, REFUSED),
    "calls 199 deep": ("exp(" * 199 + "x" + ")" * 199, ANSWERED),
    "sums and products 199 deep": ("x*(1 + " * 199 + "x" + ")" * 199, ANSWERED),
    "kinks 199 deep": ("abs(1 - " * 199 + "x" + ")" * 199, ANSWERED),
    "a tower of 50 variables": ("**".join("x" * 50), ANSWERED),
    "a tower of numbers": ("9**9**9**9", REFUSED),
    "a power of a sum": ("(x + y + z)**1000", ANSWERED),
    "an odd power of a sum": ("(x + y + z)**1001 + x*y", ANSWERED),
    "a huge exponent": ("x**1000000000 + x**3", ANSWERED),
    "9,999 digits": ("9" * 9_999 + "*x**2 + x", ANSWERED),
    "10,001 digits": ("9" * 10_001 + "*x", REFUSED),
    "a huge vector": ("variable x[1000000000000]\nminimize sum(x**3) + norm(x)\nx <= 1", ANSWERED),
    "a huge matrix": ("variable X[1000000,1000000] symmetric\nminimize trace(X) - logdet(X)", ANSWERED),
    "just under 1 MB": (" + ".join(f"(x - {k})**2" for k in range(58_000)), ANSWERED),
    "1 MB of variables": ("+".join(f"x{k}" for k in range(135_000)), ANSWERED),
    "1 MB of constraints": ("minimize x\n" + "\n".join(f"x>={k}" for k in range(105_000)), ANSWERED),
    "past 1 MB": ("x + " * 260_000 + "x", REFUSED),
    "a binary file": (bytes(range(256)) * 64, REFUSED),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def outcome(command, path):
    words = [sys.executable, "-m", "convexsym", command, path]
    try:
        run = subprocess.run(words, capture_output=True, timeout=20, preexec_fn=cap_memory, check=False)
    except subprocess.TimeoutExpired:
        return None, "took over 20 s"
    return run.returncode, run.stderr.decode().strip().splitlines()[-1:] if run.returncode not in (0, 2) else ""


def main(commands):
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.opt")
        for name, (content, expected) in CASES.items():
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            for command in commands:
                start = time.perf_counter()
                code, remark = outcome(command, path)
                failures += code != expected
                verdict = "as expected" if code == expected else f"FAILED: exit {code} {remark}"
                print(f"{name:28}{command:10}{time.perf_counter() - start:5.1f} s  {verdict}", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:] or ["check", "analyze"])))
