"""Queries, tables, pictures and files."""

import dolfinx
import meshio
import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Y, Z, bend, cantilever, error, ring, span

import rodfem as rf
from rodfem.io import export, vtu


def test_shapes_of_answers():
    state = rf.steady(cantilever(Y))
    for s, shape in ((0, ()), ("end", ()), ([0, 1], (2,)), ([], (0,)), (np.zeros((2, 5)), (2, 5))):
        for query in (
            state.position,
            state.curvature,
            state.force,
            state.moment,
            state.velocity,
            state.strain,
        ):
            assert query(s).shape == (*shape, 3)
        assert state.frame(s).shape == (*shape, 3, 3)
        assert np.shape(state.tension(s)) == shape
        assert state.inertia(s).moment.shape == (*shape, 3)


def test_places_on_a_loop_wrap_round():
    state = rf.steady(ring(cells=16))
    assert error(state.position([-np.pi / 2, 3 * np.pi]), [-Y, -X]) < 1e-8


def test_given_vertices_are_kept_and_stations_added():
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=1, GJ=1), cells=[0, 0.1, 0.1 + 0.2, 1])
    state = rf.steady(rf.Problem(rod, supports=rf.Clamp(0), loads=[rf.Force(0.3, Y), rf.Force(0.5, Y)]))
    assert state.vertices.tolist() == [0, 0.1, 0.3, 0.5, 1]


def test_table_shows_both_sides_of_a_point_load(tmp_path):
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section.circle(0.01, E=1e9), cells=4)
    rf.steady(rf.Problem(rod, supports=rf.Clamp(0), loads=rf.Force(0.5, 2 * Y))).save(tmp_path / "new" / "a b.CSV")
    table = np.genfromtxt(tmp_path / "new" / "a b.CSV", delimiter=",", names=True)
    assert table["force_y"] == pytest.approx(np.where(table["s"] < 0.5, 2, 0), abs=1e-7)
    assert np.isclose(table["s"], 0.5).sum() == 2
    assert table["von_mises_stress"][-1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("section", "area"),
    [
        (rf.Section.rectangle(0.04, 0.02, E=1e9), 8e-4),
        (rf.Section.tube(0.02, 0.01, E=1e9), 8 * np.sin(np.pi / 8) * 3e-4),  # polygons of 16 corners
        (rf.Section.circle(0.02, E=1e9), 8 * np.sin(np.pi / 8) * 4e-4),
    ],
)
def test_paraview_file_is_the_solid_rod(tmp_path, section, area):
    rf.steady(cantilever(1e-3 * X, section=section)).save(tmp_path / "rod.vtu")
    solid = meshio.read(tmp_path / "rod.vtu")
    corners = solid.points[solid.cells[0].data]
    base, top = np.split(corners, 2, axis=1)
    volumes = np.einsum("ck,ck->c", np.cross(base, np.roll(base, -1, axis=1)).sum(axis=1) / 2, top[:, 0] - base[:, 0])
    assert volumes.min() > 0
    assert volumes.sum() == pytest.approx(area, rel=1e-6)
    assert np.ptp(solid.points[:, 2]) == pytest.approx(0.04)
    assert solid.point_data["tension"] == pytest.approx(1e-3)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(file, *_, **__):
        file.write("half")
        raise OSError("No space left on device")

    (tmp_path / "rod.csv").write_text("old")
    monkeypatch.setattr(np, "savetxt", full_disk)
    with pytest.raises(OSError, match="No space"):
        rf.steady(cantilever(Y)).save(tmp_path / "rod.csv")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("rod.csv", "old")]


def test_plot_is_flat_only_for_a_flat_rod(tmp_path):
    flat, spatial = rf.steady(cantilever(Z)), rf.steady(bend(600))
    axes = flat.plot().axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "z")
    assert spatial.plot(color="moment_x").axes[0].name == "3d"
    spatial.save(tmp_path / "rod.png")
    assert (tmp_path / "rod.png").read_bytes().startswith(b"\x89PNG")


def test_fields_are_dolfinx_functions():
    force = rf.steady(ring(cells=16)).functions["force"]
    assert dolfinx.fem.assemble_scalar(dolfinx.fem.form(ufl.dot(force, force) * ufl.dx)) == pytest.approx(
        2 * np.pi * 2.25**2
    )


def test_petsc_options_reach_the_solver(capfd):
    rf.steady(cantilever(Y), petsc_options={"snes_monitor": None, "ksp_view": None})
    output = capfd.readouterr().out
    assert "SNES Function norm" in output
    assert "frontal LU" in output


def test_a_long_rod_is_written_in_parts(tmp_path, monkeypatch):
    state = rf.steady(span(rf.Section(EI=1, GJ=1, EA=100), [rf.Clamp(0), rf.Pin(0.5)], [rf.LineLoad(Y)], cells=10))
    for name, part, block in (("whole", 10, 2**20), ("parts", 5, 800), ("uneven", 3, 1024)):
        monkeypatch.setattr(export, "PARTS", (part, part))
        monkeypatch.setattr(vtu, "BLOCK", block)
        state.save(tmp_path / f"{name}.csv")
        state.save(tmp_path / f"{name}.vtu")
        table, solid = (
            np.loadtxt(tmp_path / f"{name}.csv", delimiter=",", skiprows=1),
            meshio.read(tmp_path / f"{name}.vtu"),
        )
        assert table == pytest.approx(np.column_stack(list(state.table().values())))
        starts, ends = solid.point_data["s"][solid.cells_dict["hexahedron"][:, [0, 4]]].T
        assert starts == pytest.approx(np.repeat(np.arange(200) / 200, 3))
        assert ends == pytest.approx(starts + 1 / 200)
        centres = solid.points.reshape(-1, 8, 3).mean(axis=1)
        assert centres == pytest.approx(state.position(solid.point_data["s"][::8]), abs=1e-7)
        assert np.unique(solid.point_data["s"]) == pytest.approx(np.linspace(0, 1, 201))
