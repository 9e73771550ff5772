"""Evaluates terms on a PyTorch model as the loop's own forward pass did, and leaves no trace of it."""

import contextlib
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .audit import Term
from .audit_sketch import WIDTH, Array, sketch

_MOST_PASSES = 8
_BACKOFFS = (1, 2**-8, 2**-16)  # of a scaler's factor, under which a term with a small weight may overflow


def flat(tensor: Any) -> Any:
    tensor = tensor.detach().to_dense()
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).reshape(-1)


def sketches(tensors: Any, like: Any) -> Array:
    """Return the sketches of some tensors, end to end. One that is None stands for zeros like its fellow."""

    def one(tensor: Any, fellow: Any) -> Array:
        if tensor is None:
            return np.zeros(min(len(flat(fellow)), WIDTH))
        return sketch(
            flat(tensor), lambda x: torch.as_tensor(x, device=tensor.device), lambda x: x.cpu().double().numpy()
        )

    return np.concatenate(list(map(one, tensors, like)))


def roundoff(dtype: Any) -> float:
    return float(torch.finfo(dtype).eps) / 2


class Hook:
    """A hook that compiled code skips, and that does nothing in a copy or a pickle of its module."""

    def __init__(self, function: Callable[..., Any] | None = None) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        if torch.compiler.is_compiling() or self.function is None:
            return None
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Hook, ()


