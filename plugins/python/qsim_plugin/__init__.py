"""The kit for writing a qsim learner, sampler or estimator in Python: subclass one class, and call serve."""

from .base import Agent, Array, EndOfStream, Episodes, Estimator, Fit, Gaussian, Learner, NotYet, Rows, Sampler
from .options import Invalid, option
from .server import serve

__all__ = [
    "Agent",
    "Array",
    "EndOfStream",
    "Episodes",
    "Estimator",
    "Fit",
    "Gaussian",
    "Invalid",
    "Learner",
    "NotYet",
    "Rows",
    "Sampler",
    "option",
    "serve",
]
