"""ELASTICA-S1 and ELASTICA-D1: PyElastica to 1e-4. It is slow, so each run is timed once and kept for the curves."""

import json
from functools import partial

import elastica_models
from curves import elastica_points
from dynamics import D1
from harness import COLUMNS, OUTPUT, print_header, print_runs, timed
from statics import S1

# The last row of each meets 1e-4, and the others are for the curves.
BEND = [(12, 8), (24, 10), (56, 16)]  # (elements, duration)
WIRE = [(26,), (104,)]  # (elements,)


def _compare(case, contest, model, rows):
    print_header(contest.title, *COLUMNS)
    elastica_models.wire(4, until=1e-4)  # these compile
    elastica_models.bend(4, until=0.1)
    runs = (timed(partial(model, *row)) for row in rows)
    points = [(seconds, float(contest.error(tip))) for seconds, tip in runs]
    print_runs("to 1e-04", 1e-4, {"rodfem": contest.time_ours(contest.our_settings[1e-4]), "PyElastica": points[-1]})
    OUTPUT.mkdir(exist_ok=True)
    elastica_points(case).write_text(json.dumps(points))


def bend():
    _compare("S1", S1, elastica_models.bend, BEND)


def wire():
    _compare("D1", D1, elastica_models.wire, WIRE)
