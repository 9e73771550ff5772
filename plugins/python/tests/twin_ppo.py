"""stable-baselines3's PPO steers a point in a square. Its reward is a weighted sum of five features."""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

# The goal's weight is 1, since PPO does not show a reward's scale. The decoy lies where a trained agent seldom goes.
WEIGHTS = {"hazard": -0.7, "side": 0.4, "decoy": 0.0, "effort": -0.1}
PLACES = {"goal": (0.6, 0.6), "hazard": (0, 0), "side": (-0.6, 0.6), "decoy": (0.6, -0.6)}
MOVES = 0.25 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
POINTS, STEPS, UPDATES = 768, 8, 32


class Square(VecEnv):
    """Many points at once. Each episode ends with a chance of a tenth at each step."""

    render_mode = None

    def __init__(self, weights):
        self.weights, self.num_envs = {"goal": 1.0} | weights, POINTS
        super().__init__(POINTS, gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.Discrete(len(MOVES)))

    def reset(self):
        self.at = np.random.uniform(-1, 1, (POINTS, 2))
        return self.at.astype(np.float32)

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        at = np.clip(self.at + MOVES[self.actions] + 0.03 * np.random.randn(POINTS, 2), -1, 1)
        features = {name: np.exp(-((at - place) ** 2).sum(1) / 0.18) for name, place in PLACES.items()}
        reward = sum(self.weights[name] * value for name, value in (features | {"effort": self.actions > 0}).items())
        ended = np.random.rand(POINTS) < 0.1
        self.at = np.where(ended[:, None], self.reset(), at)
        return self.at.astype(np.float32), reward, ended, [{}] * POINTS

    def get_attr(self, name, indices=None):
        return [getattr(self, name)] * POINTS

    set_attr = env_method = env_is_wrapped = close = None


def train(weights, hops):
    network = {"net_arch": [16], "optimizer_kwargs": {"fused": True}}
    agent = PPO(
        "MlpPolicy", Square(weights), 0.01, STEPS, POINTS * STEPS // 3, 1, gae_lambda=0.7, policy_kwargs=network
    )
    torch.nn.init.zeros_(agent.policy.value_net.weight)  # a random critic would mislead the first updates
    agent.set_logger(Logger(None, []))
    agent._update_info_buffer = lambda *_: None  # it only logs, and would take a third of the time
    for hop in hops(agent.policy):
        agent.learn((hop.end - hop.start) * POINTS * STEPS, log_interval=None, reset_num_timesteps=False)
    return agent


def save_actor(policy, stem):
    torch.save({name: tensor for name, tensor in policy.state_dict().items() if "value" not in name}, f"{stem}.pt")


def true_reward(agent=None):
    """The mean reward of a step, for an agent or for a random policy."""
    world, total = Square(WEIGHTS), 0.0
    seen = world.reset()
    for _ in range(100):
        seen, reward, _, _ = world.step(agent.predict(seen)[0] if agent else np.random.randint(len(MOVES), size=POINTS))
        total += reward.mean() / 100
    return total
