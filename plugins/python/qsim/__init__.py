"""Learn what an agent optimises by watching it learn.

Record a training loop with a Recorder, and give the log to fit. This package only drives the qsim
executable, which does all the mathematics. docs/python.md is its manual, and docs/audit.md that of the audits.
"""

import importlib
from typing import Any

from .commands import compare, fit, load, run
from .driver import QsimError, QsimWarning
from .recorder import Recorder
from .results import Fields, Fit, Run
from .twin_hops import Hop
from .twins import twin

__all__ = [
    "Fields",
    "Fit",
    "Hop",
    "QsimError",
    "QsimWarning",
    "Recorder",
    "Run",
    "compare",
    "fit",
    "load",
    "run",
    "twin",
]

# Each of these imports its own library, and so waits until it is asked for.
_AUDITS = {"Audit": ".audit_torch", "JaxAudit": ".audit_jax", "AuditCallback": ".audit_lightning"}


def __getattr__(name: str) -> Any:
    if name == "gym":
        return importlib.import_module(".gym", __name__)
    if name not in _AUDITS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_AUDITS[name], __name__), name)
