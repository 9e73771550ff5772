"""The audit of a JAX training loop."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .audit import BaseAudit, PathLike, Step, Term, factors
from .audit_sketch import Array, products, sample, sketch
from .driver import QsimError


class JaxAudit(BaseAudit):
    """Checks that a JAX training loop optimises what it is meant to. Call record once for each step.

    terms: for each name, a function of (params, batch) that returns a scalar. A random key travels in the batch.
    optimizer: the optax transformation that was meant, against which the steps are held.
    expect, every, start, allow, stop and out are those of Audit.
    """

    def __init__(self, path: PathLike, terms: Mapping[str, Term], *, optimizer: Any = None, **settings: Any) -> None:
        super().__init__(path, terms, **settings)
        self._optimizer = optimizer
        self._gradients = {name: jax.jit(jax.grad(functools.partial(_scaled, term))) for name, term in terms.items()}
        self._precision = 0.0
        self._step: Step | None = None  # the last audited one, until the next record shows where it ended
        self._samples: dict[str, tuple[Array, Array]] = {}  # of its weights, and of the updates that were meant

    def record(self, params: Any, batch: Any, gradients: Any, state: Any = None) -> None:
        """Note a step's gradients, with the params and the optimiser's state from before the update."""
        self._check_open()
        if (self._optimizer is None) != (state is None):
            raise TypeError("to check the steps, give both JaxAudit its optimizer and record that one's state")
        if self._step:
            after = _leaves(params)
            for name, (before, meant) in self._samples.items():
                self._step.note(name, moved=products(_sampled(after[name]) - before, meant, before))
            self._finish()
        if self._fault:
            raise QsimError(self._fault, status=3)
        if self._number >= self._due:
            self._due = self._number + self._every - self._number % self._every
            self._audit(params, batch, gradients, state)
        self._number += 1

    def close(self) -> None:
        super().close()
        self._finish()

    def _finish(self) -> None:
        if self._step:
            self._write(self._step)
        self._step, self._samples = None, {}

    def _audit(self, params: Any, batch: Any, gradients: Any, state: Any) -> None:
        leaves = _leaves(params)
        if _leaves(gradients).keys() != leaves.keys():
            raise ValueError("the gradients must be a tree of the same form as the params")
        if not self._precision:  # a model may cast to a narrow type anywhere within
            code = "".join(str(jax.make_jaxpr(term)(params, batch)) for term in self._terms.values())
            self._precision = 2**-8 if ":bf16[" in code else 2**-11 if ":f16[" in code else 2**-24
        step = Step(self._number, {name: leaf.size for name, leaf in leaves.items()})
        step.weigh(_sketches(gradients), self._terms, _Replay(self._gradients, params, batch, self._precision))
        if not np.isfinite(step.gradient).all():
            return self._write(Step(step.number, {}, facts={"infinite": True}))
        step.measure(_sketches(params), _sketches(params, jnp.sign))
        step.facts["factors"] = factors(1, [np.shape(leaf) for leaf in jax.tree.leaves(batch)])
        step.facts["factors"]["the number of devices"] = jax.device_count()
        if self._optimizer is not None:
            for name, update in _leaves(self._optimizer.update(gradients, state, params)[0]).items():
                self._samples[name] = _sampled(leaves[name]), _sampled(update)
                step.note(name, roundoff=float(jnp.finfo(leaves[name].dtype).eps) / 2)
        self._step = step


class _Replay:
    passes = 0
    squashes: Sequence[str] = ()

    def __init__(self, gradients: Mapping[str, Any], params: Any, batch: Any, precision: float) -> None:
        self._gradients, self._params, self._batch, self.precision = gradients, params, batch, precision

    def gradient(self, term: str, start: int = 0, factor: float = 1, squash: str = "") -> Array:
        return _sketches(self._gradients[term](self._params, self._batch, float(factor))) / factor


def _scaled(term: Term, params: Any, batch: Any, factor: float) -> Any:
    return factor * term(params, batch)


def _leaves(tree: Any) -> dict[str, Any]:
    paths = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator=".") or "x": jnp.asarray(leaf) for path, leaf in paths}


def _sketches(tree: Any, change: Any = jnp.asarray) -> Array:
    doubles = functools.partial(np.asarray, dtype=np.float64)
    return np.concatenate([sketch(change(leaf).ravel(), jnp.asarray, doubles) for leaf in _leaves(tree).values()])


def _sampled(leaf: Any) -> Array:
    return np.asarray(leaf.ravel()[sample(leaf.size)], np.float64)
