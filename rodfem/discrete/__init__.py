"""Mesh, unknowns, assembly and the linear solver."""
