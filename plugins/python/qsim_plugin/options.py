"""Options: declared as class attributes, described to the host, and checked."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Invalid(Exception):
    """A setting that cannot work. The host shows it at the key's line, and exits with status 2."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    type: str
    range: str
    choices: Sequence[str]
    required: bool

    def describe(self, name: str) -> dict[str, Any]:
        default = "" if self.required else json.dumps(self.default)
        fields = {key: getattr(self, key) for key in ("help", "type", "range", "choices", "required")}
        return {"name": name, "default_json": default, **fields}

    def check(self, name: str, value: Any) -> Any:
        if self.type in ("vector", "strings"):
            return [self._check_one(name, v) for v in (value if isinstance(value, list) else [value])]
        return self._check_one(name, value)

    def _check_one(self, name: str, value: Any) -> Any:
        if self.type in ("bool", "string", "strings", "file"):
            if not isinstance(value, bool if self.type == "bool" else str):
                raise Invalid(name, f"must be of the type {self.type}, not {value!r}")
            if self.choices and value not in self.choices:
                raise Invalid(name, f"must be one of {list(self.choices)}, not {value!r}")
            return value
        if type(value) not in (int, float) or not math.isfinite(value):
            raise Invalid(name, f"must be a finite number, not {value!r}")
        if self.type == "int" and value != int(value):
            raise Invalid(name, f"must be a whole number, not {value!r}")
        if self.range:
            low, high = map(float, self.range[1:-1].split(","))
            open_ends = [end for end, bracket in ((low, self.range[0]), (high, self.range[-1])) if bracket in "()"]
            if not low <= value <= high or value in open_ends:
                raise Invalid(name, f"must lie in {self.range}, not {value!r}")
        return int(value) if self.type == "int" else float(value)


def option(
    default: T, help: str, *, range: str = "", choices: Sequence[str] = (), file: bool = False, required: bool = False
) -> T:
    """Declare an option, whose type is its default's: bool, int, float, str, or a list of floats or strs.

    The range is an interval such as "(0, 1]". A file is a path, which qsim resolves and records.
    A required option's default gives only its type.
    """
    if isinstance(default, list):
        kind = "strings" if default and isinstance(default[0], str) else "vector"
    else:
        kind = {bool: "bool", int: "int", float: "number", str: "file" if file else "string"}[type(default)]
    return cast(T, Option(default, help, kind, range, choices, required))


def declared(cls: type) -> dict[str, Option]:
    members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
    return {name: value for name, value in members.items() if isinstance(value, Option)}


def settings(cls: type, given: dict[str, Any]) -> dict[str, Any]:
    """Return every option's checked value."""
    options = declared(cls)
    for name in given.keys() - options.keys() - {"qsim"}:
        raise Invalid(name, f"unknown option; there are {list(options)}")
    for name, one in options.items():
        if one.required and name not in given:
            raise Invalid(name, "is required")
    return {name: one.check(name, given.get(name, one.default)) for name, one in options.items()}
