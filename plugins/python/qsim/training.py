"""Reads what PyTorch's optimisers and loaders say of a training. It does not import PyTorch."""

from typing import Any

# The settings of each optimiser that qsim can follow, by PyTorch's names and by its own.
_SHARED = {"lr": "step_size", "weight_decay": "weight_decay"}
_SETTINGS = {
    "sgd": _SHARED | {"momentum": "momentum", "dampening": "dampening", "nesterov": "nesterov"},
    "adam": _SHARED | {"betas": "betas", "eps": "epsilon", "amsgrad": "amsgrad"},
    "rmsprop": _SHARED | {"alpha": "alpha", "eps": "epsilon", "momentum": "momentum"},
}
_SETTINGS["adamw"] = _SETTINGS["adam"]


def unwrapped(optimizer: Any) -> Any:
    """Return the optimiser behind a wrapper that passes for it, as Lightning's does."""
    inner = getattr(optimizer, "optimizer", None)
    return unwrapped(inner) if hasattr(inner, "param_groups") and isinstance(optimizer, type(inner)) else optimizer


def kind_of(optimizer: Any) -> str | None:
    """Return qsim's name for a PyTorch optimiser, or None if qsim cannot follow its steps."""
    name = type(optimizer).__name__.lower()
    if name not in _SETTINGS or not type(optimizer).__module__.startswith("torch.optim"):
        return None
    groups = optimizer.param_groups
    kinds = {"adamw" if group.get("decoupled_weight_decay") else name for group in groups}
    return None if len(kinds) > 1 or any(group.get("centered") for group in groups) else kinds.pop()


def settings_of(group: dict[str, Any], kind: str) -> dict[str, Any]:
    """Return the settings that a group of parameters has now, as keys of [learner]."""
    settings = {own: group[name] for name, own in _SETTINGS[kind].items()}
    if kind == "sgd" and not settings["momentum"]:
        settings["dampening"] = 0  # PyTorch ignores it then
    return settings


def epochs_of(loader: Any) -> dict[str, Any]:
    """Return what a DataLoader's epochs are, as keys of [learner]. Of a sampler that is not known, nothing."""
    if not hasattr(loader, "batch_sampler"):
        raise TypeError(f"loader must be a DataLoader, not a {type(loader).__name__}; or give epoch_length")
    batches = loader.batch_sampler
    if type(batches).__name__ != "BatchSampler":
        return {}
    sampler, kind = batches.sampler, type(batches.sampler).__name__
    if kind in ("RandomSampler", "WeightedRandomSampler") and sampler.replacement:
        return {"epoch_length": 0}
    passes_once = kind in ("SequentialSampler", "SubsetRandomSampler")
    if passes_once or kind == "RandomSampler" and len(sampler) == len(sampler.data_source):
        return {"epoch_length": len(sampler) / batches.batch_size, "drop_last": batches.drop_last}
    return {}
