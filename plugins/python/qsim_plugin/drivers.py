"""Drivers turn the host's requests into calls of a plugin's methods."""

import copy
import io
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import wire
from .base import Agent, Array, Context, EndOfStream, Learner, NotYet, Plugin, Sampler
from .options import Invalid, settings

P = TypeVar("P", bound=Plugin)


def overrides(cls: type, method: str) -> bool:
    return getattr(cls, method) is not getattr(Learner, method)


def episodic(cls: type) -> bool:
    return getattr(cls, "gives_episodes", False) is True or getattr(cls, "reads_episodes", False) is True


def next_rows(learner: Learner, request: Any) -> dict[str, Any]:
    rows = learner.read_rows(getattr(request, "from"), request.limit)
    return {"ended": True} if rows is None else wire.to_rows(rows)


class Driver:
    """Holds the plugin's instances, which share a context, and their checkpoints."""

    instances: Sequence[Plugin]

    def __init__(self, cls: type, setup: Any, context: Context) -> None:
        self.context, self.options = context, settings(cls, json.loads(setup.options_json))

    def make(self, cls: type[P]) -> P:
        instance = cls()
        vars(instance).update(copy.deepcopy(self.options), _context=self.context)
        return instance

    def state(self) -> dict[str, Any]:
        """Return what the instances hold, less the options that are as they were given, as "index type name"."""
        return {
            f"{index} {type(value).__name__} {name}": value
            for index, one in enumerate(self.instances)
            for name, value in one.save().items()
            if name not in self.options or repr(value) != repr(self.options[name])
        }

    def unsavable(self) -> list[str]:
        plain = np.ndarray | np.generic | int | float | str
        return [
            key.split()[2] for key, v in self.state().items() if not isinstance(v, plain) or np.array(v).dtype == object
        ]

    def started(self) -> dict[str, Any]:
        return {
            "options_json": json.dumps(self.options),
            "traits_json": json.dumps(self.context.traits) if self.context.traits else "",
            "checkpoints": not self.unsavable(),
            "warnings": self.context.warnings[:20],
        }

    def save(self) -> bytes:
        for name in self.unsavable():
            raise TypeError(f"{name} is neither an array nor a number; override save and restore")
        file = io.BytesIO()
        np.savez(file, t=self.context.t, **self.state())
        return file.getvalue()

    def restore(self, saved: bytes) -> None:
        states: list[dict[str, Any]] = [{} for _ in self.instances]
        for key, value in np.load(io.BytesIO(saved)).items():  # which refuses pickles
            if key == "t":
                self.context.t = int(value)
            else:
                index, kind, name = key.split(" ", 2)
                if kind != "ndarray":
                    value = value.item() if kind in ("bool", "int", "float", "str") else value[()]
                states[int(index)][name] = value
        for one, state in zip(self.instances, states, strict=True):
            one.restore(state)


