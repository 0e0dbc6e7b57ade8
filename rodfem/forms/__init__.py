"""The physics in UFL, one file per effect."""
