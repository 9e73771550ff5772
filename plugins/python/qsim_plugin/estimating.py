"""The driver of an estimator."""

import copy
import dataclasses
import json
from typing import Any

import numpy as np

from . import wire
from .base import Context, Episodes, Estimator, Fit, Rows
from .drivers import Driver

# An estimator is shown this many rows at once, however the host cuts the stream.
BLOCK = 1024


class EstimatorDriver(Driver):
    def __init__(self, cls: type[Estimator], start: Any, context: Context) -> None:
        super().__init__(cls, start.setup, context)
        context.mdp = json.loads(start.dynamics_json or "null")
        context.constraints = json.loads(start.constraints_json or "null") or []
        self.estimator = self.make(cls)
        self.instances = [self.estimator]
        self.estimator.coordinates, self.estimator.dim = tuple(start.coordinates), len(start.coordinates)
        context.reading = json.loads(start.reading_json or "{}")
        self.waiting: Rows | Episodes | None = None  # the rows that do not fill a block yet
        self.estimator.start()

    def state(self) -> dict[str, Any]:
        return {key: value for key, value in super().state().items() if key != "0 tuple coordinates"}

    def started(self) -> dict[str, Any]:
        started = super().started() | {"enough": self.estimator.enough}
        self.context.warnings = []
        return started

    def observe(self, message: Any) -> None:
        rows = wire.from_rows(message)
        if self.waiting is not None:
            rows = _joined(self.waiting, rows)
        whole = len(rows.run) // BLOCK * BLOCK
        for lo in range(0, whole, BLOCK):
            self.context.begin(self.context.t)
            self.estimator.observe(_part(rows, lo, lo + BLOCK))
            self.context.t += 1
            self.context.progress()
        self.waiting = _part(rows, whole, len(rows.run)) if whole < len(rows.run) else None

    def fit(self) -> str:
        """Fit a copy, which may take in the waiting rows, and leaves later fits as they would be."""
        self.context.begin(self.context.t)
        trial = copy.deepcopy(self.estimator, {id(self.context): self.context})
        if self.waiting is not None:
            trial.observe(self.waiting)
        earlier = list(self.context.warnings)
        fit = trial.fit()
        form = {"warnings": self.context.warnings} | (wire.to_fit(fit) if isinstance(fit, Fit) else fit)
        self.context.warnings = earlier
        return json.dumps(form, allow_nan=False)

    def save(self) -> bytes:
        waiting = wire.Request(observe=wire.to_rows(self.waiting)).SerializeToString() if self.waiting else b""
        return len(waiting).to_bytes(8, "little") + waiting + super().save()

    def restore(self, saved: bytes) -> None:
        end = 8 + int.from_bytes(saved[:8], "little")
        self.waiting = wire.from_rows(wire.Request.FromString(saved[8:end]).observe) if end > 8 else None
        super().restore(saved[end:])


def _arrays(rows: Rows | Episodes) -> dict[str, Any]:
    return {name: value for name, value in vars(rows).items() if isinstance(value, np.ndarray)}


def _names(rows: Rows | Episodes) -> dict[str, Any]:
    return {name: value for name, value in vars(rows).items() if name.endswith("_names")}


def _part(rows: Rows | Episodes, lo: int, hi: int) -> Rows | Episodes:
    fields = {name: value[lo:hi].copy() for name, value in _arrays(rows).items()}
    for name, known in _names(rows).items():
        present = np.unique(fields[name.removesuffix("_names")]).tolist()
        fields[name] = {number: known[number] for number in present if number in known}
    return dataclasses.replace(rows, **fields)


def _joined(first: Rows | Episodes, second: Rows | Episodes) -> Rows | Episodes:
    fields: dict[str, Any] = {name: {**known, **getattr(second, name)} for name, known in _names(first).items()}
    fields |= {name: np.concatenate([value, getattr(second, name)]) for name, value in _arrays(first).items()}
    return dataclasses.replace(first, **fields)
