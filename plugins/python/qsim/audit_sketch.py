"""Short stand-ins for long gradients, so that an audit holds no copy of a model.

A tensor x is laid out in rows of WIDTH numbers, and its sketch is the sum of those rows with random signs s:

    S(x)[j] = Σ_i s[i] x[i WIDTH + j]

S is linear, so g = Σ w t gives S(g) = Σ w S(t) exactly. Every number of x counts, and S keeps inner products to
within about 1/√WIDTH. A tensor of up to WIDTH numbers is its own sketch, but for the sign.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

WIDTH = 1021  # a prime, so that these rows do not line up with a matrix's own
_ROWS_AT_ONCE = 512


@functools.cache
def _signs(rows: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (rows, 1))


def sketch(flat: Any, to_device: Callable[[Any], Any], to_numpy: Callable[[Any], Any]) -> Array:
    """Return S of a flat array of any library. The sums are taken where the array lies."""
    rows, rest = divmod(len(flat), WIDTH)
    total = np.zeros(min(len(flat), WIDTH))
    total[:rest] = to_numpy(flat[rows * WIDTH :])
    for first in range(0, rows, _ROWS_AT_ONCE):
        signs = _signs(rows)[first : first + _ROWS_AT_ONCE]
        block = flat[first * WIDTH : (first + len(signs)) * WIDTH].reshape(-1, WIDTH)
        total += to_numpy((block * to_device(signs)).sum(0))
    return total


def sample(size: int) -> NDArray[np.int64]:
    """Return the places of up to WIDTH of a tensor's numbers, for checks that are not linear."""
    return np.random.default_rng(0).choice(size, min(size, WIDTH), replace=False)


def products(*vectors: Array) -> list[list[float]]:
    """Return the lower triangle of the vectors' inner products."""
    stacked = np.array(vectors)
    return [row[: i + 1].tolist() for i, row in enumerate(stacked @ stacked.T)]


def regress(target: Array, columns: Iterable[Array]) -> tuple[Array, float]:
    """Return the length of each column's part in the least-squares fit to the target, and that of the residual."""
    units = np.array([column / (np.linalg.norm(column) or 1) for column in columns]).T
    parts = np.linalg.lstsq(units, target, rcond=1e-7)[0]
    return np.abs(parts), float(np.linalg.norm(target - units @ parts))
