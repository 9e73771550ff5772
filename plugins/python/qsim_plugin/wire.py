"""The protocol's messages, and the encoding of numbers."""

from importlib.resources import files
from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory
from numpy.typing import ArrayLike

from .base import Array

_pool = descriptor_pool.DescriptorPool()
_pool.AddSerializedFile(files(__package__).joinpath("protocol.binpb").read_bytes())


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName("qsim.v1." + name))


Request, Reply, DescribeReply = _message("Request"), _message("Reply"), _message("DescribeReply")


def to_bytes(numbers: ArrayLike) -> bytes:
    return np.asarray(numbers, dtype="<f8").tobytes()


def to_points(rows: Array) -> dict[str, Any]:
    """The protocol has a row for each coordinate, where the kit has one for each point."""
    return {"dim": rows.shape[1], "count": rows.shape[0], "data": to_bytes(rows.T)}


def from_points(points: Any) -> Array:
    return np.frombuffer(points.data, "<f8").reshape(points.dim, points.count).T.copy()


def shaped(value: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    """Return a copy as float64. NumPy's broadcasting would hide a wrong shape, so refuse one."""
    if value is None:
        raise ValueError(f"{what} is None; is a return statement missing?")
    array = np.asarray(value, dtype=np.float64).copy()
    if array.shape != shape:
        raise ValueError(f"{what} has the wrong shape: {array.shape}, where {shape} is due")
    return array
