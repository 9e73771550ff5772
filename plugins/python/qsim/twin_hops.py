"""Takes the user's function through the hops of one trial."""

import collections
import functools
import logging
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .driver import QsimError
from .models import leaves, real_numbers
from .twin_log import Checkpoint, Weights, read, refuse, rounded_like

SAMPLE = 4096  # the weights that are compared
_CACHED = 8 << 20  # the bytes of a log that is kept in memory


@dataclass(frozen=True)
class Hop:
    """One pass of the twin, between two checkpoints. start and end are the numbers in their names."""

    start: int
    end: int
    index: int  # among the hops, or -1 for a warm-up
    file: Path  # the real checkpoint at its end


Train = Callable[[dict[str, float], Callable[..., Iterator[Hop]]], object]


class _Model:
    """The user's weights: a PyTorch module, or two functions."""

    load: Callable[[Weights], None]
    get: Callable[[], Any]
    compared: Callable[[], Any]

    def __init__(self, module: Any = None, *, set: Any = None, get: Any = None) -> None:
        if hasattr(module, "named_buffers"):
            module = module.module if type(module).__name__.endswith("DataParallel") else module
            self.tensors = dict(leaves([*module.named_parameters(), *module.named_buffers()]))
            self.load, self.get, self.compared = self._copy, lambda: self.tensors, lambda: module
        elif set and get:
            self.load, self.get, self.compared = set, get, get
        else:
            raise TypeError("call hops(model) with a PyTorch module, or else hops(set=…, get=…)")

    def _copy(self, weights: Weights) -> None:
        import torch

        for name in weights.keys() & self.tensors.keys():
            source = torch.from_numpy(weights[name])
            self.tensors[name].data.copy_(torch.view_as_complex(source) if self.tensors[name].is_complex() else source)


class _Seen(BaseException):
    """Ends a call that was made only to see the model."""


class Twin:
    """The user's function, and the log that it is held against."""

    def __init__(self, train: Train, log: list[Checkpoint], warm_up: int | None, settings: dict[str, float]) -> None:
        self.train, self.log = train, log
        self.warm_up = _usual_warm_up(log) if warm_up is None else warm_up
        small = sum(c.file.stat().st_size for c in log if c.file.exists()) < _CACHED
        self._read = functools.lru_cache(len(log) if small else 0)(read)
        self.prefix = ""
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.sample: dict[str, NDArray[np.int64]] = {}  # the flat indices in each tensor
        try:
            train(settings, self._look)
        except _Seen:
            return
        raise QsimError("the function returned without calling hops; loop over hops(model)", status=2)

    def _look(self, *module: Any, **functions: Any) -> Iterator[Hop]:
        """Match the model's trained tensors with a checkpoint's, and choose the sample."""
        trained = dict(leaves(_Model(*module, **functions).compared()))
        saved = self._read(self.log[0].file)
        self.prefix = _prefix(saved, trained, self.log[0].file)
        self.shapes = {k: real_numbers(v).shape for k, v in trained.items() if self.prefix + k in saved}
        if own := [name for name in trained if name not in self.shapes]:
            logging.getLogger("qsim").info("the checkpoints lack %s, so the twin keeps its own", ", ".join(own[:8]))
        rng, left = np.random.default_rng(0), SAMPLE
        sizes = sorted((int(np.prod(shape)), name) for name, shape in self.shapes.items())
        chosen = {}
        for k, (size, name) in enumerate(sizes):  # each tensor has an equal share, unless it is smaller
            chosen[name] = np.sort(rng.choice(size, min(size, left // (len(sizes) - k)), replace=False))
            left -= len(chosen[name])
        self.sample = {name: chosen[name] for name in self.shapes}
        raise _Seen

    def weights(self, file: Path) -> Weights:
        """Return a real checkpoint's tensors, by the model's names."""
        saved = {k.removeprefix(self.prefix): v for k, v in self._read(file).items() if k.startswith(self.prefix)}
        for name, shape in self.shapes.items():
            if name not in saved or saved[name].shape != shape:
                raise refuse(f"{file} has no tensor {self.prefix}{name} of the shape {shape}, as the model has")
        return saved

    def sampled(self, weights: Weights) -> NDArray[np.float64]:
        return np.concatenate([weights[name].flat[at] for name, at in self.sample.items()], dtype=np.float64)

    def land(self, trial: dict[str, Any]) -> NDArray[np.float64]:
        """Run one training, and return a row for each checkpoint."""
        seed = trial["seed"] % 2**32
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        landed: list[NDArray[np.float64]] = []
        self.train(trial["settings"], lambda *module, **both: self._hops(_Model(*module, **both), trial, landed))
        if len(landed) != len(self.log):
            raise QsimError("the function must loop over hops(model) once, and to its end", status=2)
        return np.array(landed)

    def _hops(self, model: _Model, trial: dict[str, Any], landed: list[NDArray[np.float64]]) -> Iterator[Hop]:
        def own(seed: int, row: int) -> Path:
            return Path(trial["folder"], f"{seed}-{row}.npz")

        index = 0
        for row, here in enumerate(self.log):
            first = row == 0 or here.run != self.log[row - 1].run
            if not first:
                yield Hop(self.log[row - 1].step, here.step, index, here.file)
                index += 1
            saved = read(own(trial["after"], row)) if trial["after"] else self.weights(here.file)
            if first:
                # Its own log begins as the real one did: with a new model, if the warm-up reaches back so far.
                if not (trial["free"] and self.warm_up >= max(1, here.step)):
                    model.load(_copies(saved))
                if self.warm_up:
                    yield Hop(here.step - self.warm_up, here.step, -1, here.file)
            wanted = saved if trial["free"] else self.shapes
            now = {k: rounded_like(real_numbers(v), saved[k]) for k, v in leaves(model.get()) if k in wanted}
            landed.append(self.sampled(now if trial["free"] or not first else saved))
            if trial["free"]:
                Path(trial["folder"]).mkdir(parents=True, exist_ok=True)
                np.savez(own(trial["seed"], row), **saved | now)  # type: ignore[arg-type]
            else:
                model.load(_copies(saved))


def _copies(weights: Weights) -> Weights:
    return {name: np.array(array) for name, array in weights.items()}


def _usual_warm_up(log: list[Checkpoint]) -> int:
    """All that came before the first checkpoint, if that at most doubles the cost. Otherwise one hop."""
    if log[-1].run > 0:
        return 0
    # Lightning names a checkpoint after the epoch that has just ended, counted from 0.
    before = log[0].step + bool(re.search(rf"epoch=0*{log[0].step}\b.*\.ckpt$", log[0].file.name))
    return before if before <= log[-1].step - log[0].step else log[1].step - log[0].step


def _prefix(saved: Iterable[str], names: Iterable[str], file: Path) -> str:
    """Return what a checkpoint puts before the model's names, as a LightningModule that holds the model does."""
    known, votes = set(names), collections.Counter[str]()
    for key in saved:
        starts = [0, *(dot.end() for dot in re.finditer(r"\.", key))]
        votes.update(key[:start] for start in starts if key[start:] in known)
    best = [prefix for prefix, count in votes.items() if count == max(votes.values())]
    if not best:
        raise refuse(f"{file} has none of the model's trained tensors, such as {min(known, default='')}")
    if len(best) > 1 and "" not in best:
        raise refuse(f"in {file}, the model could be any of {best}; give hops the module that holds them all")
    return min(best, key=len)
