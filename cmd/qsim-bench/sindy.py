"""PySINDy's error in the gradient at fresh points, at its best degree and threshold in hindsight.

Usage: sindy.py LOG.csv POINTS.csv TRUTH.csv. Prints one line of JSON.
"""

import json
import sys
import warnings

import numpy as np
import pysindy
from numpy.typing import NDArray

DEGREES = range(1, 10)
THRESHOLDS = 0, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5


def columns(path: str, prefix: str) -> NDArray[np.float64]:
    table = np.genfromtxt(path, delimiter=",", names=True)
    return np.column_stack([table[prefix + "x0"], table[prefix + "x1"]])


def main(log: str, points: str, truth: str) -> None:
    warnings.simplefilter("ignore")  # a high threshold may leave no term
    theta, gradients = columns(log, ""), columns(log, "grad_")
    fresh, wanted = columns(points, ""), columns(truth, "grad_")
    errors = []
    for degree in DEGREES:
        for threshold in THRESHOLDS:
            model = pysindy.SINDy(
                optimizer=pysindy.STLSQ(threshold=threshold), feature_library=pysindy.PolynomialLibrary(degree)
            )
            model.fit(theta, t=1.0, x_dot=gradients)
            errors.append(np.linalg.norm(model.predict(fresh) - wanted) / np.linalg.norm(wanted))
    print(json.dumps({"error": float(min(errors))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
