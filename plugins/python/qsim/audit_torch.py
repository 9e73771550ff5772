"""The audit of a PyTorch training loop."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .audit import BaseAudit, PathLike, Step, Term, factors
from .audit_replay import State, TorchReplay, Watch, flat, roundoff, sketches
from .audit_sketch import Array, products, sample
from .driver import QsimError

# These move each number by its own history alone, so their steps can be worked out for a sample.
_ELEMENTWISE = {"SGD", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "RMSprop", "Adagrad", "Adadelta", "ASGD", "Rprop"}
# A scaler that backs off to this has met more than an overflow.
_LEAST_SCALE = 2**-8


class Audit(BaseAudit):
    """Checks that a training loop optimises what it is meant to. Call record after each backward.

    model: the one that the loop calls, compiled or distributed if it is.
    terms: for each name, a function of (model, batch) that returns a scalar.
    expect: the weight that each term should have, or a function of the step.
    every: how many steps lie between audited ones. start: the first step's number, in a training that resumes.
    scaler, clip_norm: the loop's GradScaler, and the norm to which it clips.
    schedule: a function from the step to the rate that was meant, or to a list with a rate for each group.
    allow: the codes of warnings about things that the loop does on purpose.
    stop: have record raise a QsimError as soon as an audited step fails.
    out: the folder for the report. By default it is a new one under runs/.
    """

    def __init__(
        self,
        path: PathLike,
        model: Any,
        optimizer: Any,
        terms: Mapping[str, Term],
        *,
        scaler: Any = None,
        clip_norm: float | None = None,
        schedule: Callable[[int], Any] | None = None,
        **settings: Any,
    ) -> None:
        while hasattr(optimizer, "optimizer"):  # a trainer's wrapper
            optimizer = optimizer.optimizer
        if not isinstance(model, torch.nn.Module) or not isinstance(optimizer, torch.optim.Optimizer):
            raise TypeError("Audit takes a path, a torch.nn.Module, its optimiser and the terms; for JAX, use JaxAudit")
        if any(hasattr(tensor, "device_mesh") or hasattr(tensor, "_is_flat_param") for tensor in model.parameters()):
            raise TypeError("Audit needs whole tensors, and this model's are sharded over ranks")
        self._group = getattr(model, "process_group", None)
        self._ranks = dist.get_world_size(self._group) if dist.is_available() and dist.is_initialized() else 1
        super().__init__(path, terms, leader=self._ranks == 1 or dist.get_rank() == 0, **settings)
        self._model, self._optimizer = model, optimizer
        self._scaler = scaler if scaler and scaler.is_enabled() else None
        self._clip_norm, self._rates = clip_norm, _Rates(schedule)
        self._batches = self._most_batches = 0  # that the present step has had, and that any earlier one had
        self._scale, self._skipped = 0.0, 0  # the scaler's last factor, and the steps that it has left out
        self._stepping = False  # the optimiser has its gradients, and has not returned yet
        self._tensors: dict[str, Any] = {}
        self._step: Step | None = None  # whose batches are coming in
        self._move: _Move | None = None  # of an audited step, until the next forward pass shows where it ended
        self._watch: Watch | None = None
        self._hooks = [
            optimizer.register_step_pre_hook(self._before_step),
            optimizer.register_step_post_hook(lambda *_: self._after_step()),
        ]
        self._watch_next()

    def record(self, batch: Any) -> None:
        """Note the batch whose gradients backward has just added. Call it before they are clipped or unscaled."""
        self._check_open()
        if self._stepping:  # as L-BFGS searches along its line
            return
        self._land()
        if self._stop and self._step is None and self._mean([bool(self._fault)])[0]:
            raise QsimError(self._fault or "the audit has failed on another rank", status=3)
        scale = self._scaler.get_scale() if self._scaler else 1.0
        if self._batches and scale < self._scale:  # the scaler found an overflow, and left the step out
            if scale < _LEAST_SCALE <= self._scale:
                self._write(Step(self._number, {}, facts={"infinite": True}))
            self._skipped += 1
            self._end_step()
        self._scale = scale
        self._batches += 1
        if self._number >= self._due:
            self._weigh(batch)
        self._watch_next()

    def close(self) -> None:
        if self._closed:
            return
        super().close()
        for hook in [*self._hooks, *filter(None, [self._watch])]:
            hook.remove()
        if self._move:  # where it ended is unknown, since other weights may have been loaded by now
            self._write(self._move.step)
        if self._batches > self._most_batches:
            self._write(Step(self._number, {}, self._batches, facts={"unstepped": True}))
        self._step = self._move = self._watch = None

    def _watch_next(self) -> None:
        if self._watch:
            self._watch.remove()
        # A scaler may leave this step out, and the next one then begins with no word from the optimiser.
        wanted = self._move or self._number + bool(self._scaler and self._batches) >= self._due
        self._watch = Watch(self._model, self._land) if wanted else None

    def _mean(self, values: Any) -> Array:
        """Average an array over the ranks."""
        if self._ranks == 1:
            return np.asarray(values, np.float64)
        total = torch.tensor(values, dtype=torch.float64, device=next(self._model.parameters()).device)
        dist.all_reduce(total, group=self._group)
        return np.asarray(total.cpu().numpy() / self._ranks)

    def _gradients(self) -> Array:
        return sketches([tensor.grad for tensor in self._tensors.values()], self._tensors.values())

    def _weigh(self, batch: Any) -> None:
        if self._step is None:
            self._tensors = _trained(self._model, self._optimizer)
            self._step = Step(self._number, {name: len(flat(tensor)) for name, tensor in self._tensors.items()})
        step, watch = self._step, self._watch
        assert watch is not None
        if watch.reached and not step.batches and not watch.empty:
            step.facts["uncleared"] = True
        if watch.reached and step.batches and watch.empty == watch.reached:
            step.facts["cleared"] = True
        gradient = self._mean(self._gradients()) / (1 if self._unscaled() else self._scale)
        tensors = list(self._tensors.values())
        now = State(self._model)
        try:
            replay = TorchReplay(self._model, self._terms, batch, tensors, watch, self._scale, self._mean)
            with np.errstate(invalid="ignore"):
                step.weigh(gradient, self._terms, replay)
        finally:
            now.restore()
        strayed = [replay.strayed[key] for key in step.starts.items() if key in replay.strayed]
        if strayed and all(strayed):
            step.facts["strayed" if watch.passes else "unseen"] = strayed[0]
        step.facts["factors"] = factors(step.batches, [*_shapes(batch), watch.shape])
        step.facts["factors"] |= {"the number of ranks": self._ranks, "the scaler's factor": self._scale}

    def _unscaled(self) -> bool:
        state = getattr(self._scaler, "_per_optimizer_states", {}).get(id(self._optimizer))
        return state is not None and state["stage"].name == "UNSCALED"

    def _before_step(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        closure = kwargs.get("closure", args[1] if len(args) > 1 else None)
        if closure is None:
            return self._hand_over()

        def watched() -> Any:  # the gradients are there only once the closure has run
            loss = closure()
            self._hand_over()
            return loss

        return args[:1], kwargs | {"closure": watched}

    def _hand_over(self) -> None:
        """See what the optimiser is given."""
        if self._stepping or not self._batches:
            return
        self._stepping = True
        rates = self._rates.compare(self._optimizer, self._number, self._skipped)
        step = self._step
        overflow = bool(getattr(self._optimizer, "found_inf", False))  # a fused optimiser leaves the step out by itself
        self._skipped += overflow
        if step is None or overflow:
            return
        self._due = self._number + self._every - self._number % self._every
        if not np.isfinite(step.gradient).all():
            return self._write(Step(step.number, {}, facts={"infinite": True}))
        fused_scale = getattr(self._optimizer, "grad_scale", None)  # a fused optimiser unscales by itself
        scale = 1.0 if fused_scale is None else float(fused_scale)
        self._move = _Move(step, self._tensors, self._optimizer, scale)
        tensors = self._tensors.values()
        step.measure(self._move.weights, sketches((tensor.detach().sgn() for tensor in tensors), tensors))
        own = self._gradients() / scale
        handed = self._mean(own)
        vectors = [step.split(vector) for vector in (handed, step.gradient, self._mean((own - handed) ** 2))]
        for name, given, recorded, spread in zip(step.sizes, *(vector.values() for vector in vectors), strict=True):
            step.note(name, handed=products(given, recorded), apart=float(np.sqrt(spread.sum())))
            if (grad := self._tensors[name].grad) is not None:
                step.note(name, norm=float(torch.linalg.vector_norm(flat(grad).float())) / scale)
        step.facts |= rates | {"clip_norm": self._clip_norm, "scale": self._scale}

    def _after_step(self) -> None:
        if self._stepping:
            self._stepping = False
            self._end_step()
        self._watch_next()

    def _end_step(self) -> None:
        self._most_batches = max(self._most_batches, self._batches)
        self._number += 1
        self._step, self._batches = None, 0

    def _land(self) -> None:
        """Finish the last audited step. All that has moved the weights since then counts as a part of it."""
        if self._move and not self._stepping:
            move, self._move = self._move, None
            move.land()
            self._write(move.step)


class _Rates:
    """Holds the learning rates against the schedule, and counts how often each has changed."""

    def __init__(self, schedule: Callable[[int], Any] | None) -> None:
        self._schedule = schedule
        self._last: Any = None
        self._changes = np.zeros(2, int)

    def compare(self, optimizer: Any, step: int, skipped: int) -> dict[str, Any]:
        if self._schedule is None:
            return {}
        rates = [float(group["lr"]) for group in optimizer.param_groups]
        # A loop may or may not step its scheduler when a scaler leaves a step out.
        readings = [np.atleast_1d(self._schedule(number)).tolist() for number in (step, step - skipped)]
        meant = min(readings, key=lambda reading: abs(reading[0] - rates[0]))
        now = np.array([rates[0], meant[0]])
        self._changes += self._last is not None and now != self._last
        self._last = now
        changes, meant_changes = self._changes.tolist()
        return {"rates": {"used": rates, "meant": meant, "changes": changes, "meant_changes": meant_changes}}


class _Move:
    """The step that an optimiser is about to take, beside the one that its settings call for."""

    def __init__(self, step: Step, tensors: dict[str, Any], optimizer: Any, scale: float) -> None:
        self.step, self._tensors = step, tensors
        self.weights = sketches(tensors.values(), tensors.values())
        self._before = {name: _sampled(tensor) for name, tensor in tensors.items()}
        self._meant: dict[str, Any] = {}
        groups = {id(tensor): group for group in optimizer.param_groups for tensor in group["params"]}
        kinds = [kind for kind in type(optimizer).__mro__ if kind.__module__.startswith("torch.optim")]
        for name, tensor in tensors.items():
            group = groups.get(id(tensor), {})
            step.note(
                name, held=bool(group), decay=float(group.get("weight_decay", 0)), roundoff=roundoff(tensor.dtype)
            )
            if group and kinds[0].__name__ in _ELEMENTWISE:
                with contextlib.suppress(KeyError):  # a subclass keeps a state of its own
                    self._meant[name] = _stepped(kinds[0], group, optimizer.state.get(tensor, {}), tensor, scale)

    def land(self) -> None:
        before = self.step.split(self.weights)
        after = self.step.split(sketches(self._tensors.values(), self._tensors.values()))
        for name, tensor in self._tensors.items():
            self.step.note(name, still=np.array_equal(before[name], after[name]))
            if name in self._meant:
                start = self._before[name]
                vectors = (_sampled(tensor) - start, self._meant[name] - start, start)
                self.step.note(name, moved=products(*(vector.numpy() for vector in vectors)))


def _sampled(tensor: Any) -> Any:
    numbers = flat(tensor)
    return numbers[torch.as_tensor(sample(len(numbers)), device=numbers.device)].cpu().double()


def _stepped(kind: Any, group: dict[str, Any], state: dict[str, Any], tensor: Any, scale: float) -> Any:
    """Return a sample of a tensor after a step of PyTorch's own optimiser, with the group's settings and state."""
    copy = _sampled(tensor)
    copy.grad = None if tensor.grad is None else _sampled(tensor.grad) / scale
    settings = {key: float(value) if torch.is_tensor(value) else value for key, value in group.items()}
    settings.pop("param_names", None)
    twin = kind([settings | {"params": [copy], "foreach": False, "fused": False, "capturable": False}])
    for key, value in state.items():
        if torch.is_tensor(value):
            value = _sampled(value) if value.ndim or tensor.ndim == 0 and key != "step" else value.cpu().clone()
        twin.state[copy][key] = value
    twin.step()
    return copy


def _trained(model: Any, optimizer: Any) -> dict[str, Any]:
    """Return the tensors that take gradients, of the model or of the optimiser."""
    names = {id(tensor): name.replace("_orig_mod.", "") for name, tensor in model.named_parameters()}
    found = {names[id(tensor)]: tensor for tensor in model.parameters()}
    for i, group in enumerate(optimizer.param_groups):
        found |= {f"param_groups[{i}][{j}]": one for j, one in enumerate(group["params"]) if id(one) not in names}
    return {name: tensor for name, tensor in found.items() if tensor.requires_grad}


def _shapes(batch: Any) -> Iterator[tuple[int, ...]]:
    if torch.is_tensor(batch):
        yield tuple(batch.shape)
    elif isinstance(batch, Mapping | list | tuple):
        for part in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _shapes(part)
