"""What the audits of PyTorch and of JAX share: weighing a batch, the log, and the result.

Python only measures. It writes a line of inner products for each audited step, and the estimator terms judges them.
docs/audit.md is the manual, and has the log's format.
"""

import functools
import itertools
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from .audit_sketch import WIDTH, Array, products, regress
from .driver import QsimError, QsimWarning, call, executable
from .results import Fit

PathLike = str | os.PathLike[str]
Term = Callable[[Any, Any], Any]
Expected = Mapping[str, float | Callable[[int], float]]
_Self = TypeVar("_Self", bound="BaseAudit")

BEFORE = -1  # in place of a forward pass: the state in which the last batch or step left things
_HEADER = '{"qsim_audit": 1}\n'
_MISSED = 3  # the executable's status
_OPEN = {"dead-term", "terms-alike", "not-replayed"}  # warnings that later steps may lift
_PATIENCE = 10  # audited steps, after which those stop a training too
_EXACT = 2e-6  # a residual below this share of the gradient needs no closer look
_ROUNDINGS = 3  # nor does one within so many times the rounding
_ODD_FACTOR = 1.37  # a loss times this has the same gradient times this, but rounds otherwise


class Replay(Protocol):
    """The terms on one batch, as a library can evaluate them."""

    passes: int  # how many forward passes the loop made, each with a random state of its own
    squashes: Sequence[str]  # functions that a loss may have put on the model's output by mistake

    @property
    def precision(self) -> float:
        """The unit roundoff of the narrowest type in use."""

    def gradient(self, term: str, start: int = 0, factor: float = 1, squash: str = "") -> Array:
        """Return the sketch of the gradient of factor × term, divided by the factor. start is a pass, or BEFORE."""


