"""The peers of qsim's benchmark: what a researcher would write in Numba, and POT's exact transport.

Usage: peers.py CASE DIM, or peers.py w2 A.csv B.csv. Prints one line of JSON. Compilation is not timed.
"""

import json
import math
import sys
import time
from collections.abc import Callable

import numba
import numpy as np
import ot
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The settings of the bench-* scenarios.
STEP, BETA, WIDTH, NOISE, POOL = 0.01, 2.0, 0.3, 0.1, 256
# Those of the mdp scenario. BREAKS[s, a] is the chance that the next state is the second.
BREAKS, COST = np.array([[0.3, 0.05], [1.0, 0.2]]), np.array([[0.0, 1.0], [2.0, 1.2]])
DISCOUNT, DECAY, HORIZON, RUN = 0.8, 0.6, 40, 10


@numba.njit(fastmath=True, inline="always")
def noisy_slope(value: float, axis: int, rng: Generator) -> float:
    tilt = 0.3 if axis == 0 else 0.0
    return 4 * value * (value * value - 1) + tilt + NOISE * rng.standard_normal()


@numba.njit(fastmath=True)
def sgld(x: Array, steps: int, rng: Generator) -> None:
    for _ in range(steps):
        for chain in range(x.shape[0]):
            for axis in range(x.shape[1]):
                pull = noisy_slope(x[chain, axis], axis, rng)
                x[chain, axis] += math.sqrt(STEP) * rng.standard_normal() - 0.5 * STEP * BETA * pull


@numba.njit(fastmath=True)
def psgld(x: Array, steps: int, rng: Generator) -> None:
    dim = x.shape[1]
    seen, peak = np.empty(dim), (2 * math.pi) ** (-dim / 2)
    gain = 0.5 * BETA * peak / WIDTH**dim
    for _ in range(steps):
        for chain in range(x.shape[0]):
            apart, size = 0.0, 0.0
            for axis in range(dim):
                seen[axis] = rng.standard_normal()
                apart += (seen[axis] - x[chain, axis]) ** 2
                size += x[chain, axis] ** 2
            weight, density = gain * math.exp(-0.5 * apart / WIDTH**2), peak * math.exp(-0.5 * size)
            for axis in range(dim):
                pull = weight * noisy_slope(seen[axis], axis, rng) + density * x[chain, axis]
                x[chain, axis] += density * (math.sqrt(STEP) * rng.standard_normal() - STEP * pull)


@numba.njit(fastmath=True)
def multikernel(x: Array, steps: int, rng: Generator) -> None:
    """The weighted mean, in log space. Like qsim, it skips weights under 1e-6 of the largest."""
    dim = x.shape[1]
    seen, slopes, apart, pull = np.empty((dim, POOL)), np.empty((POOL, dim)), np.empty(POOL), np.empty(dim)
    for _ in range(steps):
        for agent in range(POOL):
            for axis in range(dim):
                seen[axis, agent] = rng.standard_normal()
                slopes[agent, axis] = noisy_slope(seen[axis, agent], axis, rng)
        for chain in range(x.shape[0]):
            apart[:], pull[:], total, nearest = 0.0, 0.0, 0.0, 1e300
            for axis in range(dim):
                here = x[chain, axis]
                for agent in range(POOL):
                    apart[agent] += (seen[axis, agent] - here) ** 2
            for agent in range(POOL):
                nearest = min(nearest, apart[agent])
            for agent in range(POOL):
                if apart[agent] - nearest < 27 * WIDTH**2:
                    weight = math.exp(0.5 * (nearest - apart[agent]) / WIDTH**2)
                    total += weight
                    for axis in range(dim):
                        pull[axis] += weight * slopes[agent, axis]
            for axis in range(dim):
                x[chain, axis] += math.sqrt(STEP) * rng.standard_normal() - 0.5 * STEP * BETA * pull[axis] / total


@numba.njit(fastmath=True)
def reinforce(x: Array, steps: int, rng: Generator) -> None:
    """One episode for each update, with the score carried forward so that no path is stored."""
    chance, score, slope = np.empty(2), np.empty(2), np.empty(2)
    for step in range(steps):
        for agent in range(x.shape[0]):
            for s in range(2):
                chance[s], score[s], slope[s] = 1 / (1 + math.exp(-x[agent, s])), 0.0, DECAY * x[agent, s]
            state, weight = int(rng.random() < 0.5), 1.0
            for _ in range(HORIZON):
                action = int(rng.random() < chance[state])
                score[state] += action - chance[state]
                paid = weight * COST[state, action]
                slope[0] += paid * score[0]
                slope[1] += paid * score[1]
                state, weight = int(rng.random() < BREAKS[state, action]), weight * DISCOUNT
            for s in range(2):
                ended = (step + agent) % RUN == 0
                x[agent, s] = 2 * rng.standard_normal() if ended else x[agent, s] - STEP * slope[s]


def rate(loop: Callable[[Array, int, Generator], None], dim: int) -> float:
    """Return chain-steps per CPU second: the best of five trials of about half a second."""
    rng = np.random.default_rng(1)

    def seconds(steps: int) -> float:
        x = 0.5 * rng.standard_normal((4096, dim))
        began = time.process_time()
        loop(x, steps, rng)
        return time.process_time() - began

    seconds(1)
    steps = math.ceil(0.5 * 20 / seconds(20))
    return 4096 * steps / min(seconds(steps) for _ in range(5))


def transport(a: Array, b: Array) -> dict[str, float]:
    began = time.process_time()
    squared = ot.emd2([], [], ot.dist(a, b), numItermax=10**9)
    return {"rate": 1 / (time.process_time() - began), "w2": math.sqrt(squared)}


if __name__ == "__main__":
    if sys.argv[1] == "w2":
        print(json.dumps(transport(*(np.loadtxt(path, delimiter=",") for path in sys.argv[2:]))))
    else:
        loops = {"sgld": sgld, "psgld": psgld, "multikernel": multikernel, "reinforce": reinforce}
        print(json.dumps({"rate": rate(loops[sys.argv[1]], int(sys.argv[2]))}))
