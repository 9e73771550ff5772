"""Learn what an agent optimises by watching it learn.

Record a training loop with a Recorder, and give the log to fit. This package only drives the qsim
executable, which does all the mathematics. docs/python.md is its manual.
"""

from .commands import compare, fit, load, run
from .driver import QsimError, QsimWarning
from .recorder import Recorder
from .results import Fields, Fit, Run

__all__ = ["Fields", "Fit", "QsimError", "QsimWarning", "Recorder", "Run", "compare", "fit", "load", "run"]
