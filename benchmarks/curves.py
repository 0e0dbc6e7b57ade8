"""CURVES: error against time, from the rows of each case's tables. PyElastica's points are from its own last run."""

import json

from harness import OUTPUT
from matplotlib.figure import Figure


def elastica_points(case):
    """The file of a case's `(seconds, error)` pairs."""
    return OUTPUT / f"benchmark_{case}_elastica.json"


def draw(contests):
    figure = Figure(figsize=(10, 8), layout="constrained")
    for ax, (case, contest) in zip(figure.subplots(2, 2).flat, contests.items(), strict=True):
        curves = {
            "rodfem": [contest.time_ours(settings) for settings in contest.our_settings.values()],
            "rodfem, default mesh": [contest.time_ours((None, None, tol)) for tol in contest.our_settings],
            "Exudyn": [contest.time_exudyn(settings) for settings in contest.exudyn_settings.values()],
        }
        if elastica_points(case).exists():
            curves["PyElastica"] = json.loads(elastica_points(case).read_text())
        for (solver, points), style in zip(curves.items(), ("C0o-", "C0o:", "C1s-", "C2^-"), strict=False):
            ax.loglog(*zip(*points, strict=True), style, label=solver)
        ax.set(title=contest.title, xlabel="processor time to build and solve, s", ylabel="error")
        ax.grid(alpha=0.3)
        ax.legend()
    OUTPUT.mkdir(exist_ok=True)
    figure.savefig(OUTPUT / "benchmark_curves.png", dpi=130)
    print("\nError against time is drawn in output/benchmark_curves.png")
