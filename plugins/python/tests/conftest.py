"""Lets the tests import the trainings that lie beside them."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))