@dataclass
class Step:
    """One audited step. Each vector is the sketches of all the tensors, end to end."""

    number: int
    sizes: dict[str, int]  # of the tensors
    batches: int = 0
    gradient: Any = 0.0  # as at the last batch
    sums: dict[tuple[str, str], Any] = field(default_factory=dict)  # over the batches, by term and squash
    noise: dict[str, Any] = field(default_factory=dict)  # each term's rounding error, likewise
    starts: dict[str, int] = field(default_factory=dict)  # that suited each term on the last batch
    facts: dict[str, Any] = field(default_factory=dict)  # further fields of the log's line
    tensors: dict[str, dict[str, Any]] = field(default_factory=dict)  # and of each tensor's part in it

    def split(self, vector: Array) -> dict[str, Array]:
        ends = np.cumsum([min(size, WIDTH) for size in self.sizes.values()])
        return dict(zip(self.sizes, np.split(vector, ends[:-1]), strict=True))

    def note(self, tensor: str, **facts: Any) -> None:
        self.tensors.setdefault(tensor, {}).update(facts)

    def weigh(self, gradient: Array, terms: Iterable[str], replay: Replay) -> None:
        """Add a batch. A sound one costs one backward pass for each term. Only a doubtful one costs more."""
        added, self.gradient = gradient - self.gradient, gradient
        self.batches += 1
        self.starts = dict.fromkeys(terms, 0)
        found = {term: replay.gradient(term) for term in self.starts}
        if not np.isfinite([added, *found.values()]).all():
            self.gradient = gradient * np.nan
            return
        if regress(added, found.values())[1] > _EXACT * np.linalg.norm(added):
            self._choose_passes(added, found, replay)
            self._look_closer(added, found, replay)
        for term, vector in found.items():
            self.sums[term, ""] = self.sums.get((term, ""), 0) + vector
        self.facts["precision"] = replay.precision

    def _choose_passes(self, added: Array, found: dict[str, Array], replay: Replay) -> None:
        """Find the forward pass that each term had, since a loss may call the model anew for each."""
        tried = {term: [found[term]] + [replay.gradient(term, k) for k in range(1, replay.passes)] for term in found}
        parts, _ = regress(added, [np.nan_to_num(vector) for vectors in tried.values() for vector in vectors])
        for term, own in zip(tried, parts.reshape(len(tried), -1), strict=True):
            self.starts[term] = int(np.argmax(own > 0.99 * own.max()))  # the first of those that are alike
            found[term] = tried[term][self.starts[term]]

    def _look_closer(self, added: Array, found: dict[str, Array], replay: Replay) -> None:
        """Measure the rounding. If the terms leave more than that, try what else the loop may have done."""
        parts, residual = regress(added, found.values())
        rounding = replay.precision * np.linalg.norm(added)
        for part, (term, plain) in zip(parts, found.items(), strict=True):
            noise = np.nan_to_num(replay.gradient(term, self.starts[term], _ODD_FACTOR) - plain, posinf=0, neginf=0)
            self.noise[term] = self.noise.get(term, 0) + noise
            rounding += part * np.linalg.norm(noise) / (np.linalg.norm(plain) or 1)
        if residual <= _ROUNDINGS * rounding:
            return
        if replay.passes:  # the loss may draw some noise before it calls the model
            early = {term: np.nan_to_num(replay.gradient(term, BEFORE)) for term in found}
            if regress(added, early.values())[1] <= _ROUNDINGS * rounding:
                found |= early
                self.starts = dict.fromkeys(found, BEFORE)
                return
        for key in itertools.product(found, replay.squashes):
            term, squash = key
            vector = np.nan_to_num(replay.gradient(term, self.starts[term], squash=squash))
            self.sums[key] = self.sums.get(key, 0) + vector

    def measure(self, weights: Array, signs: Array) -> None:
        """Take the inner products, once the last batch is in."""
        squashed = [key for key in self.sums if key[1]]
        terms = [self.sums[term, ""] / self.batches for term in self.starts]
        columns = [self.gradient, *terms, weights, signs, *(self.sums[key] / self.batches for key in squashed)]
        vectors = [self.split(column) for column in columns]
        noises = [self.split(self.noise.get(term, 0 * weights) / self.batches) for term in self.starts]
        for name in self.sizes:
            noise = [float(np.linalg.norm(one[name])) for one in noises]
            self.note(name, products=products(*(one[name] for one in vectors)), noise=noise)
        self.facts["squashed"] = [{"term": term, "by": squash} for term, squash in squashed]


