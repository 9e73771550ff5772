"""The audit of a training under Lightning."""

import importlib
import sys
from collections.abc import Mapping
from typing import Any

from .audit import PathLike, Term
from .audit_torch import Audit
from .driver import QsimError
from .results import Fit

# Lightning goes by two names, whose classes do not mix.
_OLD_NAME = "pytorch_lightning" in sys.modules and "lightning" not in sys.modules
_Callback: Any = importlib.import_module("pytorch_lightning" if _OLD_NAME else "lightning.pytorch").Callback


class AuditCallback(_Callback):  # type: ignore[misc]
    """An Audit of a Trainer's fit. Each term is a function of the LightningModule and a batch.

    The scaler and the norm for clipping are the Trainer's. With stop, the training ends as soon as an audited step
    fails. Other keywords are those of Audit.
    """

    def __init__(self, path: PathLike, terms: Mapping[str, Term], **settings: Any) -> None:
        self._path, self._terms, self._settings = path, terms, settings
        self._audit: Audit | None = None
        self._batch: Any = None

    @property
    def audit(self) -> Audit:
        if self._audit is None:
            raise ValueError("no training has been audited in this process; give the callback to a Trainer, and fit")
        return self._audit

    @property
    def result(self) -> Fit:
        return self.audit.result

    def assert_ok(self) -> None:
        self.audit.assert_ok()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if len(trainer.optimizers) != 1:
            raise ValueError("AuditCallback takes one optimiser; for several, make an Audit for each in training_step")
        known = {"scaler": getattr(trainer.precision_plugin, "scaler", None), "start": trainer.global_step}
        if trainer.gradient_clip_algorithm != "value":
            known["clip_norm"] = trainer.gradient_clip_val or None
        self._audit = Audit(self._path, module, trainer.optimizers[0], self._terms, **known | self._settings)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, index: int) -> None:
        self._batch = batch

    def on_after_backward(self, trainer: Any, module: Any) -> None:
        try:
            self.audit.record(self._batch)
        except QsimError as error:
            if error.status != 3:
                raise
            trainer.should_stop = True

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._batch = None
        self.audit.__exit__(None)

    def on_exception(self, trainer: Any, module: Any, error: BaseException) -> None:
        if self._audit:
            self._audit.close()
