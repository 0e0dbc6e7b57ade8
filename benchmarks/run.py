"""Times rodfem beside Exudyn: python benchmarks/run.py [CASE ...]"""

import argparse
import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import dynamics
import statics
import sweeps
import vibration

CASES = {
    "S1": statics.S1,
    "S2": statics.S2,
    "E1": vibration.E1,
    "D1": dynamics.D1,
    "T1": dynamics.T1,
    "SWEEP": sweeps.sweep,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    chosen = [name.upper() for name in parser.parse_args().cases] or list(CASES)
    if unknown := set(chosen) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in chosen:
        CASES[name]()
