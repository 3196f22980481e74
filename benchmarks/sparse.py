"""`solve` from text beside a direct call of Clarabel, on the quadratic programs in the folder `MAROS_MESZAROS`."""

import os
import statistics
from pathlib import Path

from timing import seconds

# isort: split
import clarabel
import numpy as np
from scipy import io, sparse

import convexsym

OBJECTIVE = "variable x[n]; parameter P[n,n] psd, q[n]; minimize x @ P @ x / 2 + q @ x"
BLOCKS = (
    ("G", "h", "; parameter G[m,n], h[m]; G @ x <= h", clarabel.NonnegativeConeT),
    ("A", "b", "; parameter A[p,n], b[p]; A @ x == b", clarabel.ZeroConeT),
)


def ratio(path):
    arrays = io.loadmat(path)
    data = {name: arrays[name] for name in "PGA" if name in arrays}
    data |= {name: arrays[name].ravel() for name in "qhb" if name in arrays}
    blocks = [block for block in BLOCKS if block[0] in data]
    text = OBJECTIVE + "".join(statements for _, _, statements, _ in blocks)
    settings = clarabel.DefaultSettings()
    settings.verbose = False

    def peer():
        rows = sparse.vstack([sparse.csc_matrix(data[matrix]) for matrix, *_ in blocks], format="csc")
        bounds = np.concatenate([data[bound] for _, bound, *_ in blocks])
        cones = [cone(data[bound].size) for _, bound, _, cone in blocks]
        clarabel.DefaultSolver(sparse.triu(data["P"], format="csc"), data["q"], rows, bounds, cones, settings).solve()

    def ours():
        assert convexsym.solve(text, data=data).status == "optimal"

    taken = seconds(ours)
    faster = seconds(peer) / taken
    print(f"{path.stem:12}{1000 * taken:8.1f} ms  {faster:.2f}x Clarabel", flush=True)
    return faster


if __name__ == "__main__":
    ratios = [ratio(path) for path in sorted(Path(os.environ["MAROS_MESZAROS"]).glob("*.mat"))]
    close = sum(faster >= 1 / 3 for faster in ratios)
    print(f"{statistics.geometric_mean(ratios):.2f}x in geometric mean; {close} of {len(ratios)} within a factor of 3")
