"""The questions that can be asked of a problem, all on the same residual."""
