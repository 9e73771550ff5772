"""Writes a training log that qsim can fit with no settings. docs/scenarios.md has the format."""

import itertools
import json
import math
import os
import struct
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .driver import QsimWarning
from .gradients import StepWatcher, optimizer_of, scalers_in_use
from .models import leaves, real_numbers
from .training import epochs_of, kind_of, settings_of, unwrapped

MOST_COLUMNS = 10_000
_KINDS = ("sgd", "adam", "adamw", "rmsprop")
_KEYS = {"momentum", "dampening", "nesterov", "velocity", "betas", "epsilon", "weight_decay", "clip_norm", "minibatch"}
_KEYS |= {"maximize", "updates_per_row", "amsgrad", "alpha", "epoch_length", "epoch_start", "drop_last"}


class _Row(NamedTuple):
    start: bytes  # the step, the rate and the weights
    gradients: bytes
    groups: bytes  # their settings
    scales: dict[Any, float]  # the factor on the gradients, by scaler


class Recorder:
    """Records one training run into a folder. A row is in the file once record returns.

    optimizer is a PyTorch optimiser, whose settings are read, or the name "sgd", "adam", "adamw" or "rmsprop".
    Any other optimiser will do too, if record is given the gradients.
    step_size is the learning rate, or a function of the step. loader is the DataLoader that gives each step's batch.
    Other keywords are keys of [learner], such as momentum or epoch_length.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        optimizer: Any = "sgd",
        *,
        step_size: float | Callable[[int], Any] | None = None,
        loader: Any = None,
        **keys: Any,
    ) -> None:
        if unknown := keys.keys() - _KEYS:
            others = ", ".join(sorted(_KEYS))
            raise TypeError(f"there is no setting {min(unknown)!r}; there are optimizer, step_size, loader, {others}")
        optimizer = unwrapped(optimizer)
        self.path, self._step_size, self._keys = Path(path), step_size, keys
        self._kind = optimizer if optimizer in _KINDS else kind_of(optimizer)
        self._optimizer = optimizer if hasattr(optimizer, "param_groups") else None
        self._epochs = {} if loader is None else epochs_of(loader)
        self._watcher = StepWatcher(optimizer) if hasattr(optimizer, "register_step_pre_hook") else None
        self._file: BinaryIO | None = None
        self._waiting: list[_Row] = []  # for the first step, which shows whether a scaler is this training's
        self._closed, self._step = False, 0
        self._module: Any = None  # the model, if its tensors need not be looked for again

    @property
    def _groups(self) -> list[dict[str, Any]]:
        return [] if self._optimizer is None else self._optimizer.param_groups

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        if self._watcher is not None:
            self._watcher.close()
        if self._file is not None:
            self._write_waiting()
            self._file.close()

    def record(self, model: Any, gradients: Any = None, *, step_size: Any = None, step: int | None = None) -> None:
        """Add a row. Call it after the gradients are worked out, and before any clipping and the optimiser's step.

        The model is a PyTorch module or its parameters, a JAX pytree or an array. Tensors bring their own gradients.
        Otherwise those may be given, in the same form. If you record only some steps, give the step.
        """
        if self._closed:
            raise ValueError("the recorder is closed")
        step = self._step if step is None else step
        rate = self._rate(step) if step_size is None else step_size
        found = self._tensors if self._module is model is not None else self._trained(model)
        if self._file is None:
            self._open(model, found, gradients is not None, rate)
        tensors = self._ordered(found)
        head = (step, math.nan if rate is None else float(rate))[: 1 + self._rated]
        slopes, scales = self._gradients(tensors, gradients) if self._logged else (b"", {})
        self._waiting.append(_Row(_doubles(head) + self._bytes(tensors), slopes, self._group_settings(rate), scales))
        if self._watcher is None or self._watcher.sure:
            self._write_waiting()
        self._step = step + 1

    def _write_waiting(self) -> None:
        assert self._file is not None
        own = self._watcher.scalers if self._watcher is not None and self._watcher.sure else []
        for row in self._waiting:
            scale = row.scales.get(own[0], 1.0) if own else 1.0
            gradients = row.gradients
            if scale != 1 or self._signs is not None:
                signs = 1 if self._signs is None else self._signs
                gradients = (np.frombuffer(gradients, self._dtype) * signs / scale).astype(self._dtype).tobytes()
            self._file.write(row.start + gradients + row.groups)
        self._file.flush()
        self._waiting.clear()

    def _rate(self, step: int) -> Any:
        if self._step_size is None and self._optimizer is not None:
            return self._groups[0].get("lr")
        return self._step_size(step) if callable(self._step_size) else self._step_size

    def _trained(self, model: Any) -> dict[str, Any]:
        """Return the arrays to record, by name. With an optimiser they are those that it holds, in the model or not."""
        found = dict(leaves(model))
        held = {id(one): one for group in self._groups for one in group["params"] if one.requires_grad}
        if held.keys().isdisjoint(map(id, found.values())):  # there is none, or the model is a copy
            return found
        found = {name: held.pop(id(tensor)) for name, tensor in found.items() if id(tensor) in held}
        return found | {f"extra{k}": tensor for k, tensor in enumerate(held.values())}

    def _ordered(self, found: dict[str, Any]) -> list[Any]:
        """Return some arrays in the first row's order, since JAX may sort its keys."""
        try:
            return [found[name] for name in self._tensors]
        except KeyError as name:
            raise ValueError(f"{name} was in the first row, and is not in this one") from None

    def _bytes(self, arrays: list[Any]) -> bytes:
        try:  # most are tensors that lie in memory as a row needs them
            parts = [one.numpy(force=True) for one in arrays]
        except (AttributeError, TypeError):
            parts = [real_numbers(one) for one in arrays]
        parts = [one if one.dtype == self._dtype else real_numbers(one).astype(self._dtype) for one in parts]
        if (sizes := [one.size for one in parts]) != self._sizes:
            raise ValueError(f"the arrays have {sizes} numbers, where those of the first row had {self._sizes}")
        return b"".join([one.tobytes() for one in parts])

    def _gradients(self, tensors: list[Any], given: Any) -> tuple[bytes, dict[Any, float]]:
        """Return the tensors' gradients, and the factors that scalers may have put on them."""
        own = self._watcher.gradients(tensors) if self._watcher else [getattr(one, "grad", None) for one in tensors]
        arrays = own
        if given is not None:
            found = dict(zip(self._tensors, own, strict=True)) | dict(leaves(given))
            arrays = self._ordered({name: one for name, one in found.items() if one is not None})
            if any(not hasattr(one, "requires_grad") and np.iscomplexobj(one) for one in arrays):
                raise ValueError(
                    "libraries differ on the sign of a complex gradient; record the two parts as real arrays"
                )
        if absent := [k for k, one in enumerate(arrays) if one is None]:
            fill = math.nan if len(absent) == len(arrays) else 0.0  # the loss need not use every tensor
            arrays = [np.full(self._sizes[k], fill) if k in absent else one for k, one in enumerate(arrays)]
        scaled = self._watcher is not None and (given is None or arrays[0] is own[0])
        return self._bytes(arrays), self._watcher.scales() if self._watcher and scaled else {}

    def _group_settings(self, rate: Any) -> bytes:
        if self._optimizer is None or self._kind is None:
            return b""
        groups = [settings_of(group, self._kind) for group in self._groups[: self._group_count]]
        groups[0]["step_size"] = rate
        for key in self._keys.keys() & groups[0].keys():  # the caller's word counts
            groups = [settings | {key: self._keys[key]} for settings in groups]
        return _doubles([number for settings in groups for number in _flat(settings).values()])

    def _open(self, model: Any, found: dict[str, Any], has_gradients: bool, rate: Any) -> None:
        arrays = {name: real_numbers(array) for name, array in found.items()}
        self._logged = has_gradients or any(getattr(one, "grad", None) is not None for one in found.values())
        self._rated = rate is not None and self._kind is not None
        self._sizes = [array.size for array in arrays.values()]
        self._check(sum(self._sizes))
        if self._optimizer is not None and not self._logged:
            text = "The model's tensors have no gradients, so none is recorded. Call record after backward."
            warnings.warn(QsimWarning(text, "no-gradients"), stacklevel=3)
        self._tensors: dict[str, Any] = found
        self._group_count = len(self._groups)
        self._module = model if hasattr(model, "named_parameters") else None
        self._dtype = np.dtype("<f4" if all(array.itemsize in (2, 4) for array in arrays.values()) else "<f8")
        self._watch_scalers([one for one in found.values() if getattr(one, "grad", None) is not None])
        head = ["step", "lr"][: 1 + self._rated]
        columns = [column for name, array in arrays.items() for column in _columns(name, array.shape)]
        header = {
            "columns": head + columns + ["grad_" + name for name in columns if self._logged],
            "wide": len(head),
            "dtype": self._dtype.name,
        }
        header |= self._describe_optimizer()
        text = json.dumps(header, default=lambda number: number.tolist())
        self._file = self._create()
        self._file.write(f"qsim-log 2\n{text}\n".encode())

    def _watch_scalers(self, with_gradients: list[Any]) -> None:
        scalers = scalers_in_use() if with_gradients else []
        if scalers and self._watcher is None and (optimizer := optimizer_of(with_gradients[0])):
            self._watcher = StepWatcher(optimizer)
        if self._watcher is not None:
            self._watcher.consider(scalers)

    def _describe_optimizer(self) -> dict[str, Any]:
        """Return the header's settings, and the group of each weight if the rows hold the groups' settings."""
        group_of = {id(tensor): k for k, group in enumerate(self._groups) for tensor in group["params"]}
        groups = [group_of.get(id(tensor), 0) for tensor in self._tensors.values()]
        settings: dict[str, Any] = {} if self._kind is None else {"optimizer": self._kind}
        climbs = [bool(self._groups and self._groups[group].get("maximize")) for group in groups]
        if all(climbs):
            settings["maximize"] = True
        # If only some groups climb, their gradients are turned round instead.
        self._signs = np.repeat(np.where(climbs, -1, 1), self._sizes) if any(climbs) != all(climbs) else None
        described: dict[str, Any] = {}
        if self._optimizer is not None and self._kind is not None:
            settings |= settings_of(self._groups[0], self._kind)
            described["group_settings"] = list(_flat(settings_of(self._groups[0], self._kind)))
            described["groups"], described["group_of"] = len(self._groups), np.repeat(groups, self._sizes)
            del settings["step_size"]
        return described | {"settings": settings | self._epochs | self._keys}

    def _check(self, numbers: int) -> None:
        if not 0 < numbers * (1 + self._logged) <= MOST_COLUMNS - 2:
            most = (MOST_COLUMNS - 2) // (1 + self._logged)
            raise ValueError(f"the model has {numbers} trained numbers, and qsim takes from 1 to {most}")
        if self._logged:
            return
        groups = [group | {"params": None, "param_names": None} for group in self._groups]
        if self._kind is None or any(group != groups[0] for group in groups):
            raise ValueError(
                "qsim cannot undo this optimiser's steps, so it needs the gradients: "
                "call record after backward, or give it the gradients"
            )
        if not self._rated:
            raise ValueError(
                "qsim needs the gradients or the learning rate: "
                "call record(params, gradients), or give the Recorder a step_size"
            )

    def _create(self) -> BinaryIO:
        """Open a new file in the folder. An earlier recording is never written over."""
        self.path.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            try:
                return open(self.path / f"{number}.qlog", "xb")
            except FileExistsError:
                if number == 0:
                    text = (
                        f"{self.path} holds a recording already, which a fit will read too. To start afresh, remove it."
                    )
                    warnings.warn(QsimWarning(text, "earlier-recording"), stacklevel=4)
        raise AssertionError


def _doubles(numbers: Any) -> bytes:
    return struct.pack(f"<{len(numbers)}d", *numbers)


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    """Give each of Adam's betas a name of its own."""
    if "betas" in settings:
        settings["beta1"], settings["beta2"] = settings.pop("betas")
    return settings


def _columns(name: str, shape: tuple[int, ...]) -> list[str]:
    if name in ("step", "lr", "run") or name.startswith("grad_"):  # these have other meanings in a log
        name = "param." + name
    return [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shape)]
