"""What release 0.2.1 has stored opens whole, and goes on."""

import json

import pytest
from stored_models import FOLDER, MODELS, summary

import rodfem as rf

FOUND = json.loads((FOLDER / "found.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_a_released_checkpoint_gives_what_it_gave(name, tmp_path):
    state = rf.load(FOLDER / f"{name.replace(' ', '_')}.npz", MODELS[name]())
    assert summary(state) == pytest.approx(FOUND[name], rel=1e-7, abs=1e-8)
    later = state.time + 1e-4
    rf.simulate(state, later, 1e-3, checkpoint=tmp_path / "on.npz")
    resumed = rf.load(tmp_path / "on.npz", MODELS[name]())
    assert resumed.time == later
    assert resumed.position("end") == pytest.approx(state.position("end"), abs=1e-4)
