"""Reads the numbers of a model, and the settings of its optimiser. It imports neither PyTorch nor JAX."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each array in a module or a tree, with its name. Of a module, only those that are trained."""
    if hasattr(tree, "named_parameters"):
        tree = {key: tensor for key, tensor in tree.named_parameters() if tensor.requires_grad}
    if hasattr(tree, "_asdict"):
        tree = tree._asdict()
    if hasattr(tree, "__array__") or isinstance(tree, int | float):
        yield name or "x", tree
    elif isinstance(tree, Mapping):
        for key in tree:
            yield from leaves(tree[key], f"{name}.{key}" if name else str(key))
    elif isinstance(tree, Iterable) and not isinstance(tree, str):
        for index, item in enumerate(tree):
            yield from leaves(item, f"{name or 'x'}.{index}")
    elif tree is not None:
        yield from _registered(tree, name)


def _registered(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Take apart a class that is registered as a JAX pytree."""
    tools = sys.modules.get("jax.tree_util")
    if tools is None or tools.all_leaves([tree]):
        raise TypeError(f"cannot record {name or 'the model'}, which is a {type(tree).__name__}")
    for path, leaf in tools.tree_leaves_with_path(tree):
        if hasattr(leaf, "__array__"):
            yield (name + tools.keystr(path)).lstrip("."), leaf


# The settings that qsim can undo, by PyTorch's names and by its own.
_SHARED = {"weight_decay": "weight_decay", "maximize": "maximize"}
_SGD = _SHARED | {"momentum": "momentum", "dampening": "dampening", "nesterov": "nesterov"}
_ADAM = _SHARED | {"betas": "betas", "eps": "epsilon"}


def settings_of(optimizer: Any) -> dict[str, Any] | None:
    """Return a PyTorch optimiser's settings as keys of [learner], or None if qsim cannot undo its steps."""
    kind = type(optimizer).__name__.lower()
    names = {"sgd": _SGD, "adam": _ADAM, "adamw": _ADAM}.get(kind)
    if names is None or not hasattr(optimizer, "param_groups"):
        return None
    first, *others = optimizer.param_groups
    if first.get("amsgrad") or any(group[name] != first[name] for group in others for name in [*names, "lr"]):
        return None
    settings = {own: first[name] for name, own in names.items()}
    if not settings.get("momentum"):
        settings.pop("dampening", None)  # PyTorch ignores it then
    return settings | {"optimizer": "adamw" if first.get("decoupled_weight_decay") else kind}