class Squash(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Makes a common slip on purpose: a loss that takes logits gets probabilities."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        called, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if args and self.name == "softmax" and called == "cross_entropy":
            args = (args[0].softmax(min(1, args[0].ndim - 1)), *args[1:])
        elif args and self.name == "softmax" and called == "log_softmax":
            args = (function(*args, **kwargs).exp(), *args[1:])
        elif args and self.name == "sigmoid" and called == "binary_cross_entropy_with_logits":
            args = (args[0].sigmoid(), *args[1:])
        return function(*args, **kwargs)


class State:
    """All that a forward pass reads and may change, but the weights: generators, buffers, attributes and autocast."""

    def __init__(self, model: Any) -> None:
        self.tables = [(table, dict(table)) for module in model.modules() for table in (vars(module), module._buffers)]
        self.buffers = [(buffer, buffer.detach().clone()) for buffer in model.buffers() if not buffer.is_sparse]
        devices = {tensor.device for tensor in model.parameters()}
        kinds = {device.type for device in devices}
        self.autocast = {kind: torch.get_autocast_dtype(kind) for kind in kinds if torch.is_autocast_enabled(kind)}
        self.setters: list[tuple[Any, ...]] = [(np.random.set_state, np.random.get_state())]
        for device in devices - {torch.device("cpu")}:
            library = torch.get_device_module(device)
            self.setters.append((library.set_rng_state, library.get_rng_state(device), device))
        for one in [random, torch.default_generator, *(value for _, saved in self.tables for value in saved.values())]:
            if isinstance(one, torch.Generator | np.random.RandomState):
                self.setters.append((one.set_state, one.get_state()))
            elif isinstance(one, np.random.Generator):
                self.setters.append((setattr, one.bit_generator, "state", one.bit_generator.state))
            elif one is random or type(one) is random.Random:
                self.setters.append((one.setstate, one.getstate()))

    def restore(self) -> None:
        for table, saved in self.tables:
            for key in table.keys() - saved.keys():
                del table[key]
            table.update(saved)
        for buffer, saved in self.buffers:
            if not torch.equal(buffer, saved):
                buffer.data.resize_as_(saved).copy_(saved)  # through data, so that no graph takes it for a change
        for setter, *arguments in self.setters:
            setter(*arguments)


class Watch:
    """Sees the loop's forward and backward passes on one batch."""

    def __init__(self, model: Any, on_forward: Callable[[], None]) -> None:
        self.before = State(model)  # for a loss that draws before it calls the model, or whose passes cannot be seen
        self.passes: list[State] = []
        self.outputs: list[tuple[str, float]] = []  # a checksum of each module's
        self.shape: tuple[int, ...] = ()  # of the last output
        self.dtypes: set[Any] = set()
        self.reached: set[int] = set()  # the tensors that backward has reached
        self.empty: set[int] = set()  # those that had no gradient when it did
        self.replaying = False
        self._model, self._on_forward = model, on_forward
        self._first: Any = None  # the module whose call begins a pass, and whether it was training
        self._hooks = contextlib.ExitStack()
        self._watch(model, "")
        for tensor in model.parameters():
            if tensor.requires_grad:
                self._hooks.enter_context(tensor.register_hook(lambda _, tensor=tensor: self._reached(tensor)))

    def remove(self) -> None:
        self._hooks.close()

    def _watch(self, module: Any, path: str) -> None:
        """Watch a module and those within it, as far as they are not compiled."""
        before = Hook(self._entered)
        after = Hook(lambda _, __, output: self._left(path[1:] or "the model", output))
        if compiled := module._compiled_call_impl:  # by its own compile method, which takes in its hooks

            def call(*args: Any, **kwargs: Any) -> Any:
                before(module, args)
                after(module, args, output := compiled(*args, **kwargs))
                return output

            module._compiled_call_impl = call
            self._hooks.callback(setattr, module, "_compiled_call_impl", compiled)
        elif not isinstance(module, torch.jit.ScriptModule):
            self._hooks.enter_context(module.register_forward_pre_hook(before))
            self._hooks.enter_context(module.register_forward_hook(after))
            for name, child in () if hasattr(module, "_orig_mod") else module.named_children():
                self._watch(child, f"{path}.{name}")

    def _entered(self, module: Any, _: Any) -> None:
        if self.replaying or not torch.is_grad_enabled():
            return
        self._on_forward()
        if self._first is None or self._first[0] is module and self._first[1] != module.training:  # validation is over
            self._first, self.passes = (module, module.training), []
        if self._first[0] is module and len(self.passes) < _MOST_PASSES:
            self.passes.append(State(self._model))

    def _left(self, name: str, output: Any) -> None:
        if torch.is_grad_enabled() and torch.is_tensor(output) and output.is_floating_point():
            with contextlib.suppress(RuntimeError):  # under vmap, a tensor has no one sum
                self.outputs.append((name, output.detach().sum(dtype=torch.float32).item()))
            self.dtypes.add(output.dtype)
            if output.ndim and not self.replaying:
                self.shape = tuple(output.shape)

    def _reached(self, tensor: Any) -> None:
        if not self.replaying:
            self.reached.add(id(tensor))
            if tensor.grad is None or not flat(tensor.grad).any():
                self.empty.add(id(tensor))


class TorchReplay:
    """The terms on the batch that a Watch has seen. mean averages an array over the ranks."""

    squashes: Sequence[str] = ("softmax", "sigmoid")

    def __init__(
        self,
        model: Any,
        terms: Mapping[str, Term],
        batch: Any,
        tensors: list[Any],
        watch: Watch,
        scale: float,
        mean: Callable[[Any], Array],
    ) -> None:
        self._model, self._terms, self._batch, self._tensors = model, terms, batch, tensors
        self._watch, self._scale, self._mean = watch, scale, mean
        watch.replaying = True
        self._seen = set(watch.outputs)
        self._states = [*watch.passes, watch.before]  # so that BEFORE indexes the last
        self._autocast = self._states[0].autocast
        self.strayed: dict[tuple[str, int], str] = {}  # by term and start: the first module with another output, or ""
        self.passes = int(np.ceil(mean([len(watch.passes)])[0]))  # every rank must do the same work

    @property
    def precision(self) -> float:
        dtypes = [*self._watch.dtypes, *self._autocast.values(), *(tensor.dtype for tensor in self._tensors)]
        return float(self._mean([max(map(roundoff, dtypes))])[0])

    def gradient(self, term: str, start: int = 0, factor: float = 1, squash: str = "") -> Array:
        for backoff in _BACKOFFS if self._scale != 1 else [1]:
            scale = factor * self._scale * backoff
            found = self._mean(self._differentiate(term, start, scale, squash)) / scale
            if np.isfinite(found).all():
                break
        return found

    def _differentiate(self, term: str, start: int, scale: float, squash: str) -> Array:
        state = self._states[min(start, len(self._states) - 1)]
        state.restore()
        self._watch.outputs = []
        with contextlib.ExitStack() as stack:
            for module in self._model.modules():
                if isinstance(module, torch.nn.parallel.DistributedDataParallel):
                    vars(module)["forward"] = module.module  # its own would prepare to exchange gradients
            if squash:
                stack.enter_context(Squash(squash))
            stack.enter_context(torch.enable_grad())
            for kind, dtype in self._autocast.items():
                stack.enter_context(torch.autocast(kind, dtype))
            value = self._terms[term](self._model, self._batch)
            if not torch.is_tensor(value):
                value = torch.as_tensor(value if isinstance(value, int | float) else [])
            if value.numel() != 1:
                raise ValueError(f"the term {term!r} must return one number, as a tensor; take a mean or a sum")
            value = value * scale
        if self._watch.outputs and not squash:
            self.strayed[term, start] = next((one[0] for one in self._watch.outputs if one not in self._seen), "")
        if not value.requires_grad:
            return sketches([None] * len(self._tensors), self._tensors)
        return sketches(torch.autograd.grad(value, self._tensors, allow_unused=True), self._tensors)
