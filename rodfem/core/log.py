"""The work that went into a result."""

from dataclasses import dataclass


@dataclass
class Statistics:
    unknowns: int = 0
    steps: int = 0  # along the path, or in time
    iterations: int = 0  # of Newton's method; in a steady state, those with a new Jacobian
    relaxation_iterations: int = 0  # those of them that let the rod creep
