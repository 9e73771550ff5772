"""Finds, orders and reads the checkpoints that a twin goes through."""

import glob
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .driver import QsimError
from .inputs import read_checkpoint

Weights = dict[str, NDArray[Any]]

_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".npz")
_SAFETENSORS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    run: int
    step: int


def refuse(text: str) -> QsimError:
    return QsimError(text, "learner.file", 2)


def find(given: Any) -> list[Checkpoint]:
    """Return the checkpoints of a glob, a folder, a list of files or a list of pairs, run after run."""
    items = _expanded(os.fspath(given)) if isinstance(given, str | os.PathLike) else list(given)
    if items and not isinstance(items[0], str | os.PathLike):
        return _chained(items)
    files = [Path(item) for item in items]
    if len(files) < 2:
        raise refuse(f"a twin needs at least two checkpoints, and {given} gives {len(files)}")
    steps = _steps(files)
    if steps is None:
        raise refuse(
            f"no number in names such as {files[0]} and {files[1]} tells all the checkpoints apart; give pairs"
        )
    return sorted((Checkpoint(file, 0, step) for file, step in zip(files, steps, strict=True)), key=lambda c: c.step)


def _expanded(pattern: str) -> list[str]:
    """Files such as last.ckpt, which have no number, are left out."""
    if os.path.isdir(pattern):
        pattern = glob.escape(pattern) + "/**"
    files = sorted(file for file in glob.glob(pattern, recursive=True) if file.endswith(_SUFFIXES))
    shared = len(os.path.dirname(os.path.commonprefix(files)))
    return [file for file in files if re.search(r"\d", file[shared:])]


def _steps(files: Sequence[Path]) -> list[int] | None:
    """Return the first number that differs between all the names, preferring those of the files to their folders'."""
    for names in ([file.name for file in files], [str(file) for file in files]):
        for numbers in zip(*(map(int, re.findall(r"\d+", name)) for name in names), strict=False):
            if len(set(numbers)) == len(files):
                return list(numbers)
    return None


def _chained(pairs: Sequence[Sequence[Any]]) -> list[Checkpoint]:
    """A pair that starts where the one before it ended carries on that one's run."""
    found: list[Checkpoint] = []
    for pair in pairs:
        if isinstance(pair, str | os.PathLike) or len(pair) != 2:
            raise refuse(f"{pair} is not a pair of files")
        first, second = map(Path, pair)
        start, end = _steps([first, second]) or (0, 1)
        if end <= start:
            end = start + 1
        if not found or found[-1].file != first:
            found.append(Checkpoint(first, found[-1].run + 1 if found else 0, start))
        found.append(Checkpoint(second, found[-1].run, found[-1].step + end - start))
    return found


def read(file: Path) -> Weights:
    """Return a checkpoint's tensors of real numbers, by name."""
    try:
        if file.suffix == ".safetensors":
            return _read_safetensors(file)
        if file.suffix == ".npz":
            with np.load(file) as arrays:
                return {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
        file.stat()
    except Exception as error:
        raise refuse(f"{file} cannot be read: {error}") from error
    return read_checkpoint(file)


def _read_safetensors(file: Path) -> Weights:
    data = np.memmap(file, np.uint8, "c")
    body = 8 + int(data[:8].view("<u8")[0])
    weights = {}
    for name, about in json.loads(data[8:body].tobytes()).items():
        if kind := _SAFETENSORS.get(about.get("dtype")):
            numbers = np.asarray(data[body:][slice(*about["data_offsets"])]).view(kind).reshape(about["shape"])
            weights[name] = (numbers.astype("<u4") << 16).view("<f4") if kind == "<u2" else numbers
    return weights


def rounded_like(array: NDArray[Any], saved: NDArray[Any]) -> NDArray[Any]:
    """Round a twin's tensor as the real one was. A bfloat16 has been read as a float32 with a zero tail."""
    array = np.array(array, saved.dtype)
    if saved.dtype == np.float32 and not (saved.view("<u4") & 0xFFFF).any() and saved.size and np.ptp(saved) > 0:
        bits = array.view("<u4")
        bits += 0x7FFF + (bits >> 16 & 1)
        bits &= 0xFFFF0000
    return array
