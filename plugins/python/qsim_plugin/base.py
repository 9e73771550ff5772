"""The classes that a plugin subclasses."""

import functools
from collections.abc import Callable, Mapping, Sequence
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


class EndOfStream(Exception):
    """Raised by a learner's step or gradient: the present step does not happen, and none follows."""


class NotYet(Exception):
    """Raised by a learner's step or gradient before it changes anything: the host will ask for this step again."""


@dataclass(frozen=True)
class Rows:
    """Some observations, in the learner's order. Each array has a row for each. What is not known is None."""

    theta: Array
    gradient: Array
    run: NDArray[np.int64]  # counted from 0
    step: NDArray[np.int64]
    rate: Array | None = None  # the learning rate
    next: Array | None = None  # theta at the run's next row; NaN where there is none
    updates: Array | None = None  # how many updates lead to it
    clipped: NDArray[np.bool_] | None = None  # the gradient was shortened before it was used
    scale_unknown: NDArray[np.bool_] | None = None  # each of its coordinates is off by a factor, fixed for the run
    run_names: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Episodes:
    """Some states and actions. Each array has an entry for each step. A run's episodes come one after another."""

    run: NDArray[np.int64]  # counted from 0
    step: NDArray[np.int64]  # the learner's count of its updates, or -1 if that is not known
    episode: NDArray[np.int64]  # it changes from one episode of a run to the next
    state: NDArray[np.int64]  # counted from 0
    action: NDArray[np.int64]
    terminated: NDArray[np.bool_] | None = None  # the episode came to its own end after this action
    run_names: Mapping[int, str] = field(default_factory=dict)
    state_names: Mapping[int, str] = field(default_factory=dict)  # by default their numbers
    action_names: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    """A fitted cost: a formula in x, in qsim's own language, which holds within radius of one of the points."""

    formula: str
    params: Mapping[str, ArrayLike]  # the numbers, vectors and matrices that were estimated
    points: ArrayLike  # a row for each
    radius: float
    covariance: ArrayLike | None = None  # of the params' numbers, in order; without it the errors are unknown
    constants: Mapping[str, ArrayLike] = field(default_factory=dict)  # further names that the formula uses
    model: str = "a formula"  # a word or two for the report


@dataclass
class Context:
    """What the kit keeps for a plugin, outside its checkpoints."""

    seed: int
    ask: Callable[[Array], tuple[Array, Array]]
    progress: Callable[[], None]
    t: int = 0
    restart: Any = None
    mdp: Any = None
    constraints: list[dict[str, Any]] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    warnings: list[dict[str, str]] = field(default_factory=list)
    traits: dict[str, Any] = field(default_factory=dict)
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 0])

    def begin(self, t: int) -> None:
        self.t, self.rng = t, np.random.default_rng([self.seed, 1, t])


class Plugin:
    """What all plugins share. The first line of a subclass's docstring is its help.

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
        """Add a warning to the report. Call it from start, or from an estimator's fit."""
        self._context.warnings.append({"code": code, "text": text})

    def declare(self, **traits: Any) -> None:
        """Tell the host's studies how this plugin behaves. Call it from start. The protocol lists the traits."""
        self._context.traits.update(traits)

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
    gives_episodes: ClassVar[bool] = False  # read_rows returns Episodes, and nothing else is called
    coordinates: Sequence[str] = ()
    restart: Gaussian | None = None  # by default the scenario's
    agents: int
    theta: Array  # starts as a draw from the restart law

    @functools.cached_property
    def mdp(self) -> Any:
        """The scenario's MDP, or None: its states, actions, start, discount, transitions, cost and weight_decay."""
        return self._context.mdp

    def step(self, gradient: Array) -> ArrayLike:
        """Move theta, given the gradient there. Return what an observer sees as that gradient."""
        raise NotImplementedError

    def gradient(self, theta: Array) -> ArrayLike:
        """Return the gradient of J."""
        return self.evaluate(theta)[1]

    def cost(self, theta: Array) -> ArrayLike:
        """Return J."""
        return self.evaluate(theta)[0]

    def read_rows(self, start: int, limit: int) -> Rows | Episodes | None:
        """Optional: give estimators a history of the learner's own, in place of rows made from its steps.

        Return up to limit rows, after skipping start of them, or None once there are no more.
        """
        raise NotImplementedError

    def place(self, theta: Array) -> None:
        """Optional: go to a checkpoint, and keep any other state. With this, the learner can be another's twin.

        It is then the only agent, start has been called for each run, and step must not restart.
        """
        raise NotImplementedError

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
    dynamics: ClassVar[str] = ""  # "passive-langevin" gets the theorem and the forecast
    steps: int = 1000  # these two are defaults, which the scenario may override
    step_size: Any = 0.01  # becomes an array, with a number for each coordinate
    beta: float
    x: Array

    def step(self, theta: Array, gradient: Array) -> None:
        """Move x, given one step of the stream with a row for each agent. An active sampler gets no rows."""
        raise NotImplementedError


class Estimator(Plugin):
    """Fits the cost to the stream's rows. It never sees the true cost."""

    needs_mdp: ClassVar[bool] = False  # if so, mdp holds the states, actions, start, discount and transitions
    reads_episodes: ClassVar[bool] = False  # observe is given Episodes, and mdp is None unless the scenario has one
    enough: int = 65536  # rows to take from a learner that never ends
    coordinates: Sequence[str]

    @property
    def mdp(self) -> Any:
        """The MDP's dynamics, without its costs."""
        return self._context.mdp

    @property
    def constraints(self) -> Sequence[Mapping[str, Any]]:
        """The constraints that the learner may be under, each with its name and its cost."""
        return self._context.constraints

    @property
    def reading(self) -> Mapping[str, Any]:
        """How the gradients were read off an optimiser's steps, as the protocol's trait of that name says."""
        return self._context.reading

    def observe(self, rows: Any) -> None:
        """Take in the next Rows or Episodes. They come in blocks of one size, so sums do not depend on batches."""
        raise NotImplementedError

    def fit(self) -> Fit | dict[str, Any]:
        """Return the fit to the rows so far, and leave the state as it is. A dict is the protocol's own form."""
        raise NotImplementedError
