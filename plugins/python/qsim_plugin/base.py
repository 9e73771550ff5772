"""The classes that a plugin subclasses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Gaussian:
    """A law with independent coordinates. One number stands for all of them."""

    mean: float | Sequence[float] = 0.0
    sd: float | Sequence[float] = 1.0


@dataclass
class Context:
    """What the kit keeps for a plugin, outside its checkpoints."""

    seed: int
    ask: Callable[[Array], tuple[Array, Array]]
    progress: Callable[[], None]
    t: int = 0
    restart: Any = None
    warnings: list[dict[str, str]] = field(default_factory=list)
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 0])

    def begin(self, t: int) -> None:
        self.t, self.rng = t, np.random.default_rng([self.seed, 1, t])


class Plugin:
    """What learners and samplers share. The first line of a subclass's docstring is its help.

    Attributes that are arrays or numbers go into checkpoints by themselves. A plugin that keeps
    anything else has no checkpoints, unless it overrides save and restore.
    """

    name: ClassVar[str] = ""  # by default the class's, in lower case
    version: ClassVar[str] = ""
    repeatable: ClassVar[bool] = True  # all randomness comes from self.rng
    dim: int = 0
    _context: Context

    def start(self) -> None:
        """Set up any state. The options are attributes by now."""

    @property
    def rng(self) -> np.random.Generator:
        """A generator that depends only on the seed and the step. Do not keep it."""
        return self._context.rng

    @property
    def t(self) -> int:
        """The index of the present step."""
        return self._context.t

    def evaluate(self, points: ArrayLike) -> tuple[Array, Array]:
        """Ask the host for J and its gradient at a point, or at each row. A passive sampler may not."""
        x = np.asarray(points, dtype=np.float64)
        cost, gradient = self._context.ask(x.reshape(-1, self.dim))
        return cost.reshape(x.shape[:-1]), gradient.reshape(x.shape)

    def progress(self) -> None:
        """Tell the host that a long step is still at work."""
        self._context.progress()

    def warn(self, code: str, text: str) -> None:
        """Add a warning to the report. Call it from start."""
        self._context.warnings.append({"code": code, "text": text})

    def save(self) -> dict[str, Any]:
        """Return the state, as arrays and numbers by name."""
        return {name: value for name, value in vars(self).items() if name != "_context"}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what save returned, after start."""
        vars(self).update(state)


class Learner(Plugin):
    """Many agents at once: theta and every gradient have a row for each agent.

    To bring a cost of its own, a subclass overrides gradient and sets dim or coordinates, and
    restart. If it overrides cost too, the samplers are scored against that.
    """

    unbiased: ClassVar[bool] = False  # the mean of what step returns is the gradient
    coordinates: Sequence[str] = ()
    restart: Gaussian | None = None  # by default the scenario's
    agents: int
    theta: Array  # starts as a draw from the restart law

    def step(self, gradient: Array) -> ArrayLike:
        """Move theta, given the gradient there. Return what an observer sees as that gradient."""
        raise NotImplementedError

    def gradient(self, theta: Array) -> ArrayLike:
        """Return the gradient of J."""
        return self.evaluate(theta)[1]

    def cost(self, theta: Array) -> ArrayLike:
        """Return J."""
        return self.evaluate(theta)[0]

    def draw(self, n: int | None = None) -> Array:
        """Return a point from the restart law, or n rows of them."""
        law, shape = self._context.restart, (self.dim,) if n is None else (n, self.dim)
        if len(law["quantiles"]):
            return np.asarray(self.rng.choice(law["quantiles"], shape))
        return np.asarray(self.rng.normal(law["mean"], law["sd"], shape))


class Agent(Learner):
    """One agent, whose theta and gradients are vectors. The kit makes as many as the scenario asks for."""

    index: int  # from 0 to agents - 1


class Sampler(Plugin):
    """Chains that move towards a law. x has a row for each chain."""

    passive: ClassVar[bool] = True  # if not, it sees no stream and may call evaluate
    steps: int = 1000  # these two are defaults, which the scenario may override
    step_size: Any = 0.01  # becomes an array, with a number for each coordinate
    beta: float
    x: Array

    def step(self, theta: Array, gradient: Array) -> None:
        """Move x, given one step of the stream with a row for each agent. An active sampler gets no rows."""
        raise NotImplementedError
