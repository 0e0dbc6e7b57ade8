"""Block matrices and their solvers, on any number of ranks."""
