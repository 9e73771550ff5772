"""An example of a learner in Python, written for many agents at once."""

import numpy as np
from qsim_plugin import Array, Learner, option, serve


class Momentum(Learner):
    """SGD with heavy-ball momentum, restarted from the restart law after each run."""

    version, unbiased = "1.0.0", True

    step_size = option(0.01, "The learning rate.", range="(0, inf)")
    momentum = option(0.9, "The share of its velocity that a step keeps.", range="[0, 1)")
    run_length = option(20, "Steps between restarts.", range="[1, inf)")
    noise = option(0.5, "The standard deviation of the gradient noise.", range="[0, inf)")
    observe = option("gradients", "What the observer takes for g.", choices=["gradients", "updates"])

    def start(self) -> None:
        self.velocity = np.zeros_like(self.theta)
        self.restarts = True

    def place(self, theta: Array) -> None:
        self.theta, self.restarts = theta, False

    def step(self, gradient: Array) -> Array:
        g = gradient + self.noise * self.rng.standard_normal(gradient.shape)
        velocity = self.momentum * self.velocity + g
        ended = self.restarts & ((self.t + 1 + np.arange(self.agents)[:, None]) % self.run_length == 0)
        self.theta = np.where(ended, self.draw(self.agents), self.theta - self.step_size * velocity)
        self.velocity = np.where(ended, 0.0, velocity)
        return g if self.observe == "gradients" else velocity


def main() -> None:
    serve(Momentum)
