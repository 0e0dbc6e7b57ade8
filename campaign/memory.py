"""Whether solves leave memory behind."""

import gc
import resource
from pathlib import Path

import numpy as np

import rodfem as rf
from campaign.running import TIME_LIMIT, limited
from campaign.trial import Case
from campaign.units import Units

CASES = [Case(kind, 0) for kind in ("wire", "tape", "frame", "tip_body", "ring")]  # quick ones, solved in turn
SOLVES = 300
WARM_UP = 140  # solves in which caches fill and the heap reaches its high-water mark, in a few steps of megabytes
MOST_GROWTH = 10.0  # kB a solve; the smallest system that could be left behind has 500


def growth(solves: int) -> float:
    """The slope of a line through the resident memory after each solve, in kB. Every seventh has its modes too."""
    resident = []
    for i in range(WARM_UP + solves):
        with limited(TIME_LIMIT):
            state = rf.steady(CASES[i % len(CASES)].model(Units()).problem())
            if i % 7 == 0:
                rf.modes(state)
        # A full collection takes as long as a solve.
        if i % 10 == 0 and i >= WARM_UP:
            gc.collect()
            resident.append((i, _resident()))
    return float(np.polyfit(*np.transpose(resident), 1)[0])


def _resident() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e3
