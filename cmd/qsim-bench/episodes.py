"""LOGEL on a log of episodes, at its best window and ridge in hindsight. It is given the true transitions.

It clones a policy for each window of updates, and regresses the changes of its logits on the policy gradient.
Usage: episodes.py LOG.csv WORLD.csv DISCOUNT. Prints one line of JSON.
"""

import json
import sys

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
ACTIONS = 4
WINDOWS = 1, 5, 10, 25
RIDGES = 1e-5, 1e-3, 1e-2, 1e-1, 1


class World:
    """A table with the columns state, action, next_state, probability, cost and terminated."""

    def __init__(self, path: str, discount: float) -> None:
        table = np.genfromtxt(path, delimiter=",", skip_header=1)
        state, action, following = table[:, :3].T.astype(int)
        chance, cost, terminated = table[:, 3:].T
        self.states, self.discount, self.live = max(state.max(), following.max()) + 1, discount, np.unique(state)
        self.moves, self.cost = np.zeros((self.states, ACTIONS, self.states)), np.zeros((self.states, ACTIONS))
        np.add.at(self.moves, (state, action, following), chance * (1 - terminated))
        np.add.at(self.cost, (state, action), chance * cost)

    def advantages(self, cost: Array) -> Array:
        values = np.linalg.solve(np.eye(self.states) - self.discount * self.moves.mean(1), cost.mean(1))
        return np.asarray((cost + self.discount * self.moves @ values - values[:, None])[self.live].ravel())


def tally(path: str, world: World) -> tuple[Array, Array]:
    """Return each update's counts of the pairs, and the discounted counts of the pairs that follow each."""
    log = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2, 4, 5), dtype=int)
    pairs, updates = world.states * ACTIONS, log[-1, 0] + 1
    counts, following = np.zeros((updates, pairs)), np.zeros((updates, pairs, pairs))
    for episode in np.split(log, np.flatnonzero(np.diff(log[:, 1])) + 1):
        taken = np.eye(pairs)[episode[:, 2] * ACTIONS + episode[:, 3]]
        discounted = taken * world.discount ** np.arange(len(taken))[:, None]
        counts[episode[0, 0]] += taken.sum(0)
        following[episode[0, 0]] += taken.T @ discounted[::-1].cumsum(0)[::-1]
    return counts.reshape(updates, -1, ACTIONS), following.reshape(updates, -1, ACTIONS, pairs)


def main(log: str, table: str, discount: str) -> None:
    world = World(table, float(discount))
    counts, following = tally(log, world)
    truth, correlations = world.advantages(world.cost), []
    for window in WINDOWS:
        seen, paid = (x.reshape(-1, window, *x.shape[1:]).sum(1) for x in (counts, following))
        policy = (seen + 0.5) / (seen + 0.5).sum(-1, keepdims=True)
        logits = np.log(policy) - np.log(policy).mean(-1, keepdims=True)
        gradient = paid - policy[..., None] * paid.sum(2, keepdims=True)
        weight = (1 / (seen[1:] + 0.5) + 1 / (seen[:-1] + 0.5)).mean(-1, keepdims=True) ** -0.5
        design = (weight[..., None] * (gradient[1:] + gradient[:-1]) / 2).reshape(-1, paid.shape[-1])
        gram, moment = design.T @ design, design.T @ (weight * -np.diff(logits, axis=0)).ravel()
        for ridge in RIDGES:
            cost = np.linalg.solve(gram + ridge * gram.diagonal().mean() * np.eye(len(gram)), moment)
            correlations.append(np.corrcoef(world.advantages(cost.reshape(-1, ACTIONS)), truth)[0, 1])
    print(json.dumps({"correlation": float(max(correlations))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
