"""DOLFINx solves the flow through a square duct, and rodfem the fibre that stands in it."""

import dolfinx
import numpy as np
import ufl
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

import rodfem as rf

# Poiseuille flow along x: -Δu = 1 in the duct, with u = 0 on its four walls.
duct = dolfinx.mesh.create_box(MPI.COMM_WORLD, [(-0.5, 0, 0), (1, 1, 1)], (2, 10, 10), dolfinx.mesh.CellType.hexahedron)
space = dolfinx.fem.functionspace(duct, ("Lagrange", 2))
walls = dolfinx.fem.locate_dofs_geometrical(space, lambda x: np.isclose(np.abs(x[1:] - 0.5).max(axis=0), 0.5))
u, v, no_slip = ufl.TrialFunction(space), ufl.TestFunction(space), dolfinx.fem.dirichletbc(0.0, walls, space)
options = {"petsc_options": {"ksp_type": "cg", "ksp_rtol": 1e-12}}
if not dolfinx.__version__.startswith("0.9"):
    options["petsc_options_prefix"] = "duct_"
flow = LinearProblem(ufl.dot(ufl.grad(u), ufl.grad(v)) * ufl.dx, v * ufl.dx, bcs=[no_slip], **options).solve()

# The drag is read from that function wherever the fibre bends to. It does not act back on the flow.
drag = rf.Drag(normal=2, tangential=1, exponent=1, current=(rf.field(flow), 0, 0))
fibre = rf.Rod(rf.line((0, 0.5, 0), (0, 0.5, 0.8)), rf.Section(EI=0.01, GJ=0.01))
state = rf.steady(rf.Problem(fibre, supports=[rf.Clamp("start")], loads=[drag]), tol=1e-4)

tip = state.position("end")
state.save("output/rod_in_a_duct.png")
if state.problem.comm.rank == 0:
    print(f"The flow bends the tip of the fibre to {tip.round(4)}. Wrote output/rod_in_a_duct.png.")
