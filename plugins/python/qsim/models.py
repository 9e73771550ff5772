"""Reads the numbers of a model. It imports neither PyTorch nor JAX."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each array in a module or a tree, with its name. Of a module, only those that are trained."""
    if hasattr(tree, "named_parameters"):
        if type(tree).__name__ in ("DataParallel", "DistributedDataParallel"):
            tree = tree.module
        tree = {key: tensor for key, tensor in tree.named_parameters() if tensor.requires_grad}
    if hasattr(tree, "_asdict"):
        tree = tree._asdict()
    if hasattr(tree, "__array__") or isinstance(tree, int | float | complex):
        yield name.replace("_orig_mod.", "") or "x", tree  # torch.compile puts that into names
    elif isinstance(tree, Mapping):
        for key in tree:
            yield from leaves(tree[key], f"{name}.{key}" if name else str(key))
    elif isinstance(tree, Iterable) and not isinstance(tree, str):
        for index, item in enumerate(tree):
            named = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)
            yield from leaves(dict([item]), name) if named else leaves(item, f"{name or 'x'}.{index}")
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


def real_numbers(array: Any) -> NDArray[Any]:
    """Return any kind of array as NumPy's. A complex one gains a last axis, for its real and imaginary parts."""
    if hasattr(array, "requires_grad"):
        try:
            array = array.numpy(force=True)
        except TypeError:  # NumPy has no bfloat16, and no sparse arrays
            array = array.to_dense().float().numpy(force=True)
    numbers = np.asarray(array)
    return np.stack([numbers.real, numbers.imag], axis=-1) if numbers.dtype.kind == "c" else numbers
