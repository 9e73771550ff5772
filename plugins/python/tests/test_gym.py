import csv
import itertools
import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import qsim.gym
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

ROOT = Path(__file__).parents[3]


class Counter(gymnasium.Env):
    """Counts up from 0, and terminates on reaching its length."""

    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)

    def __init__(self, length):
        self.length, self.metadata = length, {}

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state += 1
        return self.state, 7.0, self.state == self.length, False, {}


def episodes(path):
    """Return each whole episode's states, as one word."""
    with open(path, newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (row["env"], int(row["episode"])))
    groups = [list(group) for _, group in itertools.groupby(rows, lambda row: (row["env"], row["episode"]))]
    return ["".join(row["state"] for row in group) for group in groups if group[-1]["terminated"] == "1"]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_mode_of_autoreset_records_only_real_moves(tmp_path, mode):
    inner = SyncVectorEnv([lambda: Counter(2), lambda: Counter(3)], autoreset_mode=mode)
    env = qsim.gym.Record(inner, tmp_path / "log.csv")
    env.reset()
    for _ in range(12):
        ended = env.step(np.array([0, 1]))[2]
        if mode == AutoresetMode.DISABLED and ended.any():
            env.reset(options={"reset_mask": ended})
    short, long = (4, 3) if mode == AutoresetMode.NEXT_STEP else (6, 4)
    assert episodes(tmp_path / "log.csv") == ["01"] * short + ["012"] * long


def test_a_move_may_be_terminated_and_truncated(tmp_path):
    inner = gymnasium.wrappers.Autoreset(gymnasium.wrappers.TimeLimit(Counter(2), 2))
    env = qsim.gym.Record(inner, tmp_path / "log.csv")
    env.reset()
    for _ in range(6):
        env.step(0)
    assert episodes(tmp_path / "log.csv") == ["01", "01"]


def test_processes_share_a_path_and_a_later_agent_is_another_run(tmp_path):
    path = tmp_path / "log.csv"
    env = AsyncVectorEnv([lambda: qsim.gym.Record(Counter(2), path)] * 2, context="fork")
    env.reset()
    for _ in range(6):
        env.step(np.array([0, 1]))
    env.close()
    with pytest.warns(qsim.QsimWarning, match="another agent"):
        later = [qsim.gym.Record(Counter(1), path) for _ in range(2)]
    for env in later:
        env.reset()
        env.step(0)
    assert sorted(episodes(path)) == ["0"] * 2 + ["01"] * 4
    assert [line[0] for line in path.read_text().split()[1:]] == ["0"] * 8 + ["1"] * 2
    with pytest.raises(qsim.QsimError, match="10 actions"):  # too few, but the blank line between the runs was read
        qsim.fit(path, discount=0.9, out=tmp_path / "fit")


def test_another_file_is_not_written_to(tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n")
    with pytest.raises(FileExistsError):
        qsim.gym.Record(Counter(2), tmp_path / "mine.csv")


def test_a_continuous_state_needs_a_function(tmp_path):
    with pytest.raises(ValueError, match=r"state=.*qsim\.twin"):
        qsim.gym.Record(gymnasium.make("CartPole-v1"), tmp_path / "log.csv")
    env = qsim.gym.Record(gymnasium.make("CartPole-v1"), tmp_path / "log.csv", state=lambda x: x[2:] > 9)
    env.reset()
    env.step(1)
    assert ",0 0,1," in (tmp_path / "log.csv").read_text()


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return qsim.fit(
        ROOT / "framework/testdata/lake-ppo.csv.gz", discount=0.95, out=tmp_path_factory.mktemp("a") / "fit"
    )


def test_the_report_has_the_model_the_baseline_and_the_bounds(lake):
    report = (lake.dir / "report.md").read_text()
    assert all(part in report for part in ("an agent that improves", "Beside what the agent did", "| at least "))


def test_the_reward_is_minus_the_fitted_cost(lake):
    single = qsim.gym.Rewarded(gymnasium.make("FrozenLake-v1"), lake)
    vector = qsim.gym.Rewarded(gymnasium.make_vec("FrozenLake-v1", 2), lake)
    single.reset(), vector.reset()
    want = [-lake.mdp.costs[0][lake.mdp.actions.index(action)] for action in "12"]
    assert single.step(1)[1] == want[0] and vector.step(np.array([1, 2]))[1].tolist() == want


@pytest.mark.skipif(not os.environ.get("QSIM_LONG_TESTS"), reason="a long study")
def test_a_pupil_does_about_as_well_as_its_teacher(tmp_path, monkeypatch):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    monkeypatch.syspath_prepend(ROOT / "cmd/qsim-bench")
    from agents import make_world, train

    teacher = train("ppo", lambda: qsim.gym.Record(make_world("lake", 0), tmp_path / "log.csv"), 21)
    fit = qsim.fit(tmp_path / "log.csv", discount=0.95, out=tmp_path / "fit")
    pupil = train("ppo", lambda: qsim.gym.Rewarded(make_world("lake", 0), fit), 23)
    taught, learned = (
        evaluate_policy(agent, make_vec_env("FrozenLake-v1", 50, seed=0), 1000)[0] for agent in (teacher, pupil)
    )
    print(f"The teacher reaches the goal in {taught:.1%} of its episodes, and the pupil in {learned:.1%}.")
    assert learned > taught - 0.1
