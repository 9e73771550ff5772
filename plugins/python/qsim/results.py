"""What a run found, read from its folder."""

import functools
import html
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .driver import QsimWarning, call

Array = NDArray[np.float64]


class Fields(dict[str, Any]):
    """An object of result.json. Its fields are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no field {name!r}; there are {', '.join(self)}")
        return self[name]


def as_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return Fields({key: as_fields(item) for key, item in value.items()})
    return [as_fields(item) for item in value] if isinstance(value, list) else value


def show_page(folder: Path) -> str:
    page = (folder / "report.html").read_text(encoding="utf-8")
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)  # or its own links would lead to the notebook
    return f'<iframe srcdoc="{html.escape(page)}" style="width: 100%; height: 45rem; border: 0"></iframe>'


class Run:
    """A finished run. result is its result.json, and dir its folder. In a notebook, it shows its report."""

    def __init__(self, folder: Path, result: dict[str, Any]) -> None:
        self.dir, self.result = folder.resolve(), as_fields(result)

    def __repr__(self) -> str:
        return f"<qsim.{type(self).__name__}: {self.report}>"

    def __str__(self) -> str:
        summary = self.dir / "summary.txt"  # an earlier qsim wrote none
        return f"{summary.read_text(encoding='utf-8')}\nReport: {self.report}" if summary.exists() else repr(self)

    def _repr_html_(self) -> str:
        return show_page(self.dir)

    @property
    def report(self) -> Path:
        """The report's page."""
        return self.dir / "report.html"

    @property
    def coordinates(self) -> list[str]:
        return list(self.result.coordinates or [])

    @property
    def warnings(self) -> list[QsimWarning]:
        """Those of the learner, the estimators and the samplers."""
        parts = [
            self.result.get("learner"),
            *self.result.get("estimators", {}).values(),
            *self.result.samplers.values(),
        ]
        return [QsimWarning(w.text, w.code, w.get("key")) for part in parts if part for w in part.warnings]

    @property
    def missed(self) -> list[str]:
        """A sentence for each expectation that failed."""
        return list(self.result.get("missed", []))

    @functools.cached_property
    def samples(self) -> dict[str, Array]:
        """Each sampler's draws, with a row for each chain."""
        return {
            name: np.loadtxt(self.dir / "samples" / f"{name}.csv", delimiter=",", skiprows=1, ndmin=2)
            for name in self.result.order
            if self.result.samplers[name].status == "ok"
        }

    def to_arviz(self, sampler: str | None = None) -> Any:
        """Return the second half of a sampler's trace, by default the first's, with a variable for each coordinate."""
        import arviz

        names = list(self.samples)
        if not names or sampler not in [None, *names]:
            raise ValueError(f"choose one of the run's samplers, which are {names}")
        trace = np.load(self.dir / "traces" / f"{sampler or names[0]}.npy")
        draws = {name: trace[:, trace.shape[1] // 2 :, i] for i, name in enumerate(self.coordinates)}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?i).*chain.*draw")  # it takes many short chains for swapped axes
            if int(arviz.__version__.split(".")[0]) < 1:
                return arviz.from_dict(posterior=draws)
            return arviz.from_dict({"posterior": draws})

    def fit(self, estimator: str | None = None) -> "Fit":
        """Return the fit of one of the run's estimators. By default it is the first."""
        return Fit(self.dir, self.result, estimator)


class Fit(Run):
    """A run, seen through one of its estimators. estimator is that one's part of result.json."""

    def __init__(self, folder: Path, result: dict[str, Any], estimator: str | None = None) -> None:
        super().__init__(folder, result)
        names = self.result.get("estimator_order", [])
        if not names or estimator not in [None, *names]:
            raise ValueError(f"choose one of the run's estimators, which are {names}")
        self.name: str = estimator or names[0]
        self.estimator: Fields = self.result.estimators[self.name]

    @property
    def minima(self) -> list[Fields]:
        """The cost's minima, lowest first. Each has at, at_se, cost, cost_se and curvatures."""
        return list(self.estimator.get("minima") or [])

    @property
    def params(self) -> dict[str, Fields]:
        """The fitted numbers by name. Each has a value and its standard error, se."""
        return dict(self.estimator.params)

    @property
    def changes(self) -> list[Fields]:
        """The steps at which the cost changed. Each has step, low and high."""
        return list(self.estimator.get("changes", []))

    @property
    def formula(self) -> str | None:
        """The cost as a formula, if that is short."""
        return self.estimator.get("formula")

    @property
    def mdp(self) -> Fields | None:
        """The advantages and the best policy, if the cost is that of states and actions."""
        return self.result.get("mdp")  # type: ignore[no-any-return]

    def evaluate(self, points: ArrayLike) -> Fields:
        """Return the arrays J, J_se, grad, grad_se and supported, at points whose last axis is the coordinates.

        J is measured from the lowest minimum. Where supported is false, the data do not bear the fit out.
        """
        x, dim = np.asarray(points, dtype=np.float64), len(self.coordinates)
        if dim == 1 and x.shape[-1:] != (1,):
            x = x[..., None]
        if x.shape[-1:] != (dim,) or x.size == 0:
            raise ValueError(f"the points have the shape {x.shape}, and its last axis must be the {dim} coordinates")
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "points.npy"), x.reshape(-1, dim))
            rows = call("eval", self.dir, "--estimator", self.name, "--points", Path(folder, "points.npy"))
        found = Fields()
        for name in rows[0]:
            values = np.array([row[name] for row in rows], dtype=bool if name == "supported" else np.float64)
            found[name] = values.reshape(x.shape if name.startswith("grad") else x.shape[:-1])
        return found

    def cost(self, points: ArrayLike) -> Array:
        """Return J at each point, measured from the lowest minimum."""
        return self._supported(points, "J")

    def gradient(self, points: ArrayLike) -> Array:
        """Return the gradient of J at each point."""
        return self._supported(points, "grad")

    def _supported(self, points: ArrayLike, name: str) -> Array:
        found = self.evaluate(points)
        if outside := np.count_nonzero(~found.supported):
            text = f"{outside} of the points lie where the data do not support the fit, so it may be far off there."
            warnings.warn(QsimWarning(text, "unsupported"), stacklevel=3)
        return np.asarray(found[name])
