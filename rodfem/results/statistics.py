"""The work that went into a result."""

from dataclasses import dataclass


@dataclass
class Statistics:
    unknowns: int = 0
    steps: int = 0  # along the loading path
    iterations: int = 0  # of Newton's method, each with one factorisation
    relaxation_iterations: int = 0  # those of them that let the rod creep
