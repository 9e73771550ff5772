"""NumPy's CPU seconds for the gradient of a logistic regression at 256 points, as the best of three.

Usage: tall.py ROWS DIM. It works in place, on all the rows at once and in parts that fit the cache.
The faster of those counts.
"""

import json
import sys
import time

import numpy as np


def seconds(rows: int, dim: int, part: int) -> float:
    rng = np.random.default_rng(1)
    table, outcomes, points = rng.normal(size=(rows, dim)), rng.random((rows, 1)), rng.normal(size=(dim, 256)) / dim
    began, gradient = time.process_time(), np.zeros((dim, 256))
    for lo in range(0, rows, part):
        z = table[lo : lo + part] @ -points
        np.exp(z, out=z)
        z += 1
        np.reciprocal(z, out=z)
        z -= outcomes[lo : lo + part]
        gradient += table[lo : lo + part].T @ z
    return time.process_time() - began


if __name__ == "__main__":
    rows, dim = map(int, sys.argv[1:])
    print(json.dumps({"rate": 1 / min(seconds(rows, dim, part) for part in [256, 1024, rows] * 3)}))
