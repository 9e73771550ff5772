"""Finds the gradients that backward gave, where a GradScaler or an optimiser has left something else in .grad."""

import gc
import sys
from typing import Any


def _instances(kind: type) -> list[Any]:
    kinds = [kind]
    for one in kinds:
        kinds += one.__subclasses__()
    return [one for one in gc.get_referrers(*kinds) if type(one) in kinds]


def scalers_in_use() -> list[Any]:
    """Return every GradScaler of this process that has scaled a loss. Nothing leads from an optimiser to its own."""
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    kind = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    return [scaler for scaler in _instances(kind) if scaler.is_enabled() and scaler._scale is not None]


def optimizer_of(tensor: Any) -> Any:
    """Return an optimiser of this process that holds a tensor, or None."""
    for optimizer in _instances(sys.modules["torch"].optim.Optimizer):
        if any(tensor is one for group in getattr(optimizer, "param_groups", []) for one in group["params"]):
            return optimizer
    return None


class StepWatcher:
    """Learns from an optimiser's steps which scaler is its own, and whether .grad has been used already."""

    def __init__(self, optimizer: Any) -> None:
        self.scalers: list[Any] = []  # those that may be its own
        self.sure = True  # there is none, or a step has shown which
        self._optimizer = optimizer
        self._before: dict[int, Any] = {}  # copies of the gradients that the last step overwrote
        self._used: tuple[Any, Any, int] | None = None  # a tensor, its gradient in that step, and the version of that
        self._hooks = [optimizer.register_step_pre_hook(self._pre), optimizer.register_step_post_hook(self._post)]

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def consider(self, scalers: list[Any]) -> None:
        self.scalers, self.sure = scalers, not scalers

    def _pre(self, *_: object) -> None:
        if not self.sure:
            self.scalers = [one for one in self.scalers if id(self._optimizer) in one._per_optimizer_states]
            self.sure = True
        for group in self._optimizer.param_groups:
            if group.get("nesterov"):  # with foreach, it adds its momentum to .grad
                self._before |= {id(one): one.grad.clone() for one in group["params"] if one.grad is not None}

    def _post(self, *_: object) -> None:
        for group in self._optimizer.param_groups:
            for tensor in group["params"]:
                if tensor.grad is not None:
                    self._used = tensor, tensor.grad, tensor.grad._version
                    return

    def _stepped(self) -> bool:
        """Return whether no backward has come since the last step."""
        if self._used is None:
            return False
        tensor, gradient, version = self._used
        return tensor.grad is gradient and gradient._version == version

    def gradients(self, tensors: list[Any]) -> list[Any]:
        overwritten = self._before if self._stepped() else {}
        return [overwritten.get(id(one), getattr(one, "grad", None)) for one in tensors]

    def scales(self) -> dict[Any, float]:
        """Return the factor that .grad carries now, for each scaler that may be the optimiser's."""
        found = {}
        for scaler in self.scalers:
            state = scaler._per_optimizer_states.get(id(self._optimizer))
            unscaled = state is not None and state["stage"].name != "READY" or self._stepped()
            found[scaler] = 1.0 if unscaled else scaler.get_scale()
        return found
