"""Scores qsim's fits to the logs that agents.py made, beside counting each state's late actions.

Usage: agents_score.py FOLDER. qsim sees only a log and the discount. Regret is a share of a random policy's.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import qsim
from numpy.typing import NDArray

Array = NDArray[np.float64]
ACTIONS, DISCOUNT = 4, 0.95


class World:
    """The true table, as agents.py wrote it."""

    def __init__(self, path: Path, log: Any) -> None:
        table = pd.read_csv(path)
        self.states = table.state.max() + 1
        self.moves, self.cost = np.zeros((self.states, ACTIONS, self.states)), np.zeros((self.states, ACTIONS))
        np.add.at(self.moves, (table.state, table.action, table.next_state), table.probability * ~table.terminated)
        np.add.at(self.cost, (table.state, table.action), -table.probability * table.reward)
        self.start = np.bincount(log.state[log.step == 0], minlength=self.states) / (log.step == 0).sum()
        self.uniform = np.full((self.states, ACTIONS), 1 / ACTIONS)

    def values(self, policy: Array, cost: Array) -> Array:
        flow = np.einsum("sa,sat->st", policy, self.moves)
        return np.asarray(np.linalg.solve(np.eye(self.states) - DISCOUNT * flow, (policy * cost).sum(1)))

    def advantages(self, policy: Array) -> Array:
        values = self.values(policy, self.cost)
        return np.asarray(self.cost + DISCOUNT * self.moves @ values - values[:, None])

    def regret(self, policy: Array) -> float:
        best = self.uniform
        for _ in range(100):
            best = np.eye(ACTIONS)[self.advantages(best).argmin(1)]
        own, least, random = (self.start @ self.values(one, self.cost) for one in (policy, best, self.uniform))
        return float((own - least) / (random - least))

    def ends(self, policy: Array) -> bool:
        return bool(self.start @ self.values(policy, 1 - self.moves.sum(2)) > 1e-6)


def score(path: Path) -> dict[str, Any]:
    log = pd.read_csv(path)
    world = World(path.with_suffix(".table.csv"), log)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = qsim.fit(path, discount=DISCOUNT, out=Path(folder, "run"))
    mdp = fit.result.mdp
    states, actions = np.array(mdp.states, dtype=int), np.array(mdp.actions, dtype=int)
    cells = np.ix_(states, actions)

    policy = world.uniform.copy()
    policy[states] = np.eye(ACTIONS)[np.array(mdp.policy, dtype=int)]
    late, counts = log.tail(len(log) // 5), np.zeros((world.states, ACTIONS))
    np.add.at(counts, (late.state, late.action), 1)
    np.add.at(counts, (log.state, log.action), 1 / len(log))  # which breaks ties

    advantage, se, loss, loss_se, at_least = (
        np.array(mdp[name], dtype=float)
        for name in ("advantages", "advantages_se", "losses", "losses_se", "losses_at_least")
    )
    known, true = ~np.isnan(advantage), world.advantages(world.uniform)[cells]
    scale = max(0.0, float(advantage[known] @ true[known] / (true[known] @ true[known])))
    true_loss = scale * world.advantages(policy)[cells]
    held = (abs(loss - true_loss) <= 1.96 * loss_se) | (true_loss >= at_least)
    return {
        "world": path.stem.partition("-")[0],
        "learner": mdp.learner,
        "correlation": np.corrcoef(advantage[known], true[known])[0, 1],
        "regret": world.regret(policy),
        "counting": world.regret(np.eye(ACTIONS)[counts.argmax(1)]),
        "advantages hold": np.mean((abs(advantage - scale * true) <= 1.96 * se)[known]),
        "losses hold": np.mean(held[(loss_se > 0) | (at_least > 0)]),
        "bounds": np.sum(at_least > 0),
        "agent ends": late.terminated.any(),
        "policy ends": world.ends(policy),
        "open": mdp.habit.open,
        "warnings": " ".join(warning.code for warning in fit.warnings),
    }


def main(folder: str) -> None:
    logs = sorted(Path(folder).glob("*[0-9].csv"))
    scores = pd.DataFrame([score(path) for path in logs], index=[path.stem for path in logs])
    scores["as good"] = scores.regret <= scores.counting + 0.02
    means = scores.groupby("world").mean(numeric_only=True)
    means.loc["all"] = scores.mean(numeric_only=True)
    for table in (scores.drop(columns="world"), means):
        print(table.to_string(float_format="%.3f"), end="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
