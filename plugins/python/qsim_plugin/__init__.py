"""The kit for writing a qsim learner or sampler in Python: subclass one class, and call serve."""

from .base import Agent, Array, Gaussian, Learner, Sampler
from .options import Invalid, option
from .server import serve

__all__ = ["Agent", "Array", "Gaussian", "Invalid", "Learner", "Sampler", "option", "serve"]