class BaseAudit:
    """An audit's settings, its log and its result."""

    def __init__(
        self,
        path: PathLike,
        terms: Mapping[str, Term],
        *,
        expect: Expected | None = None,
        every: int = 10,
        start: int = 0,
        allow: Iterable[str] = (),
        stop: bool = False,
        out: PathLike | None = None,
        leader: bool = True,
    ) -> None:
        self._terms, self._expect = dict(terms), dict(expect or {})
        if not self._terms or not all(isinstance(name, str) and callable(f) for name, f in self._terms.items()):
            raise TypeError('terms must give a function for each name, such as {"ce": lambda model, batch: …}')
        if unknown := self._expect.keys() - self._terms.keys():
            raise ValueError(f"expect names {min(unknown)!r}, which is no term; the terms are {', '.join(terms)}")
        if not isinstance(every, int) or every < 1:
            raise ValueError(f"every is {every!r}, and must be a whole number of steps, at least 1")
        executable()  # what would fail after the training had better fail now
        if out and Path(out).is_dir() and any(Path(out).iterdir()):
            raise FileExistsError(f"{out} is not empty; remove it, or give another out")
        self._every, self._stop, self._out, self._leader = every, stop, out, leader
        self._allow = [allow] if isinstance(allow, str) else list(allow)
        self._number = self._due = start  # of the present step, and of the next one to audit
        self._closed, self._fault, self._written = False, "", 0
        self._first_length = 0.0  # of an audited gradient
        if not leader:  # every rank measures the same, and only the first one's files are kept
            self._scratch = tempfile.TemporaryDirectory()
            path, self._out = self._scratch.name, Path(self._scratch.name, "result")
        self.log = _create(Path(path))

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close()
        if error is None and self._leader:
            for warning in [QsimWarning(text, "missed") for text in self.result.missed] + self.result.warnings:
                warnings.warn(warning, stacklevel=2)

    def close(self) -> None:
        """End the audit. A with block does this."""
        self._closed = True

    @functools.cached_property
    def result(self) -> Fit:
        """The fit, with each term's weight in params, the sentences in missed, and a report. It ends the audit."""
        self.close()
        return _fit(self.log, self._out)

    def assert_ok(self) -> None:
        """Raise a QsimError, unless each expectation was met, and the gradients and the steps are explained."""
        if faults := _faults(self.result):
            raise QsimError(f"{faults}\nReport: {self.result.report}", status=_MISSED, result=self.result.result)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the audit is closed")

    def _write(self, step: Step) -> None:
        expected = {term: float(v(step.number) if callable(v) else v) for term, v in self._expect.items()}
        line = {"step": step.number, "terms": list(self._terms), "expected": expected, "allow": self._allow}
        if step.tensors:
            self._first_length = line["first_length"] = self._first_length or float(np.linalg.norm(step.gradient))
        tensors = [{"name": name} | facts for name, facts in step.tensors.items()]
        try:
            text = json.dumps(line | step.facts | {"batches": step.batches, "tensors": tensors}, allow_nan=False)
        except ValueError:
            text = json.dumps(line | {"infinite": True})
        with self.log.open("a", encoding="utf-8") as file:
            file.write(text + "\n")
        self._written += 1
        if self._stop and not self._fault:
            self._fault = self._fault_in(text)

    def _fault_in(self, line: str) -> str:
        """Say what is wrong with the last audited step. The whole log is read only where that step leaves it open."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "step.jsonl").write_text(_HEADER + line + "\n", encoding="utf-8")
            fit = _fit(Path(folder, "step.jsonl"), Path(folder, "step"))
            if fit.warnings and all(warning.code in _OPEN for warning in fit.warnings):
                return _faults(_fit(self.log, Path(folder, "all"))) if self._written == _PATIENCE else ""
            return _faults(fit)


def factors(batches: int, shapes: Sequence[Sequence[int]]) -> dict[str, float]:
    """Name the numbers by which a weight is often off. The shapes are those of the batch's arrays."""
    found: dict[str, float] = {"the number of batches that a step accumulates": batches}
    for shape in filter(len, shapes):
        found.setdefault("the batch size", shape[0])
        if len(shape) > 1:
            size = " × ".join(map(str, shape))
            found[f"the number of entries in a tensor of {size}"] = int(np.prod(shape))
            found[f"the number of entries in a row of a tensor of {size}"] = int(np.prod(shape[1:]))
    return found


def _create(folder: Path) -> Path:
    """Begin a new log in the folder. An earlier one is never written over."""
    folder.mkdir(parents=True, exist_ok=True)
    number = 1 + max((int(path.stem) for path in folder.glob("*.jsonl") if path.stem.isdecimal()), default=-1)
    with open(folder / f"{number}.jsonl", "x", encoding="utf-8") as file:
        file.write(_HEADER)
    return (folder / f"{number}.jsonl").resolve()


def _fit(log: Path, out: PathLike | None) -> Fit:
    flags = ["--set=title=The audit of a training loop", *([f"--out={os.fspath(out)}"] if out else [])]
    try:
        result = call("fit", *flags, "--", log)
    except QsimError as error:
        if error.status != _MISSED:
            raise
        result = error.result
    return Fit(Path(result.pop("dir")), result)


def _faults(fit: Fit) -> str:
    return "\n".join([*(warning.text for warning in fit.warnings), *fit.missed])
