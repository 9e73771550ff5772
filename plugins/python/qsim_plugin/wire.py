"""The protocol's messages, and the encoding of numbers."""

from importlib.resources import files
from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory
from numpy.typing import ArrayLike

from .base import Array, Episodes, Fit, Rows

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


_COLUMNS = {"run": "<i8", "step": "<i8", "rate": "<f8", "updates": "<f8", "clipped": "?", "scale_unknown": "?"}

_COLUMNS |= {"episode": "<i8", "state": "<i8", "action": "<i8", "terminated": "?"}


def from_rows(message: Any) -> Rows | Episodes:
    fields: dict[str, Any] = {"run_names": dict(message.run_names)}
    for name, dtype in _COLUMNS.items():
        if data := getattr(message, name):
            fields[name] = np.frombuffer(data, dtype)
    for name in ("theta", "gradient", "next"):
        if getattr(message, name).count:
            fields[name] = from_points(getattr(message, name))
    if message.state:
        return Episodes(**fields, state_names=dict(message.state_names), action_names=dict(message.action_names))
    return Rows(**fields)


def to_rows(rows: Rows | Episodes) -> dict[str, Any]:
    message: dict[str, Any] = {}
    for name, value in vars(rows).items():
        if value is not None and name in _COLUMNS:
            message[name] = np.asarray(value, _COLUMNS[name]).tobytes()
        elif name.endswith("_names"):
            message[name] = dict(value)
        elif value is not None:
            message[name] = to_points(np.asarray(value, dtype=np.float64))
    return message


def to_fit(fit: Fit) -> dict[str, Any]:
    """Return a fit in the protocol's own form."""

    def value(numbers: ArrayLike) -> dict[str, Any]:
        array = np.asarray(numbers, dtype=np.float64)
        return {"shape": array.shape, "data": array.ravel().tolist()}

    cost = {
        "formula": fit.formula,
        "params": [{"name": name, **value(numbers)} for name, numbers in fit.params.items()],
        "constants": {name: value(numbers) for name, numbers in fit.constants.items()},
        "support": [{"points": np.asarray(fit.points).tolist(), "radius": float(fit.radius)}],
    }
    if fit.covariance is not None:
        cost["covariance"] = np.atleast_2d(fit.covariance).tolist()
    return {"model": fit.model, "cost": cost}
