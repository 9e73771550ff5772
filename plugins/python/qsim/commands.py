"""The executable's commands, as functions."""

import json
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .driver import QsimWarning, call
from .inputs import saved_log, saved_table
from .results import Fields, Fit, Run, as_fields, show_page

PathLike = str | os.PathLike[str]

# The keywords of fit that are not the learner's keys.
_KEYS = {
    "cost": "estimator.parametric.J",
    "unknown": "estimator.parametric.unknown",
    "model": "estimator.field.model",
    "discount": "estimator.episodes.discount",
    "features": "estimator.episodes.features",
    "data": "data",
    "seed": "seed",
}


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(str(key))} = {_toml(item)}" for key, item in value.items()) + "}"
    if hasattr(value, "tolist"):
        return _toml(value.tolist())
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(os.fspath(value) if isinstance(value, os.PathLike) else value, ensure_ascii=False)


def _flags(settings: Mapping[str, Any], out: PathLike | None, follow: bool, idle: float | None) -> list[str]:
    flags = [f"--set={key}={_toml(value)}" for key, value in settings.items() if value is not None]
    flags += [f"--out={os.fspath(out)}"] if out else []
    flags += ["--follow"] if follow else []
    return flags + ([f"--idle={idle:f}s"] if idle else [])


def _warn(found: Sequence[QsimWarning]) -> None:
    for warning in found:
        warnings.warn(warning, stacklevel=3)


def fit(
    log: Any,
    *,
    out: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    follow: bool = False,
    idle: float | None = None,
    by: str | None = None,
    **keys: Any,
) -> Fit:
    """Fit the cost that a log's learner was minimising.

    The log is a file, a folder, a glob or a list of those; an array of (run, step, coordinate); or a table of
    pandas, polars or Arrow. The files may be PyTorch's checkpoints.
    Keywords are the keys of [learner], such as step_size=0.05, and also these:

    cost, unknown: the cost's formula, if it is known but for some numbers, and a first guess for each of those.
    data: tables for that formula, by name. Each is a file or a DataFrame.
    model: the one family of costs to try, if the formula is not known.
    discount, features: for a log of episodes.
    by: a column. Each group of runs that it tells apart is fitted by itself.
    set: any other key of a scenario, by its dotted name.
    out: the run's folder. By default it is a new one under runs/.
    follow, idle: go on reading a log as it grows, until Ctrl-C or so many seconds without new rows.
    """
    with tempfile.TemporaryDirectory(prefix="qsim-input") as name:  # by that name, a run knows to keep a copy
        folder = Path(name)
        logs = saved_log(log, folder)
        if keys.get("data"):
            keys["data"] = {key: saved_table(table, folder, f"data-{key}") for key, table in keys["data"].items()}
        if keys.get("features") is not None:
            keys["features"] = saved_table(keys["features"], folder, "features")
        settings = {_KEYS.get(key, "learner." + key): value for key, value in keys.items()} | dict(set or {})
        flags = _flags(settings, out, follow, idle) + ([f"--by={by}"] if by else [])
        result = call("fit", *flags, "--", *logs, follows=follow)
    found = Fit(Path(result.pop("dir")), result)
    _warn(found.warnings)
    return found


def run(
    scenario: PathLike,
    *,
    out: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    follow: bool = False,
    idle: float | None = None,
) -> Run:
    """Run a scenario's file, or a built-in one by name. set overrides its settings, by their dotted keys."""
    result = call("run", *_flags(set or {}, out, follow, idle), "--", scenario, follows=follow)
    found = Run(Path(result.pop("dir")), result)
    _warn(found.warnings)
    return found


def load(folder: PathLike) -> Run:
    """Open a finished run's folder. If it has an estimator, the result is a Fit."""
    result = json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))
    return (Fit if result.get("estimators") else Run)(Path(folder), result)


class _Comparison(Fields):
    def _repr_html_(self) -> str:
        return show_page(Path(self.dir))


def compare(first: Run | PathLike, second: Run | PathLike, *, out: PathLike | None = None) -> Fields:
    """Say whether two fits are of one cost. The verdict is "same", "different" or "cannot tell"."""
    flags = _flags({}, out, False, None)
    names = {one.name for one in (first, second) if isinstance(one, Fit) and len(one.result.estimators) > 1}
    if len(names) > 1:
        raise ValueError(f"runs with several estimators can be compared only by one name, not {sorted(names)}")
    flags += ["--estimator=" + name for name in names]
    result = call("compare", *flags, "--", *(one.dir if isinstance(one, Run) else one for one in (first, second)))
    return _Comparison(as_fields(result))
