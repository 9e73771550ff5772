"""Writes a training log that qsim can fit with no settings. docs/scenarios.md has the format."""

import itertools
import json
import math
import os
import struct
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .driver import QsimWarning
from .models import leaves, settings_of

MOST_COLUMNS = 10_000
_FLUSH_SECONDS = 0.02  # a system call for each row would slow a small model's step by a sixth
_KEYS = {"momentum", "dampening", "nesterov", "velocity", "betas", "epsilon", "weight_decay", "clip_norm", "minibatch"}
_KEYS |= {"maximize", "updates_per_row"}
_HEADS = {False: struct.Struct("<d"), True: struct.Struct("<dd")}  # the step, and the rate if it is known


class Recorder:
    """Records one training run into a folder. A killed trainer loses only its last 20 ms of rows.

    optimizer is a PyTorch optimiser, whose settings are read, or the name "sgd", "adam" or "adamw".
    step_size is the learning rate, or a function of the step. Other keywords are keys of [learner], such as momentum.
    Any other optimiser will do too, if record is given the gradients.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        optimizer: Any = "sgd",
        *,
        step_size: float | Callable[[int], Any] | None = None,
        **keys: Any,
    ) -> None:
        if unknown := keys.keys() - _KEYS:
            others = ", ".join(sorted(_KEYS))
            raise TypeError(f"there is no setting {min(unknown)!r}; there are optimizer, step_size, {others}")
        known = {"optimizer": optimizer} if optimizer in ("sgd", "adam", "adamw") else settings_of(optimizer)
        self.path, self._step_size, self._undoable = Path(path), step_size, known is not None
        self._optimizer = optimizer if hasattr(optimizer, "param_groups") else None
        self._settings = (known or {}) | keys
        if self._optimizer and known is None:
            self._settings.setdefault("maximize", self._optimizer.param_groups[0].get("maximize", False))
        self._file: BinaryIO | None = None
        self._flushed = -math.inf
        self._closed, self._step = False, 0
        self._model: Any = None
        self._tensors: list[Any] = []  # that model's, if it is a module
        self._views: list[Any] = []  # of those, if they lie in memory as a row needs them
        self._places: list[int] = []

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        if self._file is not None:
            self._file.close()

    def record(self, model: Any, gradients: Any = None, *, step_size: Any = None, step: int | None = None) -> None:
        """Add a row. Call it after the gradients are worked out, and before the optimiser's step.

        The model is a PyTorch module, a JAX pytree or an array. Tensors bring their own gradients.
        Otherwise those may be given, in the same form. If you record only some steps, give the step.
        """
        if self._closed:
            raise ValueError("the recorder is closed")
        step = self._step if step is None else step
        rate = self._rate(step) if step_size is None else step_size
        if self._file is None:
            self._open(model, gradients, rate)
        head = (step, math.nan if rate is None else float(rate))[: 1 + self._rated]
        parts = self._in_place() if model is self._model and gradients is None else None
        row = b"".join([_HEADS[self._rated].pack(*head), *(parts or self._converted(model, gradients))])
        assert self._file is not None
        self._file.write(row)
        if (now := time.monotonic()) - self._flushed > _FLUSH_SECONDS:
            self._file.flush()
            self._flushed = now
        self._step = step + 1

    def _in_place(self) -> list[Any] | None:
        """Return views of the module's numbers and its gradients, if they can be written as they lie."""
        if self._places != [tensor.data_ptr() for tensor in self._tensors]:
            return None
        try:
            return self._views + [tensor.grad.numpy().tobytes() for tensor in self._tensors if self._logged]
        except (AttributeError, RuntimeError, TypeError):  # a gradient is missing, or is not a plain array
            return None

    def _converted(self, model: Any, gradients: Any) -> list[bytes]:
        arrays = self._tensors if model is self._model else self._ordered(model)
        if self._logged:
            arrays = arrays + ([one.grad for one in arrays] if gradients is None else self._ordered(gradients))
        return list(map(self._bytes, arrays, self._sizes))

    def _rate(self, step: int) -> Any:
        if self._step_size is None and self._optimizer is not None:
            return self._optimizer.param_groups[0]["lr"]
        return self._step_size(step) if callable(self._step_size) else self._step_size

    def _ordered(self, tree: Any) -> list[Any]:
        """Return a tree's arrays in the first row's order, since JAX may sort its keys."""
        found = dict(leaves(tree))
        if missing := [name for name in self._names if name not in found]:
            raise ValueError(f"{missing[0]} was in the first row, and is not in this one")
        return [found[name] for name in self._names]

    def _bytes(self, array: Any, size: int) -> bytes:
        if array is None:  # a gradient that is missing
            array = np.full(size, np.nan)
        elif hasattr(array, "requires_grad"):
            try:
                array = array.numpy(force=True)
            except TypeError:  # NumPy has no bfloat16, and no sparse arrays
                array = array.to_dense().float().numpy(force=True)
        numbers = np.asarray(array, self._dtype)
        if numbers.size != size:
            raise ValueError(f"an array has {numbers.size} numbers, where the first row had {size}")
        return numbers.tobytes()

    def _open(self, model: Any, gradients: Any, rate: Any) -> None:
        found = dict(leaves(model))
        if self._optimizer is not None and hasattr(model, "named_parameters"):
            trained = {id(tensor) for group in self._optimizer.param_groups for tensor in group["params"]}
            found = {name: tensor for name, tensor in found.items() if id(tensor) in trained}
        self._logged = gradients is not None or all(getattr(one, "grad", None) is not None for one in found.values())
        self._rated = rate is not None and self._undoable
        columns = [column for name, array in found.items() for column in _columns(name, tuple(np.shape(array)))]
        self._check(len(columns))
        if self._optimizer is not None and not self._logged:
            text = "Some of the model's tensors have no gradient, so none is recorded. Call record after backward."
            warnings.warn(QsimWarning(text, "no-gradients"), stacklevel=3)
        self._names = list(found)
        self._sizes = [math.prod(np.shape(array)) for array in found.values()] * (1 + self._logged)
        narrow = all(str(getattr(array, "dtype", "")).endswith(("32", "16")) for array in found.values())
        self._dtype = np.dtype("<f4" if narrow else "<f8")
        if hasattr(model, "named_parameters"):
            self._model, self._tensors = model, list(found.values())
            kind = "torch." + self._dtype.name
            if all(one.is_cpu and one.is_contiguous() and str(one.dtype) == kind for one in self._tensors):
                self._views = [one.detach().numpy() for one in self._tensors]
                self._places = [one.data_ptr() for one in self._tensors]
        head = ["step", "lr"][: 1 + self._rated]
        header = {
            "columns": head + columns + ["grad_" + name for name in columns if self._logged],
            "wide": len(head),
            "dtype": self._dtype.name,
            "settings": self._settings,
        }
        self._file = self._create()
        self._file.write(f"qsim-log 1\n{json.dumps(header, default=lambda number: number.tolist())}\n".encode())

    def _check(self, numbers: int) -> None:
        if not 0 < numbers * (1 + self._logged) <= MOST_COLUMNS - 2:
            most = (MOST_COLUMNS - 2) // (1 + self._logged)
            raise ValueError(f"the model has {numbers} trained numbers, and qsim takes from 1 to {most}")
        if not self._logged and not self._undoable:
            raise ValueError(
                "qsim cannot undo this optimiser's steps, so it needs the gradients: "
                "call record after backward, or give it the gradients"
            )
        if not self._logged and not self._rated:
            raise ValueError(
                "qsim needs the gradients or the learning rate: "
                "call record(params, gradients), or give the Recorder a step_size"
            )

    def _create(self) -> BinaryIO:
        """Open a new file in the folder. An earlier recording is never written over."""
        self.path.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            try:
                return open(self.path / f"{number}.qlog", "xb", buffering=1 << 17)
            except FileExistsError:
                if number == 0:
                    text = (
                        f"{self.path} holds a recording already, which a fit will read too. To start afresh, remove it."
                    )
                    warnings.warn(QsimWarning(text, "earlier-recording"), stacklevel=4)
        raise AssertionError


def _columns(name: str, shape: tuple[int, ...]) -> list[str]:
    if name in ("step", "lr", "run") or name.startswith("grad_"):  # these have other meanings in a log
        name = "param." + name
    return [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shape)]
