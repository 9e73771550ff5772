"""Saves what only Python can read, such as a DataFrame or a .pt file, in a form that the executable reads."""

import glob
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .driver import QsimError
from .models import leaves, real_numbers

_TORCH = (".pt", ".pth", ".ckpt")
_TABLE = re.compile(r"\.((csv|tsv|jsonl|ndjson)(\.gz)?|parquet|npy|npz|safetensors|qlog)$", re.IGNORECASE)
# Where trainers put the weights, in a checkpoint that holds more.
_WEIGHTS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net", "network")


def saved_table(source: Any, folder: Path, name: str) -> str:
    """Return a path as it is. Write an array, or a table of pandas, polars or Arrow, into a file."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if hasattr(source, "to_csv"):
        source.to_csv(path := folder / f"{name}.csv", index=any(source.index.names) or _is_strided(source.index))
    elif hasattr(source, "write_parquet"):
        source.write_parquet(path := folder / f"{name}.parquet")
    elif type(source).__module__.startswith("pyarrow"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table(source), path := folder / f"{name}.parquet")
    elif names := getattr(getattr(source, "dtype", None), "names", None):
        np.savez(path := folder / f"{name}.npz", **{column: source[column] for column in names})
    else:
        np.save(path := folder / f"{name}.npy", np.asarray(source, dtype=np.float64))
    return str(path)


def _is_strided(index: Any) -> bool:
    return getattr(index, "step", 1) > 1


def saved_log(log: Any, folder: Path) -> list[str]:
    """Return the paths of a log. PyTorch's checkpoints become .npz files with the same names."""
    several = isinstance(log, list | tuple) and all(isinstance(one, str | os.PathLike) for one in log)
    names = [saved_table(one, folder, "log") for one in (log if several else [log])]
    found = {name: _torch_files(name) for name in names}
    files = [file for some in found.values() for file in some]
    if not files:
        return names
    root = Path(os.path.commonpath([file.parent for file in files]))
    copies = folder / (root.name or "log")
    for file in files:
        if weights := read_checkpoint(file):
            target = copies / file.relative_to(root).with_suffix(".npz")
            target.parent.mkdir(parents=True, exist_ok=True)
            np.savez(target, **weights)  # type: ignore[arg-type]
        else:
            logging.getLogger("qsim").info("%s holds no model's weights, and is left out", file)
    if not copies.exists():
        raise QsimError(f"{files[0]} holds no state_dict, at its top or under any of {_WEIGHTS}", "learner.file", 2)
    return [name for name in names if not found[name]] + [str(copies)]


def _torch_files(name: str) -> list[Path]:
    """Return the PyTorch files that a name stands for, unless they only lie beside a log."""
    files = []
    for match in [name] if os.path.exists(name) else glob.glob(name, recursive=True):
        files += glob.glob(f"{glob.escape(match)}/**", recursive=True) if os.path.isdir(match) else [match]
    if any(map(_TABLE.search, files)):
        return []
    return [Path(os.path.abspath(file)) for file in sorted(files) if file.endswith(_TORCH) and os.path.isfile(file)]


def read_checkpoint(path: Path) -> dict[str, NDArray[Any]]:
    """Return the tensors of a .pt or .ckpt file by name, each once. No code in the file is run."""
    import torch

    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        text = f"{path} cannot be loaded with weights_only=True; it is damaged, or holds more than a state_dict"
        raise QsimError(text, "learner.file", 2) from error
    while isinstance(saved, Mapping) and (
        key := next((k for k in _WEIGHTS if isinstance(saved.get(k), Mapping)), None)
    ):
        saved = saved[key]
    if isinstance(saved, Mapping):
        saved = {name: value for name, value in saved.items() if torch.is_tensor(value)}
    elif not torch.is_tensor(saved):
        return {}
    once: dict[Any, tuple[str, Any]] = {}
    for name, tensor in leaves(saved):
        if tensor.is_floating_point() or tensor.is_complex():
            once.setdefault((tensor.data_ptr(), tensor.shape), (name, tensor))  # tied weights have two names
    return {name: real_numbers(tensor) for name, tensor in once.values()}