class LearnerDriver(Driver):
    instances: Sequence[Learner]

    def __init__(self, cls: type[Learner], start: Any, context: Context) -> None:
        super().__init__(cls, start.setup, context)
        self.cls, self.agents, self.single = cls, start.setup.agents, issubclass(cls, Agent)
        self.has_rows = callable(cls.read_rows) and overrides(cls, "read_rows")
        self.lands = callable(cls.place) and overrides(cls, "place")
        self.instances = [self.make(cls) for _ in range(self.agents if self.single else 1)]
        first, given = self.instances[0], start.problem.restart
        self.dim = first.dim or len(first.coordinates) or start.problem.dim
        if not self.dim:
            raise Invalid("problem.dim", "is needed, since the learner sets neither dim nor coordinates")
        if start.problem.dim not in (0, self.dim):
            raise Invalid("problem.dim", f"is {start.problem.dim}, but the learner has {self.dim} coordinates")
        law = first.restart or given
        if {np.size(law.mean), np.size(law.sd)} - {1, self.dim}:
            raise Invalid(
                "restart.mean", f"the restart law needs one mean and sd, or one for each of {self.dim} coordinates"
            )
        context.restart = {key: np.broadcast_to(getattr(law, key), self.dim).tolist() for key in ("mean", "sd")}
        context.restart["quantiles"] = np.array([] if first.restart else given.quantiles)
        for index, one in enumerate(self.instances):
            one.dim, one.agents = self.dim, self.agents
            one.theta = one.draw(None if self.single else self.agents)
            if isinstance(one, Agent):
                one.index = index
            one.start()
            context.progress()

    def started(self) -> dict[str, Any]:
        own = {} if len(self.context.restart["quantiles"]) else {"restart": self.context.restart}
        about = {"dim": self.dim, "coordinates": self.instances[0].coordinates}
        offers = {"offers_cost": overrides(self.cls, "cost"), "offers_rows": self.has_rows, "lands": self.lands}
        return super().started() | about | own | offers

    def each(self, call: Callable[[Learner, Array], ArrayLike], rows: Array, tail: tuple[int, ...], what: str) -> Array:
        """Call once with all the rows, or have each agent take its own."""
        if not self.single:
            return wire.shaped(call(self.instances[0], rows.copy()), (len(rows), *tail), what)
        out = np.empty((len(rows), *tail))
        for i, row in enumerate(rows):
            out[i] = wire.shaped(call(self.instances[i % self.agents], row.copy()), tail, what)
            self.context.progress()
        return out

    def gradient(self, theta: Array) -> Array:
        if not overrides(self.cls, "gradient"):
            return self.context.ask(theta)[1]
        return self.each(lambda one, x: one.gradient(x), theta, (self.dim,), "what gradient returns")

    def fill(self, batch: Any) -> dict[str, Any]:
        data = np.empty((batch.steps, 2, self.agents, self.dim))
        for k, (theta, g) in enumerate(data):
            self.context.begin(batch.step + k)
            theta[:] = self.each(lambda one, _: one.theta, theta, (self.dim,), "theta")
            try:
                g[:] = self.each(lambda one, x: one.step(x), self.gradient(theta), (self.dim,), "what step returns")
            except (EndOfStream, NotYet) as stop:
                ended = isinstance(stop, EndOfStream)
                return {"data": wire.to_bytes(data[:k].swapaxes(2, 3)), "steps": k, "ended": ended}
            self.context.progress()
        return {"data": wire.to_bytes(data.swapaxes(2, 3))}

    def land(self, trial: Any) -> dict[str, Any]:
        given, one = wire.from_points(trial.theta), self.instances[0]
        landed, shape, seed = given.copy(), one.theta.shape, self.context.seed
        for j, (run, step) in enumerate(zip(trial.run, trial.step, strict=True)):
            if j == 0 or run != trial.run[j - 1]:
                self.context.seed = seed + run  # each run has noise of its own
                one.start()
            else:
                for t in range(trial.step[j - 1], step):
                    self.context.begin(t)
                    one.step(self.gradient(np.reshape(one.theta, (1, -1))).reshape(shape))
                    self.context.progress()
                landed[j] = wire.shaped(one.theta, shape, "theta").ravel()
            one.place((landed if trial.free else given)[j].reshape(shape).copy())
        return wire.to_points(landed)

    def rows(self, request: Any) -> dict[str, Any]:
        return next_rows(self.instances[0], request)

    def values(self, points: Array) -> dict[str, Any]:
        cost = self.each(lambda one, x: one.cost(x), points, (), "what cost returns")
        return {"cost": wire.to_points(cost[:, None]), "gradient": wire.to_points(self.gradient(points))}


class EpisodesDriver(Driver):
    def __init__(self, cls: type[Learner], start: Any, context: Context) -> None:
        super().__init__(cls, start.setup, context)
        self.learner = self.make(cls)
        self.instances, self.learner.agents = [self.learner], start.setup.agents
        self.learner.start()

    def started(self) -> dict[str, Any]:
        return super().started() | {"schema": "episodes", "offers_rows": True}

    def rows(self, request: Any) -> dict[str, Any]:
        return next_rows(self.learner, request)


class SamplerDriver(Driver):
    def __init__(self, cls: type[Sampler], start: Any, context: Context) -> None:
        super().__init__(cls, start.setup, context)
        self.sampler, plan = self.make(cls), start.plan
        self.instances, one = [self.sampler], self.sampler
        one.x, one.dim, one.beta = wire.from_points(plan.start), plan.start.dim, plan.beta
        one.steps, one.step_size = plan.steps or one.steps, np.full(one.dim, list(plan.step_size) or one.step_size)
        self.shape = one.x.shape
        one.start()

    def started(self) -> dict[str, Any]:
        return super().started() | {"steps": self.sampler.steps, "step_size": self.sampler.step_size.tolist()}

    def advance(self, request: Any) -> None:
        seen = np.frombuffer(request.seen.data, "<f8").reshape(request.steps, 2, self.sampler.dim, request.seen.agents)
        for theta, g in seen:
            self.context.begin(self.context.t)
            self.sampler.step(theta.T, g.T)
            self.context.t += 1
            self.context.progress()

    def positions(self) -> dict[str, Any]:
        return {"positions": wire.to_points(wire.shaped(self.sampler.x, self.shape, "x"))}
