"""Trains stable-baselines3's agents, and records their episodes.

Usage: agents.py FOLDER SEED... For each world, algorithm and seed it writes WORLD-ALGORITHM-SEED.csv, and beside it
the world's true table, as WORLD-ALGORITHM-SEED.table.csv. What is there already is kept.
"""

import csv
import itertools
import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import qsim.gym
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env

COPIES, MOVES, DISCOUNT = 8, 100_000, 0.95
ALGORITHMS = {"ppo": PPO, "a2c": A2C, "dqn": DQN}
# Even seeds get the library's own networks and rates, with which some agents learn little. Odd ones get these.
BRISK = {
    "ppo": {"learning_rate": 1e-3, "ent_coef": 0.01},
    "a2c": {"ent_coef": 0.01},
    "dqn": {"learning_rate": 1e-3, "batch_size": 64, "target_update_interval": 1000, "exploration_fraction": 0.5},
}


class Grid(gymnasium.Env):  # type: ignore[misc]
    """A 5×5 grid with random rewards, where one move in ten goes anywhere. P is as in Gymnasium's small worlds."""

    observation_space, action_space = gymnasium.spaces.Discrete(25), gymnasium.spaces.Discrete(4)
    initial_state_distrib = np.full(25, 1 / 25)

    def __init__(self, seed: int) -> None:
        rewards: Any = -np.random.default_rng(seed).random((25, 4))
        self.P: dict[int, dict[int, list[tuple[float, int, float, bool]]]] = {state: {} for state in range(25)}
        for state, action in np.ndindex(25, 4):
            places = np.clip(np.add(divmod(state, 5), [(0, -1), (1, 0), (0, 1), (-1, 0)]), 0, 4) @ [5, 1]
            chances = 0.025 + 0.9 * np.eye(4)[action]
            self.P[state][action] = [
                (p, int(to), rewards[state, action], False) for p, to in zip(chances, places, strict=True)
            ]

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(25))
        return self.state, {}

    def step(self, action: int) -> Any:
        direction = self.np_random.integers(4) if self.np_random.random() < 0.1 else action
        _, self.state, reward, _ = self.P[self.state][int(action)][direction]
        return self.state, reward, False, False, {}


def make_world(name: str, seed: int) -> Any:
    if name == "grid":
        return gymnasium.wrappers.TimeLimit(Grid(seed), 40)
    return gymnasium.make({"lake": "FrozenLake-v1", "cliff": "CliffWalking-v1"}[name], max_episode_steps=100)


def write_table(world: Any, path: Path) -> None:
    with open(path, "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["state", "action", "probability", "next_state", "reward", "terminated"])
        for state, actions in world.unwrapped.P.items():
            table.writerows([state, action, *outcome] for action in actions for outcome in actions[action])


def train(algorithm: str, make: Any, seed: int) -> Any:
    settings: dict[str, Any] = {"n_steps": 128, "batch_size": 256, "n_epochs": 4} if algorithm == "ppo" else {}
    if seed % 2:
        settings |= {**BRISK[algorithm], "policy_kwargs": {"net_arch": [64]}}
    copies = make_vec_env(make, COPIES, seed=seed)
    agent = ALGORITHMS[algorithm]("MlpPolicy", copies, gamma=DISCOUNT, seed=seed, **settings)
    agent.learn(MOVES)
    copies.close()
    return agent


def record(world: str, algorithm: str, seed: int, log: Path) -> None:
    part = log.with_suffix(".part")
    part.unlink(missing_ok=True)
    write_table(make_world(world, seed), log.with_suffix(".table.csv"))
    train(algorithm, lambda: qsim.gym.Record(make_world(world, seed), part), seed)
    part.rename(log)


def main(folder: str, *seeds: str) -> None:
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed, world, algorithm in itertools.product(seeds, ["lake", "cliff", "grid"], ALGORITHMS):
        log = Path(folder, f"{world}-{algorithm}-{seed}.csv")
        if not log.exists():
            record(world, algorithm, int(seed), log)


if __name__ == "__main__":
    main(*sys.argv[1:])
