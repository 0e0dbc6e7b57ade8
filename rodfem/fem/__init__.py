"""Meshes, the numbering of unknowns, and assembly by DOLFINx."""
