"""One exchange with the host."""

import hashlib
import inspect
import json
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import wire
from .base import Agent, Array, Context, Estimator, Learner, Plugin, Sampler
from .drivers import EpisodesDriver, LearnerDriver, SamplerDriver, episodic, overrides
from .estimating import EstimatorDriver
from .options import Invalid, declared


def describe(cls: type[Plugin]) -> dict[str, Any]:
    if issubclass(cls, Learner):
        kind, needs = "learner", "" if overrides(cls, "gradient") or episodic(cls) else "cost"
    elif issubclass(cls, Estimator):
        kind, needs = "estimator", "mdp" if cls.needs_mdp else ""
    else:
        kind, needs = ("passive", "") if getattr(cls, "passive", True) else ("active", "cost")
    base = {"learner": Agent, "estimator": Estimator}.get(kind, Sampler)
    taken = set(dir(base)).union(*(inspect.get_annotations(one) for one in base.__mro__))
    taken -= {"declare", "dynamics", "read_rows", "gives_episodes", "place"}  # earlier kits left these names free
    taken -= {"mdp"} if kind == "learner" else set()
    for name in taken & declared(cls).keys():
        raise TypeError(f"the option {name} has the name of one of the kit's own attributes; rename it")
    # The executable is only a launcher, so the version carries the hash of the code.
    source = hashlib.sha256(Path(inspect.getfile(cls)).read_bytes()).hexdigest()[:12]
    return {
        "name": cls.name or cls.__name__.lower(),
        "kind": kind,
        "needs": needs,
        "help": (cls.__doc__ or "").strip().partition("\n")[0],
        "version": f"{cls.version or 0}+{source}",
        "options": [one.describe(name) for name, one in declared(cls).items()],
        "schema": "episodes" if episodic(cls) else "",
        "follows_time": True,
        "repeatable": cls.repeatable,
        "unbiased": getattr(cls, "unbiased", False),
        "dynamics": "passive-langevin" if getattr(cls, "dynamics", "") == "passive-langevin" else "",
    }


class Session:
    def __init__(self, cls: type[Plugin], requests: Iterator[Any], send: Callable[[Any], None]) -> None:
        self.cls, self.requests, self.send, self.last_sent = cls, requests, send, time.monotonic()
        self.driver: Any = None

    def run(self) -> None:
        for request in self.requests:
            try:
                self.reply(**self.handle(request))
            except Invalid as error:
                self.reply(failure={"message": str(error), "bad_input": True, "key": error.key})
            except Exception as error:
                traceback.print_exc()
                self.reply(failure={"message": f"{type(error).__name__}: {error}"})

    def reply(self, **body: Any) -> None:
        self.send(wire.Reply(**body))
        self.last_sent = time.monotonic()

    def progress(self) -> None:
        if time.monotonic() - self.last_sent > 0.2:
            self.reply(progress={})

    def ask(self, points: Array) -> tuple[Array, Array]:
        self.reply(evaluate=wire.to_points(points), step=self.driver.context.t if self.driver else 0)
        values = next(self.requests).values
        return wire.from_points(values.cost)[:, 0], wire.from_points(values.gradient)

    def handle(self, request: Any) -> dict[str, Any]:
        kind = request.WhichOneof("body")
        body = getattr(request, kind)
        match kind:
            case "start_learner" if issubclass(self.cls, Learner):
                driver = EpisodesDriver if episodic(self.cls) else LearnerDriver
                mdp = json.loads(body.problem.spec_json or "{}").get("mdp")
                self.driver = driver(self.cls, body, Context(body.setup.seed, self.ask, self.progress, mdp=mdp))
                return {"started": self.driver.started()}
            case "start_passive" | "start_active" if issubclass(self.cls, Sampler):
                self.driver = SamplerDriver(self.cls, body, Context(body.setup.seed, self.ask, self.progress))
                return {"started": self.driver.started()}
            case "start_estimator" if issubclass(self.cls, Estimator):
                self.driver = EstimatorDriver(self.cls, body, Context(body.setup.seed, self.ask, self.progress))
                return {"started": self.driver.started()}
            case "read_rows":
                return {"rows": self.driver.rows(body)}
            case "land":
                return {"landed": self.driver.land(body)}
            case "observe":
                self.driver.observe(body)
                return {"observed": {}}
            case "get_fit":
                return {"fit_json": self.driver.fit()}
            case "fill":
                return {"filled": self.driver.fill(body.batch)}
            case "evaluate":
                return {"values": self.driver.values(wire.from_points(body))}
            case "advance":
                self.driver.advance(body)
                return {"advanced": {}}
            case "get_state":
                return {"state": self.driver.positions()}
            case "save":
                return {"saved": self.driver.save()}
            case "restore":
                self.driver.restore(body)
                return {"restored": {}}
        raise ValueError(f"the plugin does not support the request {kind}")
